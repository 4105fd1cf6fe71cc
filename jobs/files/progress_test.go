package files

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

// batches reads until the source ends or idles, and describes each batch.
func (r *run[T]) batches() (all []string) {
	for id, _ := r.step(); id != ""; id, _ = r.step() {
		text := fmt.Sprint(id, r.last.Records)
		if r.last.Finished {
			text += " finished"
		}
		if r.last.Backlog {
			text += " backlog"
		}
		all = append(all, text)
	}
	return all
}

func TestFilesWithNothingLeftFinishBeforeOthersAreRead(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "read", "1\n")
	gone, goneEmpty := write(t, dir, "gone", "1\n"), write(t, dir, "gone-empty", "")
	restored := mustRead(t, Lines(dir), nil).positions
	must(t, os.Remove(gone))
	must(t, os.Remove(goneEmpty))
	write(t, dir, "a", "1\n2\n3\n")
	write(t, dir, "b", "4\n5\n")
	write(t, dir, "empty", "")

	r := mustStart(t, Lines(dir), restored)
	r.limit = 2
	got := r.batches()
	equal(t, got, "b[] backlog", "empty[] finished backlog", "gone[] finished backlog", "gone-empty[] finished backlog", "read[] finished backlog",
		"a[1 2] backlog", "a[3] finished backlog", "b[4 5]", "b[] finished")
}

func TestAFileOfBlankLinesFinishesAndIsReadWhenItHasGrown(t *testing.T) {
	path := write(t, t.TempDir(), "a", "\n\n")
	r := mustStart(t, Read[event](path), nil)
	equal(t, r.batches(), "a[] finished")
	grow(t, path, cleanCSV)
	equal(t, mustRead(t, Read[event](path), r.positions).records, cleanEvents...)
}

func TestAFollowedFileFinishesOnlyWhenItIsRotatedOrRemoved(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.log", "1\n2\n3\n4\n5\n")
	path := write(t, dir, "b.log", "6\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.limit = 2
	equal(t, r.batches(), "b.log[] backlog", "a.log[1 2] backlog", "b.log[6] backlog", "a.log[3 4]", "a.log[5]")

	finished := func() (ids []string) {
		for end := r.ahead + time.Minute; r.ahead < end; must(t, r.discover()) {
			for id, _ := r.step(); id != ""; id, _ = r.step() {
				if r.last.Finished && !slices.Contains(ids, id) {
					ids = append(ids, id)
				}
			}
		}
		return ids
	}
	equal(t, finished())
	rename(t, dir, "a.log", "a.log.1")
	write(t, dir, "a.log", "7\n")
	equal(t, finished(), "a.log")
	must(t, os.Remove(path))
	equal(t, finished(), "b.log")
}
