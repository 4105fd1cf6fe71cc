package files

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFollowingWaitsForWholeLinesAndNewFiles(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a", "one\ntw")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	must(t, r.drain())
	equal(t, r.records, "one")
	grow(t, path, "o\n")
	r.await(2)
	write(t, dir, "new/b", "three\n")
	r.await(3)
	equal(t, r.records, "one", "two", "three")
}

func TestAFileWrittenInAnyPiecesIsFollowedExactly(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			content, events, bad := randomFile(random)
			path := write(t, t.TempDir(), "a", "")
			source := Read[event](path, Follow(true))
			r := mustStart(t, source, nil)
			for content != "" {
				n := 1 + random.IntN(4)
				if i := strings.IndexAny(content, "\r\n"); i > 40 {
					n = i - random.IntN(4)
				}
				n = min(n, len(content))
				grow(t, path, content[:n])
				content = content[n:]
				if random.IntN(10) == 0 {
					r.reader.Close()
					r.reader = mustStart(t, source, r.positions).reader
				}
				r.reader.(*reader[event]).watch.credit = 1 // so that it looks now
				must(t, r.drain())
			}
			equal(t, r.records, events...)
			equal(t, []int{len(r.rejected)}, bad)
		})
	}
}

func TestFollowingRefusesAFileThatLosesWhatWasRead(t *testing.T) {
	content := strings.Repeat("0123456789\n", 5000)
	for want, change := range map[string]func(path string){
		"shortened or replaced": func(path string) { must(t, os.Truncate(path, 5)) },
		"changed or replaced":   func(path string) { write(t, path, "", strings.Repeat("another line\n", 9000)) },
		"are not the ones": func(path string) {
			must(t, os.Rename(write(t, filepath.Dir(path), ".new", "x"+content[1:]+"more\n"), path))
		},
		"a was renamed to": func(path string) { must(t, os.Rename(path, path+".1")) },
	} {
		dir := t.TempDir()
		path := write(t, dir, "a", content)
		r := mustStart(t, Lines(dir, Follow(true)), nil)
		r.await(5000)
		change(path)
		refused(t, r.failure(), want, "--drop events/a")
		equal(t, []int{len(r.records)}, 5000)
	}
}

func TestFollowingRefusesAFileThatGoesWithHalfALine(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a", "one\ntw")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.await(1)
	must(t, os.Remove(path))
	refused(t, r.failure(), "a is gone", "2 of its 6 bytes")
}

func TestFollowingSurvivesHarmlessChanges(t *testing.T) {
	dir := t.TempDir()
	a, b := write(t, dir, "a", "a1\n"), write(t, dir, "b", "b1\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.await(2)
	must(t, os.Remove(a))
	must(t, os.Rename(write(t, dir, ".saved", "b1\nb2\n"), b))
	r.await(3)
	unread := write(t, dir, "c.tmp", "c1\n")
	must(t, r.discover())
	must(t, os.Rename(unread, filepath.Join(dir, "c")))
	r.await(4)
	write(t, dir, "a", "a1\na2\n")
	r.await(5)
	equal(t, r.records, "a1", "b1", "b2", "c1", "a2")
}

func TestAFollowedFileWithoutAHeaderFailsOnceItRests(t *testing.T) {
	t.Parallel()
	r := mustStart(t, Read[event](write(t, t.TempDir(), "a.csv", "user,amt\nann,1\n"), Follow(true)), nil)
	refused(t, r.failure(), `no column "amount"`)
}

func TestFollowedFilesTakeTurns(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", strings.Repeat("a\n", 100))
	write(t, dir, "b", "b\nb\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.limit = 1
	must(t, r.drain())
	equal(t, r.records[:5], "a", "b", "a", "b", "a")
}

func TestManyFilesHoldFewDescriptors(t *testing.T) {
	dir := t.TempDir()
	for i := range 300 {
		write(t, dir, fmt.Sprint(i), "x\ny\n")
	}
	descriptors := func() int {
		entries, err := os.ReadDir("/dev/fd")
		must(t, err)
		return len(entries)
	}
	for _, follow := range []bool{false, true} {
		before := descriptors()
		r := mustStart(t, Lines(dir, Follow(follow)), nil)
		r.limit = 1
		for len(r.records) < 600 {
			_, err := r.step()
			must(t, err)
			if held := descriptors() - before; held > 1 {
				t.Fatalf("%d descriptors are open", held)
			}
		}
	}
}

func TestOldFilesDelayNeitherAPollNorAnActiveFile(t *testing.T) {
	path := write(t, t.TempDir(), "a", "changed")
	w := newWatch(1)
	for range 10_000 {
		w.add(&split{path: path})
	}
	w.add(&split{id: "active", path: path, seen: status{changed: time.Now().UnixNano()}})
	var ready queue
	w.poll(&ready)
	if len(ready) != 1+looksPerSecond/4 || ready[0].id != "active" {
		t.Errorf("looked at %d files, the first being %q", len(ready), ready[0].id)
	}
}
