package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// size decides every byte of an input.
type size struct {
	events, keys, files uint64
}

// within returns the input's folder below parent, and first generates it if it is not there.
func (s size) within(parent string) (string, error) {
	if s.files == 0 || s.keys < s.files || s.events < s.files {
		return "", fmt.Errorf("%d events of %d users cannot fill %d files: each needs an event and a user of its own", s.events, s.keys, s.files)
	}
	dir := filepath.Join(parent, fmt.Sprintf("%d-events-%d-keys-%d-files", s.events, s.keys, s.files))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	unfinished := dir + ".unfinished"
	if err := os.MkdirAll(unfinished, 0o777); err != nil {
		return "", err
	}
	for i := range s.files {
		if err := s.write(filepath.Join(unfinished, fmt.Sprintf("events-%06d.jsonl", i)), i); err != nil {
			return "", err
		}
	}
	return dir, os.Rename(unfinished, dir)
}

// write keeps each user in one file, so that the results do not depend on how files interleave.
func (s size) write(path string, index uint64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	share := func(total uint64) uint64 { return (total - index + s.files - 1) / s.files }
	actions := []string{"purchase", "renewal", "tip", "top-up"}
	out := bufio.NewWriter(file)
	random := rand.New(rand.NewPCG(1, index))
	at := time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)
	for range share(s.events) {
		at = at.Add(time.Duration(random.IntN(200)) * time.Millisecond)
		fmt.Fprintf(out, `{"time":"%s","user":"user-%d","action":"%s","amount":%d}`+"\n",
			at.Format("2006-01-02T15:04:05.000Z"), index+s.files*random.Uint64N(share(s.keys)), actions[random.IntN(len(actions))], 1+random.IntN(20_000))
	}
	return errors.Join(out.Flush(), file.Close())
}
