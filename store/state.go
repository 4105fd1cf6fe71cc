package store

import (
	"fmt"
	"slices"
)

// State is one named state of an operator. Its entries are stored in one or more columns.
type State struct {
	Name string
	// Nested says that its entries have subkeys.
	Nested bool
	// Timing is the setting on which the state's wake-up times depend, such as a time to live. Tables that were saved
	// with another Timing cannot be attached.
	Timing int64
	// Auxiliary says that this state's entries alone do not make Keys list a key.
	Auxiliary bool
	// Load adds an entry of a snapshot to the selected key.
	Load func(sub []byte, isPart bool, value []byte) error
	// Check, if set, returns an error if job code cannot decode a stored value. It is nil if every value with the right
	// schema can be decoded.
	Check func(value []byte) error

	number int     // identifies the state in encoded rows
	counts []int64 // the number of entries, by shard
}

// NewState adds a state. Entry.State is an index into the states, in the order in which they were added.
func (s *Store) NewState(name string) *State {
	state := &State{Name: name, counts: make([]int64, s.config.Owned.Len())}
	s.states = append(s.states, state)
	return state
}

// States returns the states, which the caller must not change.
func (s *Store) States() []*State { return s.states }

// Len returns the number of entries across all keys.
func (s *State) Len() (entries int64) {
	for _, count := range s.counts {
		entries += count
	}
	return entries
}

// numberStates assigns the state numbers. A restored state keeps the number that its tables use, and the others get
// numbers above those.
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

// annotate adds a state's name and a key to an error.
func (s *Store) annotate(state *State, key []byte, err error) error {
	return fmt.Errorf("state %q, key %s: %w", state.Name, s.config.Describe(key), err)
}
