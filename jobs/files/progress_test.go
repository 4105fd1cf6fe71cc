package files

import (
	"fmt"
	"os"
	"slices"
	"testing"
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
	slices.Sort(got[:4])
	equal(t, got, "empty[] finished backlog", "gone-empty[] finished backlog", "gone[] finished backlog", "read[] finished backlog",
		"a[1 2] backlog", "a[3] finished backlog", "b[4 5]", "b[] finished")
}

func TestAFileOfBlankLinesFinishesAndIsReadWhenItHasGrown(t *testing.T) {
	path := write(t, t.TempDir(), "a", "\n\n")
	r := mustStart(t, Read[event](path), nil)
	equal(t, r.batches(), "a[] finished")
	grow(t, path, cleanCSV)
	equal(t, mustRead(t, Read[event](path), r.positions).records, cleanEvents...)
}

func TestAFollowedFileFinishesOnlyWhenItIsRemoved(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "1\n2\n3\n4\n5\n")
	path := write(t, dir, "b", "6\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.limit = 2
	equal(t, r.batches(), "a[1 2] backlog", "b[6] backlog", "a[3 4]", "a[5]")

	must(t, os.Remove(path))
	r.reader.(*reader[string]).watch.credit = 2 // so that it looks now
	equal(t, r.batches(), "b[] finished")
	r.reader.(*reader[string]).watch.credit = 2
	equal(t, r.batches())
}
