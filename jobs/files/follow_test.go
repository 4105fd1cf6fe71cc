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
					r.restart(source)
				}
				must(t, r.discover())
				must(t, r.drain())
			}
			equal(t, r.records, events...)
			equal(t, []int{len(r.rejected)}, bad)
		})
	}
}

func TestAnEditOfWhatWasReadIsNeverReadAgain(t *testing.T) {
	for _, lines := range []int{5, 5000} {
		for _, edited := range []int{1, lines / 2} {
			dir := t.TempDir()
			content := numbered(0, lines)
			write(t, dir, "a", content)
			source := Lines(dir, Follow(true))
			r := mustStart(t, source, nil)
			r.await(lines)
			write(t, dir, ".new", strings.Replace(content, numbered(edited, edited+1), "EDITED!\n", 1)+"more\n")
			rename(t, dir, ".new", "a")
			retried(t, r.failure())
			equal(t, []int{len(r.records)}, lines)
			_, err := start(t, source, r.positions)
			refused(t, err, "changed or replaced", "--drop events/a")
		}
	}
}

func TestFollowingSurvivesHarmlessChanges(t *testing.T) {
	dir := t.TempDir()
	a, _ := write(t, dir, "a", "a1\n"), write(t, dir, "b", "b1\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.await(2)
	must(t, os.Remove(a))
	write(t, dir, ".saved", "b1\nb2\n")
	rename(t, dir, ".saved", "b")
	r.await(3)
	write(t, dir, "c.tmp", "c1\n")
	must(t, r.discover())
	rename(t, dir, "c.tmp", "c")
	r.await(4)
	write(t, dir, "a", "a1\na2\n")
	r.await(5)
	write(t, dir, "b", "b1\n") // as cp does it: in place, and in pieces
	r.pass(time.Second)
	grow(t, filepath.Join(dir, "b"), "b2\nb3\n")
	r.pass(time.Minute)
	equal(t, r.records, "a1", "b1", "b2", "c1", "a2", "b3")
}

func TestLinesAddedJustBeforeAFileIsRemovedAreRead(t *testing.T) {
	dir := t.TempDir()
	removed, moved := write(t, dir, "a", "a1\n"), write(t, dir, "b", "b1\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.await(2)
	grow(t, removed, "a2\na3")
	must(t, os.Remove(removed))
	r.await(4)
	outside := filepath.Join(t.TempDir(), "b")
	must(t, os.Rename(moved, outside))
	for i := range 5 { // its writer carries on
		grow(t, outside, fmt.Sprintln("b", i))
		r.pass(3 * time.Second)
	}
	r.pass(10 * time.Second)
	equal(t, r.records, "a1", "b1", "a2", "a3", "b 0", "b 1", "b 2", "b 3", "b 4")
	equal(t, []int{len(r.positions)}, 0)
}

func TestALastLineWithoutABreakIsReadOnceItIsKnownToBeWhole(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a.jsonl", `{"user":"ann","amount":1`)
	write(t, dir, "b.csv.part", "user,amount\nbob,2")
	r := mustStart(t, Read[event](dir, Follow(true)), nil)
	r.pass(time.Minute)
	equal(t, r.records)
	grow(t, path, "0}")
	r.await(1)
	grow(t, filepath.Join(dir, "b.csv.part"), "0")
	rename(t, dir, "b.csv.part", "b.csv")
	r.await(2)
	grow(t, path, "\n"+`{"user":"cy","amount":3}`+"\n")
	r.await(3)
	must(t, os.Chtimes(write(t, dir, ".c", "user,amount\ndi,4"), time.Time{}, time.Now().Add(-time.Hour)))
	rename(t, dir, ".c", "c.csv")
	r.await(4)
	equal(t, r.records, event{"ann", 10}, event{"bob", 20}, event{"cy", 3}, event{"di", 4})
	equal(t, r.rejected)
}

func TestLosingUnreadLinesIsAnError(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a", "one\ntwo\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.limit = 1
	_, err := r.step()
	must(t, err)
	must(t, os.Truncate(path, 0))
	retried(t, r.failure(), "a is gone", "4 of its 8 bytes", "--drop events/a")
}

func TestAFollowedFileWithoutAHeaderFailsOnceItIsQuiescent(t *testing.T) {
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
	for follow, most := range map[bool]int{false: 1, true: maxHeld + 1} {
		before := descriptors()
		r := mustStart(t, Lines(dir, Follow(follow)), nil)
		r.limit = 1
		for len(r.records) < 600 {
			_, err := r.step()
			must(t, err)
			if held := descriptors() - before; held > most {
				t.Fatalf("%d descriptors are open", held)
			}
		}
		r.stop()
	}
}

func TestOldFilesDelayNeitherARoundNorAnActiveFile(t *testing.T) {
	now := time.Now()
	w := pollSchedule{last: now.Add(-time.Second / 4)}
	for range 10_000 {
		w.add(&file{})
	}
	w.add(&file{name: "active", changedAt: now})
	if due := w.due(now); len(due) != 1+checksPerSecond/4 || due[0].name != "active" {
		t.Errorf("looked at %d files, the first being %q", len(due), due[0].name)
	}
}
