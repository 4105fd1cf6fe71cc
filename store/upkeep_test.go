package store

import (
	"math"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/weir-io/weir/keygroups"
)

// restored returns a store that has attached a checkpoint of another, which it closes.
func restored(t *testing.T, old *subject, config Config) *subject {
	runs, states := new(files).checkpoint(t, old.Store, false)
	old.Close()
	s := newSubject(t, config)
	if err := s.Attach(tablesOf(runs, states)); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *subject) workUntilIdle() {
	for s.Busy() {
		s.Work()
	}
}

// numberIn returns the number of a key in a group.
func numberIn(group int) (n int) {
	for testSpace.Group(keygroups.Hash([]byte(wordKey(n)))) != group {
		n++
	}
	return n
}

func TestTheMemoryBackendPreloadsRestoredRows(t *testing.T) {
	config := Config{Owned: allGroups, WordKeys: true}
	old := newSubject(t, config)
	old.fill(0, 1000)
	s := restored(t, old, config)
	defer s.Close()
	s.workUntilIdle()
	if s.main.live != 1000 || s.partials != 0 {
		t.Errorf("%d rows are in memory, and %d groups still need their tables", s.main.live, s.partials)
	}
}

// gatedBacking creates no file while it is locked.
type gatedBacking struct{ sync.Mutex }

func (b *gatedBacking) Create() FileWriter {
	b.Lock()
	defer b.Unlock()
	return new(memoryFile)
}

func TestAPreloadDoesNotBringBackAKeyWhoseDeletionIsBeingWritten(t *testing.T) {
	first, last := numberIn(0), numberIn(testGroups-1)
	old := newSubject(t, Config{Owned: keygroups.Range{End: 1}, WordKeys: true})
	old.fill(first, first+1)
	backing := new(gatedBacking)
	s := restored(t, old, Config{Owned: allGroups, WordKeys: true, Backing: backing, Budget: NewBudget(1 << 30)})
	defer s.Close()
	s.fill(last, last+1)
	new(files).checkpoint(t, s.Store, false)
	awaitMerges(s.Store)
	s.remove(last, last+1)

	backing.Lock()
	s.BeginSnapshot(false).Close()
	s.workUntilIdle()
	backing.Unlock()
	s.open(wordKey(last))
	if s.value.Has() {
		t.Error("the deleted key is back")
	}
}

func TestSnapshotsAreCompleteWhenTheEpochRunsOut(t *testing.T) {
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true})
	defer s.Close()
	var storage files
	s.fill(0, 100)
	storage.checkpoint(t, s.Store, false)
	s.epoch = math.MaxUint32 - 1
	for round := 1; round <= 5; round++ {
		s.fill(100*round, 100*round+100)
		runs, _ := storage.checkpoint(t, s.Store, round >= 4)
		var entries int
		err := ReadEntries(runs, testSpace, allGroups, subjectShapes, func(*Entry) error { entries++; return nil }, func(int) error { return nil })
		if want := 100*round + 100; err != nil || entries != want {
			t.Fatalf("checkpoint %d has %d entries, want %d; %v", round, entries, want, err)
		}
	}
}

func TestAnIdleStoreGivesBackThePagesThatAFlushHasFreed(t *testing.T) {
	const keys = 200_000
	backing := new(gatedBacking)
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true, Backing: backing})
	defer s.Close()
	s.fill(0, keys)
	new(files).checkpoint(t, s.Store, false)
	pages := len(s.main.pages)
	s.remove(0, keys)

	backing.Lock()
	s.BeginSnapshot(false).Close()
	s.workUntilIdle()
	s.Work()
	backing.Unlock()
	for len(s.flushes) > 0 {
		s.FinishFlush()
	}
	s.Work()
	if len(s.main.pages) > pages/2 {
		t.Errorf("%d of %d pages are left", len(s.main.pages), pages)
	}
}

func TestOneLargeRowDoesNotInflateTheBuffersOfTheNextFlush(t *testing.T) {
	const keys = 6000
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true})
	defer s.Close()
	s.open(wordKey(-1))
	s.value.Set(make([]int64, 10_000))
	s.FinishKey()
	new(files).checkpoint(t, s.Store, false)
	s.fill(0, keys)
	runtime.GC() // two collections empty the pool of buffers
	runtime.GC()
	s.BeginSnapshot(false).Close()
	for n := range keys {
		s.open(wordKey(n))
	}
	var reserved int64
	for _, c := range s.encoding.changes {
		reserved += int64(cap(c.data))
	}
	if reserved > 2*s.bytes {
		t.Errorf("%d bytes are reserved to encode rows of %d", reserved, s.bytes)
	}
}

func TestATableThatWasReadIsFreedOnceItIsReplaced(t *testing.T) {
	config := Config{Owned: allGroups, WordKeys: true, Budget: NewBudget(1 << 30)}
	old := newSubject(t, config)
	old.fill(0, 1000)
	s := restored(t, old, config)
	defer s.Close()
	file := weak.Make(s.view.runs[0].file.(*memoryFile))
	s.open(wordKey(7))
	s.workUntilIdle()
	new(files).checkpoint(t, s.Store, true)
	s.tree.background.Wait()
	s.Work()
	s.tree.background.Wait()
	runtime.GC()
	if file.Value() != nil {
		t.Error("the table is still in memory")
	}
}

func TestCachedIndexesFollowABudgetThatShrinks(t *testing.T) {
	const keys, small = 20_000, 16 << 10
	config := Config{Owned: allGroups, WordKeys: true, Budget: NewBudget(1 << 30)}
	old := newSubject(t, config)
	old.fill(0, keys)
	s := restored(t, old, config)
	defer s.Close()
	for n := range keys {
		s.open(wordKey(n))
		s.BetweenKeys()
	}
	config.Budget.SetLimit(small)
	s.BetweenKeys()
	if s.cache.Bytes() > small/4 {
		t.Errorf("the indexes take %d bytes of a budget of %d", s.cache.Bytes(), small)
	}
}
