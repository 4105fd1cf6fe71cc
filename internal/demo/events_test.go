package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheCheckAcceptsOnlyExactOutput(t *testing.T) {
	e := newEvents(t.TempDir())
	if err := e.add(50); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for r := range e.results {
		lines = append(lines, fmt.Sprintf(`{"user":%q,"count":%d,"total":%d}`+"\n", r.User, r.Count, r.Total))
	}
	first := lines[0]
	rest := strings.Join(lines[1:], "")
	for says, output := range map[string]string{
		"<nil>":            first + rest,
		"1 of 50":          rest,
		"repeats":          first + rest + first,
		"no running total": strings.Replace(first, `"total":`, `"total":1`, 1) + rest,
	} {
		out := t.TempDir()
		if err := os.WriteFile(filepath.Join(out, "part-0"), []byte(output), 0o666); err != nil {
			t.Fatal(err)
		}
		if err := e.check(out); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}
