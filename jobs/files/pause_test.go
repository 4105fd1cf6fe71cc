package files

import (
	"fmt"
	"strings"
	"testing"
)

// startAligned returns a run whose one reader has given the first line of each of the files. A line begins with its file's name.
func startAligned(t *testing.T, follow bool, lines int, names ...string) *run[string] {
	dir := t.TempDir()
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	for _, name := range names {
		var text strings.Builder
		for n := range lines {
			fmt.Fprintf(&text, "%s %060d\n", name, n)
		}
		content := text.String()
		if isCompressed(name) {
			content = compress(t, name, content)
		}
		write(t, dir, name, content)
	}
	inner := r.reader.(*reader[string])
	inner.aligned = true
	inner.follow = follow
	for len(r.owners) < len(names) {
		must(t, r.discover())
	}
	for i, name := range names {
		id, err := r.step()
		must(t, err)
		if id != name || len(r.records) != i+1 || !r.last.More {
			t.Fatalf("batch %d is %+v, want the first line of %s", i, r.last, name)
		}
	}
	return r
}

func (r *run[T]) pause(paused bool, ids ...string) {
	for _, id := range ids {
		r.reader.(*reader[T]).Pause(id, paused)
	}
}

func mustHaveLines(t *testing.T, r *run[string], want map[string]int) {
	t.Helper()
	must(t, r.drain())
	got := map[string]int{}
	for _, line := range r.records {
		name, _, _ := strings.Cut(line, " ")
		if line != fmt.Sprintf("%s %060d", name, got[name]) {
			t.Fatalf("line %d of %s is %q", got[name], name, line)
		}
		got[name]++
	}
	for name, lines := range want {
		if got[name] != lines {
			t.Fatalf("the lines read are %v, want %v", got, want)
		}
	}
}

func TestAPausedFileGivesOnlyItsFirstRecordUntilItIsResumed(t *testing.T) {
	for _, follow := range []bool{false, true} {
		for _, extension := range []string{".txt", ".gz"} {
			a := "a" + extension
			b := "b" + extension
			c := "c" + extension
			r := startAligned(t, follow, 50, a, b, c)
			r.pause(true, a, c)
			mustHaveLines(t, r, map[string]int{a: 1, b: 50, c: 1})
			if _, err := r.step(); err != nil {
				t.Fatalf("with paused files left, the reader returned %v", err)
			}
			r.pause(false, c)
			mustHaveLines(t, r, map[string]int{a: 1, c: 50})
			r.pause(false, a)
			mustHaveLines(t, r, map[string]int{a: 50})
		}
	}
}

func TestAPausedCompressedFileMakesWayForAnother(t *testing.T) {
	const lines = 10_000
	for batches, want := range map[int]int{1: 1001, 6: lines} { // one that is far along is finished first
		r := startAligned(t, false, lines, "a.gz", "b.gz")
		r.pause(true, "b.gz")
		for range batches {
			_, err := r.step()
			must(t, err)
		}
		r.pause(true, "a.gz")
		mustHaveLines(t, r, map[string]int{"a.gz": 1 + 1000*batches, "b.gz": 1})
		r.pause(false, "b.gz")
		mustHaveLines(t, r, map[string]int{"a.gz": want, "b.gz": lines})
		r.pause(false, "a.gz")
		mustHaveLines(t, r, map[string]int{"a.gz": lines})
	}
}
