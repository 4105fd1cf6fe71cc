package files

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestWhatIsUnavailableForAWhileIsNotForgotten(t *testing.T) {
	for _, c := range []struct {
		name, input, unavailable string
		mountPoint               bool
	}{
		{"the folder", "in", "in", false},
		{"a subfolder", "in", "in/sub", false},
		{"the mount", "in", "in", true},
		{"a mount within", "in", "in/sub", true},
		{"the one file", "in/sub/a", "in/sub/a", false},
		{"the folder of the one file", "in/sub/a", "in/sub", false},
		{"the mount of the one file", "in/sub/a", "in/sub", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, "in/empty", "")
			path := write(t, dir, "in/sub/a", "one\n")
			unavailable := filepath.Join(dir, c.unavailable)
			source := Lines(filepath.Join(dir, c.input), Follow(true))
			r := mustRead(t, source, nil)
			rename(t, dir, c.unavailable, "away")
			if c.mountPoint {
				must(t, os.Mkdir(unavailable, 0o777))
			}
			for range 2 {
				r.pass(time.Second)
				r.ahead += time.Hour
				r.pass(time.Second)
				if _, err := start(t, source, r.positions); err != nil {
					retried(t, err, "does not exist")
				} else {
					r.restart(source)
				}
			}
			must(t, os.RemoveAll(unavailable))
			rename(t, dir, "away", c.unavailable)
			grow(t, path, "two\n")
			r.pass(time.Minute)
			equal(t, r.records, "one", "two")
		})
	}
}

func TestDeletedFilesAndFoldersAreForgottenEverywhere(t *testing.T) {
	dir := t.TempDir()
	r, err := startParallel(t, Lines(dir, Follow(true)), nil, 2)
	must(t, err)
	for i := range 300 {
		write(t, dir, fmt.Sprint([]string{"", "day-1/"}[i%2], i), "x\n")
	}
	r.await(300)
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		must(t, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	r.pass(forgetAfter / 2)
	equal(t, []int{len(r.positions)}, 300)
	r.pass(forgetAfter)
	tracker := r.tracker.(*tracker)
	held := len(r.positions) + len(tracker.splits) + len(tracker.files) + len(tracker.missing) + len(tracker.folders.open) +
		len(tracker.schedule.active) + len(tracker.schedule.quiet) + len(tracker.schedule.taken)
	for _, each := range r.readers {
		reader := each.(*reader[string])
		held += len(reader.splits) + len(reader.held) + len(reader.waiting)
	}
	equal(t, []int{held, len(r.records)}, 0, 300)
}

func TestASubfolderThatHasLeftForGoodIsForgottenInTheEnd(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "in/today/a", "one\n")
	write(t, dir, "in/yesterday/a", "two\n")
	r := mustRead(t, Lines(filepath.Join(dir, "in"), Follow(true)), nil)
	rename(t, dir, "in/yesterday", "archive")
	r.pass(time.Second)
	r.ahead += unavailableForget
	r.pass(time.Minute)
	equal(t, []int{len(r.positions)}, 1)
}

func TestAFileThatIsDeletedWhileTheJobIsDownIsForgotten(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a", "one\n")
	source := Lines(dir, Follow(true))
	r := mustRead(t, source, nil)
	must(t, os.Remove(path))
	r.restart(source)
	r.pass(2 * forgetAfter)
	equal(t, []int{len(r.positions)}, 0)
}
