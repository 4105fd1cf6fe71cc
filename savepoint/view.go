package savepoint

import (
	"context"
	"errors"
	"slices"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// view says how Read and Tables present a snapshot to a job that takes over from another. The zero value changes nothing.
type view struct {
	// keyGroups is the job's number of them, or 0.
	keyGroups int
	// since is the checkpoint whose state the job has already, or nil.
	since *Snapshot
}

// InKeyGroups returns the snapshot as a job with that many key groups reads it. A nil snapshot stays nil.
func (s *Snapshot) InKeyGroups(count int) *Snapshot {
	if s == nil || count == int(s.KeyGroups) {
		return s
	}
	viewed := *s
	viewed.view.keyGroups = count
	return &viewed
}

// Since returns a checkpoint whose Read visits only the keys that have changed since an earlier one of the same job.
// That is right only for the operators of which BuildsOn holds.
func (s *Snapshot) Since(earlier *Snapshot) *Snapshot {
	viewed := *s
	viewed.view.since = earlier
	return &viewed
}

// BuildsOn reports whether the runs that an operator has gained since an earlier checkpoint, which may be nil, name every
// key that has changed. They do unless a key group's oldest run was replaced, since that drops the tombstones.
func (s *Snapshot) BuildsOn(earlier *Snapshot, uid string) bool {
	before, now := earlier.Operator(uid), s.Operator(uid)
	if before == nil || now == nil || earlier.KeyGroups != s.KeyGroups || !HasTables(before) || !HasTables(now) {
		return false
	}
	oldestNow := oldestRuns(now, s.KeyGroups)
	for group, oldest := range oldestRuns(before, s.KeyGroups) {
		if oldest != "" && oldest != oldestNow[group] {
			return false
		}
	}
	return true
}

// oldestRuns returns the file of each key group's oldest run, or "" if it has none.
func oldestRuns(o *wire.Operator, keyGroups uint32) []string {
	oldest := make([]string, keyGroups)
	for _, run := range slices.Backward(o.Runs) {
		for group := run.GroupStart; group < run.GroupEnd; group++ {
			oldest[group] = run.File
		}
	}
	return oldest
}

// ChangedKeys visits the keys in some key groups that an operator has changed or deleted. The snapshot must come from Since.
func (s *Snapshot) ChangedKeys(ctx context.Context, uid string, groups keygroups.Range, visit func(key []byte) error) error {
	space := s.viewedSpace()
	return s.eachStoredRange(groups, func(stored keygroups.Range) error {
		runs, err := s.openChanges(ctx, s.Operator(uid), stored)
		if err != nil {
			return err
		}
		return s.nameMisplaced(store.ReadChangedKeys(runs, stored, func(key []byte) error {
			if !groups.Contains(space.Group(keygroups.Hash(key))) {
				return nil
			}
			return visit(key)
		}))
	})
}

// openChanges opens an operator's runs, and marks those that the earlier checkpoint lacks.
func (s *Snapshot) openChanges(ctx context.Context, o *wire.Operator, groups keygroups.Range) ([]store.SavedRun, error) {
	known := s.view.since.Operator(o.Uid).GetRuns()
	runs, err := s.openRuns(ctx, o, groups)
	for i, run := range runs {
		runs[i].Changed = !slices.ContainsFunc(known, func(other *wire.Run) bool { return other.File == run.Name })
	}
	return runs, err
}

func (s *Snapshot) nameMisplaced(err error) error {
	if errors.Is(err, store.ErrMisplaced) {
		return s.Folder.Damaged("%v", err)
	}
	return err
}

func (s *Snapshot) isRegrouped() bool { return s.view.keyGroups != 0 }

func (s *Snapshot) viewedSpace() keygroups.Space {
	if s.isRegrouped() {
		return keygroups.NewSpace(s.view.keyGroups)
	}
	return keygroups.NewSpace(int(s.KeyGroups))
}

// eachStoredRange calls read for each range of stored key groups that may hold keys of some viewed groups.
func (s *Snapshot) eachStoredRange(viewed keygroups.Range, read func(stored keygroups.Range) error) error {
	for _, stored := range keygroups.NewSpace(int(s.KeyGroups)).Sharing(s.viewedSpace(), viewed) {
		if err := read(stored); err != nil {
			return err
		}
	}
	return nil
}

// readRegrouped is Read for a job with other key groups than the snapshot.
func (s *Snapshot) readRegrouped(ctx context.Context, uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	space := s.viewedSpace()
	shapes := s.shapesOf(uid, states)
	var moved store.Entry
	return s.eachStoredRange(groups, func(stored keygroups.Range) error {
		return s.readStored(ctx, uid, stored, states, func(e *store.Entry) error {
			key, _ := shapes[e.State].Split(e)
			moved = *e
			moved.Group = space.Group(keygroups.Hash(key))
			if !groups.Contains(moved.Group) {
				return nil
			}
			return visit(&moved)
		})
	})
}
