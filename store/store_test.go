package store

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

var allGroups = keygroups.Range{End: testGroups}

func (s *subject) fill(first, end int) {
	for n := first; n < end; n++ {
		s.open(wordKey(n))
		s.value.Set([]int64{int64(n), math.MaxInt64})
		s.line.WakeBy(int64(n))
		s.FinishKey()
		s.BetweenKeys()
	}
}

func (s *subject) remove(first, end int) {
	for n := first; n < end; n++ {
		s.open(wordKey(n))
		s.value.Delete()
		s.FinishKey()
		s.BetweenKeys()
	}
}

func sizeOf(runs []SavedRun) (bytes int64) {
	for _, run := range runs {
		bytes += run.Size
	}
	return bytes
}

func TestACheckpointWritesOnlyWhatHasChangedAndStorageStaysBounded(t *testing.T) {
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true})
	defer s.Close()
	var storage files
	s.fill(0, 20_000)
	runs, _ := storage.checkpoint(t, s.Store, false)
	whole := sizeOf(runs)
	s.fill(0, 200)
	storage.checkpoint(t, s.Store, false)
	if written := storage.uploaded - whole; written > whole/50 {
		t.Errorf("a hundredth of %d bytes changed, and %d were written", whole, written)
	}
	for round := range 300 {
		s.fill(round%100*200, round%100*200+200)
		awaitMerges(s.Store)
		if runs, _ = storage.checkpoint(t, s.Store, false); sizeOf(runs) > 2*whole || len(runs) > maxLevels/2 {
			t.Fatalf("%d runs of %d bytes hold a state of %d", len(runs), sizeOf(runs), whole)
		}
	}
	for first := 0; first < 20_000; first += 1000 {
		s.remove(first, first+1000)
		storage.checkpoint(t, s.Store, false)
		awaitMerges(s.Store)
	}
	if runs, _ = storage.checkpoint(t, s.Store, false); sizeOf(runs) > whole/10 {
		t.Errorf("%d bytes hold no state", sizeOf(runs))
	}
}

func TestARestoreDecodesAndWritesNothingAndThenNeedsItsFilesNoMore(t *testing.T) {
	var storage files
	old := newSubject(t, Config{Owned: allGroups, WordKeys: true})
	old.fill(0, 5000)
	runs, states := storage.checkpoint(t, old.Store, false)
	old.Close()

	s := newSubject(t, Config{Owned: allGroups, WordKeys: true, Budget: NewBudget(64 << 10)})
	defer s.Close()
	if err := s.Attach(tablesOf(runs, states)); err != nil {
		t.Fatal(err)
	}
	before := storage.uploaded
	storage.checkpoint(t, s.Store, false)
	if s.main.live > 0 || storage.uploaded > before {
		t.Errorf("%d rows were decoded, and %d bytes written", s.main.live, storage.uploaded-before)
	}
	awaitMerges(s.Store)
	clear(runs[0].File.(*memoryFile).pieces[0])
	healed, _ := storage.checkpoint(t, s.Store, true)
	var entries int
	err := ReadEntries(healed, testSpace, allGroups, subjectShapes, func(*Entry) error { entries++; return nil }, func(int) error { return nil })
	if err != nil || entries != 5000 {
		t.Errorf("a full checkpoint has %d entries; %v", entries, err)
	}
}

func TestEveryFlippedByteRefusesARestore(t *testing.T) {
	var storage files
	old := newSubject(t, Config{Owned: allGroups, WordKeys: true})
	old.fill(0, 20)
	runs, states := storage.checkpoint(t, old.Store, false)
	old.Close()
	runs[0].Damaged = func(cause error) error { return cause }
	content := runs[0].File.(*memoryFile).pieces[0]
	for i := range content {
		content[i] ^= 4
		s := newSubject(t, Config{Owned: allGroups, WordKeys: true})
		if _, refused := errors.AsType[table.DamageError](s.Attach(tablesOf(runs, states))); !refused {
			t.Fatalf("byte %d of %d is not checked", i, len(content))
		}
		s.Close()
		content[i] ^= 4
	}
}

// corruptingBacking flips a bit in each block that is read.
type corruptingBacking struct{}

type corruptingFile struct{ *memoryFile }

func (corruptingBacking) Create() FileWriter    { return corruptingFile{new(memoryFile)} }
func (f corruptingFile) Finish() (File, error)  { return f, nil }
func (f corruptingFile) NewReader() io.ReaderAt { return f }

func (f corruptingFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.memoryFile.ReadAt(into, offset)
	into[len(into)/2] ^= 1
	return n, err
}

func TestDamageToTheBackingIsNeitherReadNorSaved(t *testing.T) {
	var failure error
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true, Backing: corruptingBacking{}, Fail: func(err error) { failure = err }})
	defer s.Close()
	s.fill(0, 100)
	snapshot := s.BeginSnapshot(false)
	s.FinishFlush()
	if err := saveToNowhere(t, snapshot); !errors.Is(err, ErrBroken) {
		t.Errorf("saving gave %v", err)
	}
	s.config.Budget.SetLimit(1)
	s.BetweenKeys()
	s.open(wordKey(7))
	if !errors.Is(failure, ErrBroken) {
		t.Errorf("reading gave %v", failure)
	}
}

