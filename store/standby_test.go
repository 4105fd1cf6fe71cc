package store

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/weir-io/weir/keygroups"
)

// follower is a subtask that is to take over from a trial's stores.
type follower struct {
	*trial
	owned   keygroups.Range
	standby *Standby
	known   []SavedRun
}

func (f *follower) newStore() *subject {
	s := newSubject(f, Config{Owned: f.owned, WordKeys: f.wordKeys, Budget: NewBudget([]int64{unlimited, 40 << 10}[f.IntN(2)])})
	s.states[0].Load = func(_ []byte, _ bool, value []byte) error { return s.value.Load(value) }
	s.states[1].Load = func(sub []byte, _ bool, encoded []byte) error {
		var value int64
		err := s.numbered.codec.Decode(encoded, &value)
		s.numbered.Insert(NumberOf(sub), value, 0)
		return err
	}
	s.states[2].Load = func(name []byte, _ bool, encoded []byte) error {
		var value string
		err := s.named.codec.Decode(encoded, &value)
		s.named.InsertNamed(NameOrder(name), name, value, 0)
		return err
	}
	s.states[1].Nested = true
	s.states[2].Nested = true
	if f.standby == nil {
		f.standby = NewStandby(s.Store)
	}
	return s
}

func oldestRunOf(runs []SavedRun, group int) string {
	for _, r := range runs {
		if r.Groups.Contains(group) {
			return r.Name
		}
	}
	return ""
}

// convert reports whether it has loaded only the changed keys.
func (f *follower) convert(runs []SavedRun) (incremental bool) {
	s := f.newStore()
	defer s.Close()
	incremental = f.standby.IsConverted()
	for group := range testGroups {
		oldest := oldestRunOf(f.known, group)
		incremental = incremental && (oldest == "" || oldest == oldestRunOf(runs, group))
	}
	runs = slices.Clone(runs)
	for i, r := range runs {
		runs[i].Changed = !slices.ContainsFunc(f.known, func(known SavedRun) bool { return known.Name == r.Name })
	}
	f.known = runs
	var changed ChangedKeys
	var err error
	if incremental {
		changed = func(visit func([]byte) error) error { return ReadChangedKeys(runs, f.owned, visit) }
		err = ReadChangedEntries(runs, testSpace, f.owned, subjectShapes, s.Load)
	} else {
		err = ReadEntries(runs, testSpace, f.owned, subjectShapes, s.Load, func(int) error { return nil })
	}
	if err = errors.Join(err, f.standby.Replace(changed, s.Store)); err != nil {
		f.Fatal(err)
	}
	return incremental
}

// mustTakeOver attaches the followers' tables, and checks them against the model.
func (r *trial) mustTakeOver(followers []*follower, tables func(*follower) Tables) {
	r.close()
	r.stores = nil
	for _, f := range followers {
		s := f.newStore()
		r.stores = append(r.stores, s)
		if err := s.Attach(tables(f)); err != nil {
			r.Fatal(err)
		}
		f.standby.Close()
		s.Start()
	}
	for range 300 {
		r.stepWithoutWakeups()
	}
	r.checkpoint(0)
}

// stepWithoutWakeups leaves out the model's wake-ups, which the operators and not the store bring back after a load.
func (r *trial) stepWithoutWakeups() {
	r.step()
	for _, row := range r.model {
		row.wake = 0
	}
}

func newFollowedTrial(t *testing.T, random *rand.Rand) (*trial, []*follower) {
	r := &trial{T: t, Rand: random, wordKeys: random.IntN(2) == 0, model: map[string]*modelRow{}}
	r.start()
	t.Cleanup(r.close)
	for range 3000 {
		r.step()
	}
	followers := make([]*follower, 1+r.IntN(3))
	for i := range followers {
		followers[i] = &follower{trial: r, owned: testSpace.Owned(i, len(followers))}
	}
	return r, followers
}

func TestAStandbyThatConvertsOnlyChangedKeysEndsWithAllTheState(t *testing.T) {
	var increments int
	seeded(t, 12, func(t *testing.T, random *rand.Rand) {
		r, followers := newFollowedTrial(t, random)
		for range 8 {
			hold := r.IntN(3) > 0
			for _, s := range r.stores {
				s.HoldMerges(hold)
			}
			for range r.IntN(300) {
				r.step()
			}
			runs, _ := r.checkpoint(0)
			for _, f := range followers {
				if f.convert(runs) {
					increments++
				}
			}
		}
		r.mustTakeOver(followers, func(f *follower) Tables { return f.standby.Converted() })
	})
	if increments < 50 {
		t.Errorf("only %d rounds converted just the changed keys", increments)
	}
}

// watchedFile counts the bytes that are read from it.
type watchedFile struct {
	File
	read *int
}

func (f watchedFile) NewReader() io.ReaderAt { return f }

func (f watchedFile) ReadAt(into []byte, offset int64) (int, error) {
	*f.read += len(into)
	return f.File.NewReader().ReadAt(into, offset)
}

