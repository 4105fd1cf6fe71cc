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
	// Name is the name of the run's file in a completed checkpoint, or "" if it has not been saved in one.
	Name string
	// Groups are the key groups to read from the table. It may hold others, which must be ignored.
	Groups keygroups.Range
	table.Info
	// Stats is indexed by state number.
	Stats []StateStats
}

// SavedState describes a state of a snapshot.
type SavedState struct {
	Name   string
	Number int
	Timing int64
	// Counts has the number of entries in each of the store's key groups.
	Counts []int64
}

// Snapshot is the list of a store's tables after the flush that a barrier started. It must be closed.
type Snapshot struct {
	States []SavedState

	tree  *tree
	full  bool
	ready chan struct{}
	// The tree's lock guards these.
	runs   []*run
	names  []string // the file names under which Save stored the runs
	err    error
	closed bool
}

// BeginSnapshot starts a snapshot of the state as it is now. Call it only between keys. It copies nothing, so Save can
// return only after Work or FinishFlush has completed the flush. A full snapshot is a single table that shares no file
// with earlier checkpoints.
func (s *Store) BeginSnapshot(full bool) *Snapshot {
	s.BetweenKeys()
	for s.encoding != nil && s.encoding.snapshot != nil { // finish the flush of an aborted checkpoint
		s.encodeSome()
	}
	if s.encoding != nil {
		s.endEncoding()
	}
	snapshot := &Snapshot{tree: s.tree, full: full, ready: make(chan struct{})}
	for _, state := range s.states {
		snapshot.States = append(snapshot.States, SavedState{state.Name, state.number, state.Timing, slices.Clone(state.counts)})
	}
	s.beginFlush(snapshot, s.partials == 0 && (full || s.isMostlyDirty()))
	return snapshot
}

// isMostlyDirty reports whether at least half of the rows in each set are dirty. Writing the clean rows too then costs
// less than merging later.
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

// fillSnapshot gives a snapshot the current runs. For a full snapshot it first merges them into one, in the background.
func (t *tree) fillSnapshot(snapshot *Snapshot) {
	runs := runsOf(t.levels)
	isOwnTable := len(runs) == 1 && !runs[0].external && !runs[0].extentOnly
	if snapshot.full && isOwnTable {
		runs[0].Name = ""
	}
	if !snapshot.full || isOwnTable || len(runs) == 0 {
		snapshot.setRuns(runs, nil)
		return
	}
	t.cancelTasks()
	t.startMerge(0, func(merged *run, err error) {
		if merged == nil || err != nil {
			snapshot.setRuns(nil, err)
		} else {
			snapshot.setRuns([]*run{merged}, nil)
		}
	})
}

func (sn *Snapshot) setRuns(runs []*run, err error) {
	if !sn.closed {
		sn.runs = acquire([]*level{{runs: runs}})
		sn.err = err
	}
	close(sn.ready)
}

// Save waits for the snapshot's tables, and returns them from oldest to newest. It calls upload for each table that no
// completed checkpoint has yet. upload must create a file, pass it to write, and return the file's name. Any goroutine
// may call Save, but only once.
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
			if saved[i].Name, err = upload(func(out io.Writer) error { return r.export(t.newThrottledWriter(ctx, out)) }); err != nil {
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

// export copies the whole of a table that this store wrote, and verifies its checksum.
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
		return broken(r.annotate(table.DamageError("its checksum does not match")))
	}
	return nil
}

// HasOutgrownMemory reports whether the store has had to evict rows. Its tables then need the page cache.
func (sn *Snapshot) HasOutgrownMemory() bool { return sn.tree.hasEvicted.Load() }

// MarkCompleted records that the snapshot's checkpoint has completed, so that later snapshots can reuse its files. It
// may be called after Close.
func (sn *Snapshot) MarkCompleted() {
	sn.tree.mu.Lock()
	defer sn.tree.mu.Unlock()
	for i, name := range sn.names {
		if r := sn.runs[i]; r.Name == "" {
			r.Name = name
		}
	}
}

// Close releases the snapshot's tables.
func (sn *Snapshot) Close() {
	sn.tree.mu.Lock()
	defer sn.tree.mu.Unlock()
	sn.closed = true
	sn.tree.releaseAll(sn.runs)
}

var errStoredTwice = errors.New("the key is stored twice")