func TestRowsAndAHugeCollectionStayWithinTheBudget(t *testing.T) {
	const budget = 256 << 10
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true, Budget: NewBudget(budget)})
	defer s.Close()
	mustFit := func() {
		if s.bytes > budget*5/4 {
			t.Fatalf("the store holds %d bytes", s.bytes)
		}
	}
	for n := range 500 {
		s.fill(n*100, n*100+100)
		mustFit()
	}
	s.open(wordKey(-1))
	for n := range int64(200_000) {
		s.numbered.Insert(n, n, 0)
		mustFit()
	}
	var sum int64
	for p, items := s.numbered.First(); len(items) > 0; p, items = s.numbered.Next(p) {
		for _, item := range items {
			sum += item.Value
		}
		mustFit()
	}
	if sum != 200_000*199_999/2 {
		t.Errorf("the items add up to %d", sum)
	}
}

func TestAStoreGivesItsMemoryBackWhenItsKeysGo(t *testing.T) {
	const keys = 400_000
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true})
	defer s.Close()
	s.fill(0, keys)
	pages := len(s.main.pages)
	s.remove(0, keys-10)
	if len(s.main.pages) > pages/2 {
		t.Errorf("%d of %d pages are left", len(s.main.pages), pages)
	}
	var woken []int64
	for _, ok := s.line.Next(); ok; _, ok = s.line.Next() {
		if time, taken := s.line.Take(); taken {
			woken = append(woken, (*s.value.Peek())[0]-time)
			s.value.Delete()
			s.FinishKey()
		}
	}
	if !slices.Equal(woken, make([]int64, 10)) || s.bytes > 64<<10 {
		t.Errorf("the last keys were woken with %v, and %d bytes are still charged", woken, s.bytes)
	}
}

func TestAnIdleStoreIsAskedForWhatAnotherNeeds(t *testing.T) {
	budget := NewBudget(1 << 20)
	idle := newSubject(t, Config{Owned: allGroups, WordKeys: true, Budget: budget})
	defer idle.Close()
	idle.fill(0, 20_000)
	idle.FinishFlush()
	busy := newSubject(t, Config{Owned: allGroups, WordKeys: true, Budget: budget})
	defer busy.Close()
	busy.fill(0, 20_000)
	if !idle.clock.evictRequested.Load() {
		t.Fatal("it was not asked")
	}
	idle.Work()
	if used := budget.used.Load(); used > 1<<20*5/4 {
		t.Errorf("the two hold %d bytes", used)
	}
}

func TestTimersLeaveTheQueueInTheOrderOfTimeAndThenOfArrival(t *testing.T) {
	seeded(t, 20, func(t *testing.T, random *rand.Rand) {
		var queue timerQueue
		var want []timer
		spread := int64(1) << random.IntN(62)
		for id := range uint32(2000) {
			added := timer{random.Int64N(spread) - spread/2, id}
			queue.push(added)
			want = append(want, added)
			for len(want) > 0 && random.IntN(3) == 0 {
				earliest := slices.MinFunc(want, func(a, b timer) int { return int(min(max(a.time-b.time, -1), 1)) })
				isOverdue := len(queue.overdue) > 0
				next, _ := queue.peek()
				got := queue.pop()
				if got.time != earliest.time || next != got.time || !isOverdue && got != earliest {
					t.Fatalf("took %v after announcing %d, want %v", got, next, earliest)
				}
				want = slices.DeleteFunc(want, func(each timer) bool { return each == got })
			}
		}
	})
}

func saveToNowhere(t *testing.T, snapshot *Snapshot) error {
	defer snapshot.Close()
	_, err := snapshot.Save(t.Context(), func(write func(io.Writer) error) (string, error) { return "", write(io.Discard) })
	return err
}

func TestASnapshotFailsIfItsStoreIsClosedBeforeItIsEncoded(t *testing.T) {
	for range 3000 {
		s := newSubject(t, Config{Owned: allGroups, WordKeys: true})
		s.fill(0, 10)
		snapshot := s.BeginSnapshot(false)
		s.Close()
		if err := saveToNowhere(t, snapshot); !errors.Is(err, errClosed) {
			t.Fatalf("saving gave %v", err)
		}
	}
}

func TestASnapshotFailsIfARowCannotBeMadeReady(t *testing.T) {
	var failure error
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true, Fail: func(err error) { failure = errors.Join(failure, err) }})
	defer s.Close()
	s.fill(0, 10)
	s.BeforeSave = func() error { return io.ErrNoProgress }
	snapshot := s.BeginSnapshot(false)
	s.FinishFlush()
	if err := saveToNowhere(t, snapshot); !errors.Is(err, errNotEncoded) || !errors.Is(failure, io.ErrNoProgress) {
		t.Errorf("saving gave %v, and the store failed with %v", err, failure)
	}
}
