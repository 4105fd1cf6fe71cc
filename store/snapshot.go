package store

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// Run describes a table of a snapshot.
type Run struct {
	// Name is that of its file in the last completed checkpoint, or "" if that lacks it.
	Name string
	// Groups are those that count in it.
	Groups keygroups.Range
	table.Info
	// Stats are indexed by the number of a state.
	Stats []StateStats
}

// SavedState describes a state of a snapshot.
type SavedState struct {
	Name   string
	Number int
	Timing int64
	// Counts has its entries in each of the store's key groups.
	Counts []int64
}

// Snapshot is a store's tables as they are after the flush that a barrier has begun. It must be closed.
type Snapshot struct {
	States []SavedState

	tree  *tree
	full  bool
	ready chan struct{}
	// The tree's lock guards these.
	runs   []*run
	names  []string // under which the runs were saved
	err    error
	closed bool
}

// Freeze takes a snapshot, between two keys. It copies nothing: calls of Work, or FinishFlush, must follow before it can be saved.
// A full one is a single table that shares nothing with earlier checkpoints.
func (s *Store) Freeze(full bool) *Snapshot {
	s.Rest()
	for s.sweeping != nil && s.sweeping.snapshot != nil { // of a checkpoint that was given up
		s.sweepSome()
	}
	if s.sweeping != nil {
		s.endSweep()
	}
	snapshot := &Snapshot{tree: s.tree, full: full, ready: make(chan struct{})}
	for _, state := range s.states {
		snapshot.States = append(snapshot.States, SavedState{state.Name, state.number, state.Timing, slices.Clone(state.counts)})
	}
	s.beginFlush(snapshot, s.partials == 0 && (full || s.isMostlyDirty()))
	return snapshot
}

// isMostlyDirty reports whether writing the other rows as well costs less than a merge would.
func (s *Store) isMostlyDirty() bool {
	var total int
	for _, set := range s.sets {
		var changed int
		for i := range set.indexes {
			changed += set.indexes[i].dirty
		}
		if 2*changed < set.live {
			return false
		}
		total += changed
	}
	return total > 0
}

// take gives a snapshot the levels as they are, or begins to merge them for a full one.
func (t *tree) take(snapshot *Snapshot) {
	runs := runsOf(t.levels)
	isOwnTable := len(runs) == 1 && !runs[0].borrowed && !runs[0].excerpt
	if snapshot.full && isOwnTable {
		runs[0].Name = ""
	}
	if !snapshot.full || isOwnTable || len(runs) == 0 {
		snapshot.hold(runs, nil)
		return
	}
	t.cancelTasks()
	t.startMerge(0, func(merged *run, err error) {
		if merged == nil || err != nil {
			snapshot.hold(nil, err)
		} else {
			snapshot.hold([]*run{merged}, nil)
		}
	})
}

func (sn *Snapshot) hold(runs []*run, err error) {
	if !sn.closed {
		sn.runs = acquire([]*level{{runs: runs}})
		sn.err = err
	}
	close(sn.ready)
}

// Save waits for the snapshot's tables, and returns them from oldest to newest. It calls upload for each that the
// last completed checkpoint lacks. That makes a file of what write gives it, and returns its name. Any goroutine may call Save, once.
func (sn *Snapshot) Save(ctx context.Context, upload func(write func(io.Writer) error) (name string, err error)) ([]Run, error) {
	t := sn.tree
	select {
	case <-sn.ready:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-t.ctx.Done():
		return nil, context.Cause(t.ctx)
	}
	t.mu.Lock()
	saved := make([]Run, len(sn.runs))
	names := make([]string, len(sn.runs))
	for i, r := range sn.runs {
		saved[i] = r.Run
	}
	t.mu.Unlock()
	for i, r := range sn.runs {
		if saved[i].Name == "" {
			var err error
			if saved[i].Name, err = upload(func(out io.Writer) error { return r.export(t.newYielding(ctx, out)) }); err != nil {
				return nil, err
			}
		}
		names[i] = saved[i].Name
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	sn.names = names
	return saved, sn.err
}

// export writes all of a table that the store has made, and checks it.
func (r *run) export(out io.Writer) error {
	const step = 256 << 10
	from := r.file.NewReader()
	buffer := make([]byte, min(step, r.Size))
	checksum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for offset := int64(0); offset < r.Size; offset += step {
		some := buffer[:min(step, r.Size-offset)]
		if n, err := from.ReadAt(some, offset); n < len(some) {
			return broken(err)
		}
		if _, err := io.MultiWriter(checksum, out).Write(some); err != nil {
			return err
		}
	}
	if checksum.Sum32() != r.Checksum {
		return broken(r.blame(table.DamageError("its checksum does not match")))
	}
	return nil
}

// HasOutgrownMemory reports whether the store has had to evict rows. Its tables then need the page cache.
func (sn *Snapshot) HasOutgrownMemory() bool { return sn.tree.outgrown.Load() }

// Confirm says that a completed checkpoint holds the snapshot, so that later ones can refer to its files. It may follow Close.
func (sn *Snapshot) Confirm() {
	sn.tree.mu.Lock()
	defer sn.tree.mu.Unlock()
	for i, name := range sn.names {
		if r := sn.runs[i]; r.Name == "" {
			r.Name = name
		}
	}
}

// Close lets go of the snapshot's tables.
func (sn *Snapshot) Close() {
	sn.tree.mu.Lock()
	defer sn.tree.mu.Unlock()
	sn.closed = true
	sn.tree.releaseAll(sn.runs)
}

var errStoredTwice = errors.New("the key is stored twice")
