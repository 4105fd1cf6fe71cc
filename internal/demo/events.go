package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

const users, files = 1000, 4

type result struct {
	User  string `json:"user"`
	Count int64  `json:"count"`
	Total int64  `json:"total"`
}

// events writes the input, and works out the results that it must give. Each
// user keeps to one file, which fixes the order of that user's totals.
type events struct {
	folder  string
	random  *rand.Rand
	latest  [users]result
	results map[result]bool
}

func newEvents(folder string) *events {
	return &events{folder: folder, random: rand.New(rand.NewPCG(1, 1)), results: map[result]bool{}}
}

// add appends n events to the files.
func (e *events) add(n int) error {
	var lines [files][]byte
	for range n {
		user := e.random.IntN(users)
		amount := e.random.Int64N(1000)
		r := &e.latest[user]
		*r = result{fmt.Sprint("user-", user), r.Count + 1, r.Total + amount}
		e.results[*r] = true
		lines[user%files] = fmt.Appendf(lines[user%files], "{\"user\":%q,\"amount\":%d}\n", r.User, amount)
	}
	if err := os.MkdirAll(e.folder, 0o777); err != nil {
		return err
	}
	for i, content := range lines {
		f, err := os.OpenFile(filepath.Join(e.folder, fmt.Sprint(i, ".jsonl")), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return err
		}
		_, err = f.Write(content)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// check returns an error unless a folder's committed files hold every result once, and no other.
func (e *events) check(output string) error {
	entries, err := os.ReadDir(output)
	if err != nil {
		return err
	}
	missing := maps.Clone(e.results)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "part-") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(output, entry.Name()))
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(content)) {
			var r result
			switch err := json.Unmarshal([]byte(line), &r); {
			case err != nil || !e.results[r]:
				return fmt.Errorf("%s holds %s, which is no running total of the input", entry.Name(), strings.TrimSpace(line))
			case !missing[r]:
				return fmt.Errorf("%s repeats %s", entry.Name(), strings.TrimSpace(line))
			}
			delete(missing, r)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d results are missing", len(missing), len(e.results))
	}
	return nil
}
