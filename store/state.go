package store

import (
	"fmt"
	"slices"
)

// State is one state as snapshots list it. Its entries lie in one or more columns.
type State struct {
	Name string
	// Nested says that its entries have subkeys.
	Nested bool
	// Timing is the setting that the times of its wake-ups depend on, such as a time to live.
	Timing int64
	// Incidental says that an entry here does not make its key one that has state.
	Incidental bool
	// Load adds an entry of a snapshot to the selected key.
	Load func(sub []byte, isPart bool, value []byte) error
	// Check, if set, says why job code cannot read a stored value. Without it, any value of the right schema will do.
	Check func(value []byte) error

	number int     // which names it in rows
	counts []int64 // of its entries, by shard
}

// NewState adds a state. An Entry's State is an index into the states, in the order in which they were added.
func (s *Store) NewState(name string) *State {
	state := &State{Name: name, counts: make([]int64, s.config.Owned.Len())}
	s.states = append(s.states, state)
	return state
}

// States returns the states, which the caller must not change.
func (s *Store) States() []*State { return s.states }

// Len returns the number of entries, of all keys.
func (s *State) Len() (entries int64) {
	for _, count := range s.counts {
		entries += count
	}
	return entries
}

// numberStates keeps the numbers that restored states have in their tables, and gives the others the next ones.
func (s *Store) numberStates(restored []int) {
	last := slices.Max(append([]int{0}, restored...))
	for i, state := range s.states {
		if i < len(restored) && restored[i] != 0 {
			state.number = restored[i]
		} else {
			last++
			state.number = last
		}
	}
	s.readers = make([]cellReader, (last+1)<<tagShift)
	for _, set := range s.sets {
		for _, c := range set.columns {
			c.register(s.readers)
		}
	}
}

// blame names a state and a key in an error.
func (s *Store) blame(state *State, key []byte, err error) error {
	return fmt.Errorf("state %q, key %s: %w", state.Name, s.config.Describe(key), err)
}
