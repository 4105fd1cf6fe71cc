package store

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// SavedRun is a table of a snapshot, with its file.
type SavedRun struct {
	Run
	File File
	// Damaged words an error for damage to the file.
	Damaged func(cause error) error
	// EndAt, if set, is told that nothing from an offset on will be read any more.
	EndAt func(offset int64)
}

// Tables is what a snapshot has for some key groups, in the form in which a store can use it as it is.
type Tables struct {
	// Open returns the runs, from oldest to newest.
	Open func() ([]SavedRun, error)
	// States are all that the rows have, under the names of the store's own.
	States []SavedState
	// Remote says that single reads of the files are slow.
	Remote bool
	// Checked says that every byte of the files has just been checked.
	Checked bool
}

// borrow opens saved runs for the key groups that they have within a range. It closes every file that it does not return.
func borrow(saved []SavedRun, groups keygroups.Range) (runs []*run, err error) {
	for _, s := range saved {
		s.Groups = s.Groups.Intersect(groups)
		var opened *table.Table
		if err == nil && s.Groups.Len() > 0 {
			opened, err = table.Open(s.File.NewReader(), s.Info)
			err = (&run{damaged: s.Damaged}).blame(err)
		}
		if opened == nil || opened.Extent(rowSection(s.Groups.Start), rowSection(s.Groups.End)).Size == 0 {
			_ = s.File.Close() // it was only read
			continue
		}
		r := newRun(s.Run, opened, s.File)
		if s.EndAt != nil {
			s.EndAt(r.extent.Offset + r.extent.Size)
		}
		r.borrowed, r.damaged, runs = true, s.Damaged, append(runs, r)
	}
	return runs, err
}

func closeBorrowed(runs []*run) {
	for _, r := range runs {
		_ = r.file.Close() // it was only read
	}
}

// CanAttach reports whether each of a snapshot's states is one of the store's, and is woken at the same times.
func (s *Store) CanAttach(from Tables) bool {
	return !slices.ContainsFunc(from.States, func(saved SavedState) bool {
		i := s.indexOf(saved.Name)
		return i < 0 || s.states[i].Timing != saved.Timing || saved.Number < 1 || saved.Number > maxStates
	})
}

func (s *Store) indexOf(name string) int {
	return slices.IndexFunc(s.states, func(state *State) bool { return state.Name == name })
}

// Attach makes a snapshot's tables those of an empty store. It checks their bytes, and decodes no row.
// The store reads from the snapshot's files until it has copied them in the background, and closes them.
func (s *Store) Attach(from Tables) error {
	saved, err := from.Open()
	if err != nil {
		return err
	}
	runs, err := borrow(saved, s.config.Owned)
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i], err = s.tree.secure(runs[i], from)
	}
	if err != nil {
		closeBorrowed(runs)
		return err
	}
	numbers := make([]int, len(s.states))
	for _, state := range from.States {
		i := s.indexOf(state.Name)
		numbers[i] = state.Number
		copy(s.states[i].counts, state.Counts)
	}
	s.numberStates(numbers)
	var bytes int64
	for _, r := range runs {
		bytes += r.extent.Size
		for group := r.Groups.Start; group < r.Groups.End; group++ {
			s.setPartial(group-s.config.Owned.Start, true)
		}
	}
	if len(runs) > 0 && bytes < s.config.Budget.share() {
		s.preload = new(preload)
	}
	s.tree.mu.Lock()
	s.tree.levels = levelsOf(runs, s.config.Owned)
	s.tree.mu.Unlock()
	s.updateView()
	return nil
}

// Start begins the background work on the tables that were attached.
func (s *Store) Start() {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	s.tree.startTasks()
}

// secure checks a borrowed run, and copies a remote one at once. It returns the run to use, also after an error.
func (t *tree) secure(r *run, from Tables) (*run, error) {
	switch {
	case from.Remote:
		copied, err := t.copyRun(t.ctx, r)
		if err != nil {
			return r, err
		}
		return copied, r.file.Close()
	case from.Checked:
		return r, nil
	}
	return r, r.copyTo(io.Discard)
}

// levelsOf puts each run in the lowest level above the older runs of its groups.
func levelsOf(runs []*run, owned keygroups.Range) (levels []*level) {
	depths := make([]int, owned.Len())
	for _, r := range runs {
		own := depths[r.Groups.Start-owned.Start : r.Groups.End-owned.Start]
		depth := slices.Max(own)
		if depth == len(levels) {
			levels = append(levels, new(level))
		}
		levels[depth].runs = append(levels[depth].runs, r)
		for i := range own {
			own[i] = depth + 1
		}
	}
	return levels
}

// Load adds an entry of a snapshot whose tables the store cannot use as they are. Entries may come in any order.
func (s *Store) Load(e *Entry) error {
	state := s.states[e.State]
	key, sub := EntryShape{Nested: state.Nested}.Split(e)
	hash := keygroups.Hash(key)
	if group := s.config.Groups.Group(hash); group != e.Group {
		return s.blame(state, key, fmt.Errorf("it is filed under key group %d, and belongs in %d", e.Group, group))
	}
	if !s.owns(hash, key) {
		return s.blame(state, key, errors.New("it is not a key of this subtask"))
	}
	s.Select(hash, key)
	var err error
	if len(e.Value) > MaxValueBytes {
		err = tooLarge(len(e.Value))
	} else {
		err = state.Load(sub, e.Part > 0, e.Value)
	}
	s.Settle()
	if err != nil {
		return s.blame(state, key, err)
	}
	if s.HasGrown() {
		s.Rest()
	}
	return nil
}

// CheckEntry says why job code cannot read an entry of a snapshot, whose state must have a Check.
func (s *Store) CheckEntry(e *Entry) error {
	if err := s.states[e.State].Check(e.Value); err != nil {
		return s.Blame(e, err)
	}
	return nil
}

// Blame names a snapshot's entry in an error.
func (s *Store) Blame(e *Entry, err error) error {
	state := s.states[e.State]
	key, _ := EntryShape{Nested: state.Nested}.Split(e)
	return s.blame(state, key, err)
}
