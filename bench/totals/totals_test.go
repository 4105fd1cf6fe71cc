package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnInputHasItsSizeAndEachUserInOneFile(t *testing.T) {
	dir, err := size{events: 1000, keys: 10, files: 3}.within(t.TempDir())
	must(t, err)
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	events := 0
	fileOf := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		for line := range strings.Lines(string(text)) {
			var e struct{ User string }
			must(t, json.Unmarshal([]byte(line), &e))
			if other, ok := fileOf[e.User]; ok && other != path {
				t.Fatalf("%s is in %s and %s", e.User, other, path)
			}
			events++
			fileOf[e.User] = path
		}
	}
	if events != 1000 || len(fileOf) != 10 || len(paths) != 3 {
		t.Errorf("%d events of %d users in %d files", events, len(fileOf), len(paths))
	}
}

func TestTheChecksumSeesContentButNotOrder(t *testing.T) {
	of := func(parts ...string) uint64 {
		dir := t.TempDir()
		for i, part := range parts {
			must(t, os.WriteFile(filepath.Join(dir, "part-"+string(rune('a'+i))), []byte(part), 0o666))
		}
		sum, _, err := checksum(dir)
		must(t, err)
		return sum
	}
	if sum := of("a\nb\nc\n"); sum != of("c\n", "b\na\n") || sum == of("a\nb\nb\n") {
		t.Error("the checksum depends on order, or misses a changed line")
	}
}