// watched returns a checkpoint's tables for some key groups, and adds what is read of them to read.
func watched(runs []SavedRun, states []SavedState, owned keygroups.Range, read *int) Tables {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].File = watchedFile{runs[i].File, read}
	}
	states = slices.Clone(states)
	for i := range states {
		states[i].Counts = states[i].Counts[owned.Start:owned.End]
	}
	return tablesOf(runs, states)
}

func topIndexBytes(runs []SavedRun) (bytes int) {
	const footerBytes = 12
	for _, r := range runs {
		bytes += int(r.IndexSize) + footerBytes
	}
	return bytes
}

func TestAStoreReadsNoBlockOfTheTablesThatItsStandbyHasFetched(t *testing.T) {
	seeded(t, 4, func(t *testing.T, random *rand.Rand) {
		r, followers := newFollowedTrial(t, random)
		runs, states := r.checkpoint(0)
		var read int
		for _, f := range followers {
			f.newStore().Close()
			if err := f.standby.Fetch(t.Context(), watched(runs, states, f.owned, new(int))); err != nil {
				t.Fatal(err)
			}
		}
		r.mustTakeOver(followers, func(f *follower) Tables { return f.standby.WithCopies(watched(runs, states, f.owned, &read)) })
		if most := len(followers) * topIndexBytes(runs); read > most {
			t.Errorf("%d bytes were read, and the top indexes have %d", read, most)
		}
	})
}

func TestTablesThatAreReadOnDemandAreNotReadWhenTheyAreAttached(t *testing.T) {
	r, _ := newFollowedTrial(t, rand.New(rand.NewPCG(1, 3)))
	runs, states := r.checkpoint(0)
	all := keygroups.Range{End: testGroups}
	s := newSubject(t, Config{Owned: all, WordKeys: r.wordKeys})
	defer s.Close()
	var read int
	tables := watched(runs, states, all, &read)
	tables.OnDemand = true
	if err := s.Attach(tables); err != nil || read != topIndexBytes(runs) {
		t.Fatalf("%d bytes were read, and the top indexes have %d; %v", read, topIndexBytes(runs), err)
	}
}

func TestHeldTablesStayInEveryCheckpoint(t *testing.T) {
	s := newSubject(t, Config{Owned: keygroups.Range{End: testGroups}, WordKeys: true})
	defer s.Close()
	var stored files
	write := func(first int) []SavedRun {
		for key := range 100 {
			s.open(wordKey(first + key))
			s.value.Set([]int64{1})
			s.FinishKey()
		}
		runs, _ := stored.checkpoint(t, s.Store, false)
		awaitMerges(s.Store)
		return runs
	}
	for first := 0; first < 1000; first += 100 {
		write(first)
	}
	s.HoldMerges(true)
	held, _ := stored.checkpoint(t, s.Store, false)
	for first := 2000; first < 6000; first += 100 {
		runs := write(first)
		if len(runs) < len(held) || !slices.EqualFunc(runs[:len(held)], held, func(a, b SavedRun) bool { return a.Name == b.Name }) {
			t.Fatalf("after key %d the held tables are no longer the oldest", first)
		}
	}
	s.HoldMerges(false)
	awaitMerges(s.Store)
	if runs := write(6000); runs[0].Name == held[0].Name {
		t.Error("the tables were not merged once they were let go")
	}
}

// stuckFile lets the top index be read, and makes any other read wait.
type stuckFile struct {
	File
	topIndexAt int64
	proceed    <-chan struct{}
}

func (f stuckFile) NewReader() io.ReaderAt { return f }

func (f stuckFile) ReadAt(into []byte, offset int64) (int, error) {
	if offset < f.topIndexAt {
		<-f.proceed
	}
	return f.File.NewReader().ReadAt(into, offset)
}

func TestACheckpointDoesNotWaitForTheLevelsThatAHandoverHasPiledUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{Owned: keygroups.Range{End: testGroups}, WordKeys: true}
		old := newSubject(t, config)
		defer old.Close()
		var stored files
		var runs []SavedRun
		var states []SavedState
		for round := range maxLevels + 1 {
			keys := 1
			if round == 0 { // so that no later flush finds most rows changed
				keys = 10
			}
			for key := range keys {
				old.open(wordKey(10*round + key))
				old.value.Set([]int64{1})
				old.FinishKey()
			}
			old.HoldMerges(true)
			runs, states = stored.checkpoint(t, old.Store, false)
		}
		if len(runs) <= maxLevels {
			t.Fatalf("the checkpoint has only %d runs", len(runs))
		}
		proceed := make(chan struct{})
		for i, r := range runs {
			runs[i].File = stuckFile{r.File, r.Size - int64(topIndexBytes(runs[i:i+1])), proceed}
		}
		next := newSubject(t, config)
		defer next.Close()
		defer close(proceed)
		tables := tablesOf(runs, states)
		tables.OnDemand = true
		if err := next.Attach(tables); err != nil {
			t.Fatal(err)
		}
		next.Start()
		if again, _ := stored.checkpoint(t, next.Store, false); len(again) != len(runs) {
			t.Errorf("the next checkpoint has %d runs, want %d", len(again), len(runs))
		}
	})
}
