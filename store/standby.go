package store

import (
	"context"
	"slices"
)

// Standby holds the tables of a subtask that is yet to start. It follows the checkpoints of the job that runs meanwhile,
// so that only the last changes are left for Store.Attach. One goroutine at a time may use it.
//
// If the checkpoints' tables can be attached, it fetches copies of them. Otherwise it holds converted tables: see Replace.
type Standby struct {
	config Config
	tree   *tree
	// runs are ordered from oldest to newest.
	runs []*run
	// converted describes the states of converted tables. It is nil if the runs are copies.
	converted []SavedState
}

// NewStandby returns an empty standby for the key groups of a store. It must be closed.
func NewStandby(s *Store) *Standby {
	config := s.config
	config.Wake = func() {}
	return &Standby{config: config, tree: newTree(config)}
}

// IsConverted reports whether the standby holds converted tables.
func (b *Standby) IsConverted() bool { return b.converted != nil }

// Clear deletes the tables that the standby holds.
func (b *Standby) Clear() {
	b.tree.releaseAll(b.runs)
	b.runs = nil
	b.converted = nil
}

// Close deletes the tables that no store has attached.
func (b *Standby) Close() {
	b.Clear()
	b.tree.background.Wait()
}

// Fetch checks and copies the tables of a checkpoint that the standby lacks, and deletes those that the checkpoint lacks.
func (b *Standby) Fetch(ctx context.Context, from Tables) error {
	saved, err := from.Open()
	if err != nil {
		return err
	}
	external, err := openSavedRuns(saved, b.config.Owned)
	defer closeRuns(external)
	var copies []*run
	for i := 0; i < len(external) && err == nil; i++ {
		copied := b.takeCopy(external[i])
		if copied == nil {
			copied, err = b.tree.copyRun(ctx, external[i])
		}
		if err == nil {
			copies = append(copies, copied)
		}
	}
	b.Clear()
	b.runs = copies
	return err
}

// takeCopy removes the copy of an external run from the standby, and returns it. It returns nil if there is none.
func (b *Standby) takeCopy(external *run) *run {
	if b == nil || b.IsConverted() {
		return nil
	}
	i := slices.IndexFunc(b.runs, func(r *run) bool { return r.Name == external.Name && r.Groups == external.Groups })
	if i < 0 {
		return nil
	}
	copied := b.runs[i]
	b.runs = slices.Delete(b.runs, i, i+1)
	return copied
}

// WithCopies returns a checkpoint's tables in such a form that Store.Attach takes the standby's copies in their place.
func (b *Standby) WithCopies(from Tables) Tables {
	from.standby = b
	return from
}

// Converted returns the converted tables. One store may attach them.
func (b *Standby) Converted() Tables {
	return Tables{States: b.converted, standby: b, Decodable: true}
}

// takeConverted removes the converted tables from the standby.
func (b *Standby) takeConverted() []*run {
	runs := b.runs
	b.runs = nil
	return runs
}

// ChangedKeys visits the keys of a subtask that have changed or were deleted since an earlier checkpoint.
type ChangedKeys func(visit func(key []byte) error) error

// Replace updates the converted tables. loaded is a new store of the standby's key groups, into which the entries of
// the changed keys have been loaded, and it must only be closed afterwards. If changed is nil, loaded has all the state.
func (b *Standby) Replace(changed ChangedKeys, loaded *Store) error {
	runs, states, err := loaded.takeTables()
	if err != nil {
		return err
	}
	if changed == nil {
		b.Clear()
		b.runs = runs
		b.converted = states
		return nil
	}
	deletions, err := b.deleteKeys(changed)
	runs = append(deletions, runs...)
	defer b.tree.releaseAll(runs)
	if err != nil {
		return err
	}
	for i, state := range states {
		for shard, count := range state.Counts {
			b.converted[i].Counts[shard] += count
		}
	}
	merged, err := b.tree.build(b.tree.ctx, func(into *builder) error { return b.tree.mergeRuns(into, runs, true) })
	if merged != nil {
		b.runs = append(b.runs, merged)
	}
	return err
}

// takeTables flushes the store, and takes all its tables out of it.
func (s *Store) takeTables() ([]*run, []SavedState, error) {
	snapshot := s.BeginSnapshot(false)
	defer snapshot.Close()
	s.FinishFlush()
	t := s.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := context.Cause(t.ctx); err != nil {
		return nil, nil, err
	}
	t.cancelTasks()
	runs := runsOf(t.levels)
	t.levels = nil
	return runs, append([]SavedState{}, snapshot.States...), nil
}
