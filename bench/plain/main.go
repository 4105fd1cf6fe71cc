// Command plain does what the job user-totals does, as one would without a stream
// processor: on one goroutine, with encoding/json and a map. It cannot resume after a crash.
//
//	plain INPUT-FOLDER OUTPUT-FILE
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const bufferBytes = 256 << 10

type event struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

type result struct {
	User  string `json:"user"`
	Count int64  `json:"count"`
	Total int64  `json:"total"`
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: plain INPUT-FOLDER OUTPUT-FILE")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "plain:", err)
		os.Exit(1)
	}
}

func run(input, output string) (err error) {
	entries, err := os.ReadDir(input)
	if err != nil {
		return err
	}
	file, err := os.Create(output)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriterSize(file, bufferBytes)
	t := totals{users: map[string]*result{}, buffer: make([]byte, bufferBytes), encoder: json.NewEncoder(out)}
	t.encoder.SetEscapeHTML(false)
	for _, entry := range entries {
		if err := t.add(filepath.Join(input, entry.Name())); err != nil {
			return err
		}
	}
	return errors.Join(out.Flush(), file.Sync())
}

type totals struct {
	users   map[string]*result
	buffer  []byte
	encoder *json.Encoder
}

// add writes a result for each event of a file.
func (t *totals) add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(t.buffer, len(t.buffer))
	var e event
	for line := 1; lines.Scan(); line++ {
		e = event{}
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			return fmt.Errorf("%s:%d: %w", path, line, err)
		}
		r := t.users[e.User]
		if r == nil {
			r = &result{User: e.User}
			t.users[e.User] = r
		}
		r.Count++
		r.Total += e.Amount
		if err := t.encoder.Encode(r); err != nil {
			return err
		}
	}
	return lines.Err()
}
