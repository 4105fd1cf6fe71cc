package files

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"
)

func TestAFolderIsReadInOrderWithoutItsDotFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b", "a", "sub/deep/d", "sub/c", ".hidden", ".git/x", "sub/.tmp"} {
		write(t, dir, name, name+"\n")
	}
	write(t, dir, "_SUCCESS", "")
	must(t, os.Symlink(write(t, t.TempDir(), "far", "linked\n"), filepath.Join(dir, "link")))
	ids, more, err := Lines(dir).Splits(t.Context())
	if err != nil || more {
		t.Fatal(more, err)
	}
	equal(t, ids, "_SUCCESS", "a", "b", "link", "sub/c", "sub/deep/d")
	equal(t, mustRead(t, Lines(dir), nil).records, "a", "b", "linked", "sub/c", "sub/deep/d")
}

func TestNamesThatAreNotUTF8GetDistinctValidIDs(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"d/caf%E9", "d/caf\xe8", "d/caf\xe9"} {
		write(t, dir, name, fmt.Sprintln(i))
	}
	r := mustRead(t, Lines(dir), nil)
	equal(t, slices.Sorted(slices.Values(r.records)), "0", "1", "2")
	for id := range r.positions {
		if !utf8.ValidString(id) {
			t.Errorf("id %q", id)
		}
	}
	equal(t, mustRead(t, Lines(dir), r.positions).records)
}

func TestFileURLsNameTheSameFiles(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a b#1", "x\n")
	for _, prefix := range []string{"file://", "file://localhost", "file:"} {
		equal(t, mustRead(t, Lines(prefix+dir+"/a%20b#1"), nil).records, "x")
	}
}

func TestUnfitInputsAreRefusedByName(t *testing.T) {
	pipes, broken, linked := t.TempDir(), t.TempDir(), t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(pipes, "pipe"), 0o666))
	must(t, os.Symlink("nowhere", filepath.Join(broken, "link")))
	must(t, os.Symlink(".", filepath.Join(linked, "loop")))
	for location, want := range map[string]string{
		"":                "input path is empty",
		"-":               "standard input",
		"s3://bucket/key": "not on the file system",
		"file://events/a": "file:///absolute/path",
		pipes:             "pipe is not a regular file",
		pipes + "/pipe":   "pipe is not a regular file",
		broken:            "link is a link to nothing",
		linked:            "loop is a link to a folder",
	} {
		_, _, err := Lines(location).Splits(t.Context())
		refused(t, err, want)
	}
	_, err := start(t, Lines(pipes+"/missing"), nil)
	retried(t, err, "missing does not exist")
}

func TestAnUnchangedFolderIsNotListedAgain(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "")
	st, err := statPath(dir)
	must(t, err)
	l := listing{input: input{folder: dir}, folders: map[string]*folder{".": {stamp: st.stamp()}}, names: []string{"remembered"}}
	_, err = l.refresh(t.Context(), time.Now())
	must(t, err)
	equal(t, l.names, "remembered")

	l.folders["."].stamp++
	_, err = l.refresh(t.Context(), time.Now())
	must(t, err)
	equal(t, l.names, "a")
}

func TestPatternsChooseNames(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.log", "a.tmp", "b.csv", "old/c.log", "new/d.log", "new/e.csv"} {
		write(t, dir, name, name+"\n")
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o666))
	read := func(options ...ReadOption) []string { return mustRead(t, Lines(dir, options...), nil).records }
	equal(t, read(Include("*.log")), "a.log", "new/d.log", "old/c.log")
	equal(t, read(Include("*.log", "*.csv"), Exclude("old", "new/*.csv")), "a.log", "b.csv", "new/d.log")
	equal(t, read(Include("new/")), "new/d.log", "new/e.csv")
	equal(t, read(Exclude("*.tmp", "pipe"), Exclude("*.log")), "b.csv", "new/e.csv")
	_, err := start(t, Lines(dir, Include("[a")), nil)
	refused(t, err, `"[a" is no pattern`)
}

func TestAFileUnderSeveralLinksIsReadOnce(t *testing.T) {
	for _, follow := range []bool{false, true} {
		dir := t.TempDir()
		path := write(t, dir, "a", "one\n")
		must(t, os.Link(path, filepath.Join(dir, "hard")))
		must(t, os.Symlink("a", filepath.Join(dir, "current")))
		source := Lines(dir, Follow(follow))
		r := mustRead(t, source, nil)
		grow(t, path, "two\n")
		must(t, os.Remove(path))
		must(t, os.Remove(filepath.Join(dir, "current")))
		if follow {
			r.pass(time.Minute)
		}
		r.restart(source)
		must(t, r.drain())
		equal(t, r.records, "one", "two")
	}
}
