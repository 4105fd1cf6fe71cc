package store

import (
	"context"
	"io"
	"slices"

	"github.com/weir-io/weir/store/table"
)

const (
	// Two tasks may run at once, so that a merge of all levels does not hold up the small merges.
	maxTasks  = 2
	maxLevels = 24
	// scanBytes is how much of a table a scan reads at a time.
	scanBytes = 64 << 10
)

// task is a background merge or copy of consecutive levels.
type task struct {
	levels []*level
	cancel context.CancelFunc
	// optional says that it is a merge that no snapshot waits for.
	optional bool
}

// mergeFrom is the merge policy. Given the levels from oldest to newest, it returns the index from which they should be
// merged into one, or len(levels) if no merge is due. Levels before the index free are busy, and are never chosen.
//
// All levels are merged when the newer ones together reach three quarters of the size of the oldest, or delete half of
// its entries. That keeps the tables under three times the size of the state, even during the merge. Otherwise, six or
// more levels are merged when the oldest of them is no larger than the rest together. That keeps the levels few.
func mergeFrom(levels []table.Extent, free int) int {
	const minLevels = 6
	from := len(levels)
	above := table.Extent{}
	for i := len(levels) - 1; i >= free; i-- {
		l := levels[i]
		mergesAll := i == 0 && above.Size > 0 && (4*above.Size >= 3*l.Size || 2*above.Deletions >= l.Entries)
		if mergesAll || len(levels)-i >= minLevels && l.Size <= above.Size {
			from = i
		}
		above.Size += l.Size
		above.Deletions += l.Deletions
	}
	if from == len(levels) && len(levels)-free > maxLevels/2 { // each level is much smaller than the one before, so no rule matched
		return len(levels) - minLevels
	}
	return from
}

// startTasks starts the background work that is due. It copies external runs one level at a time, and merges only
// levels whose files the store owns. The caller holds the lock.
func (t *tree) startTasks() {
	if t.ctx.Err() != nil {
		return
	}
	if i := slices.IndexFunc(t.levels, (*level).isExternal); i >= 0 && t.levels[i].task == nil {
		t.startCopy(t.levels[i])
	}
	extents := make([]table.Extent, len(t.levels))
	free := 0
	for i, l := range t.levels {
		if l.task != nil || l.held || l.isExternal() {
			free = i + 1
		}
		for _, r := range l.runs {
			extents[i].Size += r.extent.Size
			extents[i].Entries += r.rows
			extents[i].Deletions += r.extent.Deletions
		}
	}
	if from := mergeFrom(extents, free); from < len(t.levels) && len(t.tasks) < maxTasks {
		t.startMerge(from, func(*run, error) {})
		t.levels[from].task.optional = true
	}
}

func (l *level) isExternal() bool {
	return slices.ContainsFunc(l.runs, func(r *run) bool { return r.external })
}

func (t *tree) cancelTasks() { t.cancelTasksIf(func(*task) bool { return true }) }

func (t *tree) cancelTasksIf(chosen func(*task) bool) {
	t.tasks = slices.DeleteFunc(t.tasks, func(running *task) bool {
		if !chosen(running) {
			return false
		}
		running.cancel()
		for _, l := range running.levels {
			l.task = nil
		}
		return true
	})
}

// HoldMerges keeps the tables that the store has now from being merged, or lets all be merged again. While they are
// held, a checkpoint writes only what has changed. Any goroutine may call it.
func (s *Store) HoldMerges(hold bool) {
	t := s.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holding.Store(hold)
	for _, l := range t.levels {
		l.held = hold
	}
	if hold {
		t.cancelTasksIf(func(running *task) bool { return running.optional })
	}
	t.startTasks()
}

// start runs work in the background on the runs of the given levels. It then calls finish with the lock held, and
// passes it the error of work, or the cause if the task was cancelled.
func (t *tree) start(levels []*level, work func(context.Context, []*run) error, finish func(error)) {
	ctx, cancel := context.WithCancel(t.ctx)
	started := &task{levels: slices.Clone(levels), cancel: cancel}
	runs := acquire(levels)
	for _, l := range levels {
		l.task = started
	}
	t.tasks = append(t.tasks, started)
	t.background.Go(func() {
		defer t.signal()
		defer cancel()
		err := work(ctx, runs)
		t.releaseAll(runs)
		t.mu.Lock()
		defer t.mu.Unlock()
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else {
			t.fail(err)
		}
		finish(err)
		t.tasks = slices.DeleteFunc(t.tasks, func(other *task) bool { return other == started })
		t.startTasks()
		t.merged.Broadcast()
	})
}

// startMerge merges the levels from index from to the newest. It calls done with the lock held. The run that done
// receives is nil if no rows were left.
func (t *tree) startMerge(from int, done func(*run, error)) {
	first := t.levels[from]
	count := len(t.levels) - from
	var merged *run
	t.start(t.levels[from:], func(ctx context.Context, runs []*run) (err error) {
		merged, err = t.build(ctx, func(b *builder) error { return t.mergeRuns(b, runs, from > 0) })
		return err
	}, func(err error) {
		if err == nil {
			at := slices.Index(t.levels, first)
			t.replace(at, at+count, merged)
		} else if merged != nil {
			t.release(merged)
		}
		done(merged, err)
	})
}

// mergeRuns writes the newest version of each row. Tombstones are needed only if older runs remain below the result.
func (t *tree) mergeRuns(b *builder, runs []*run, keepDeletions bool) error {
	scan := newScan(runs, scanBytes)
	for group := t.owned.Start; group < t.owned.End; group++ {
		if err := scan.eachRow(group, keepDeletions, func(row *table.Entry) error { return b.add(group, row) }); err != nil {
			return err
		}
	}
	return nil
}

// startCopy copies a level's external runs to the backing, so that the store no longer needs that checkpoint's files.
func (t *tree) startCopy(l *level) {
	var copies []*run
	t.start([]*level{l}, func(ctx context.Context, runs []*run) error {
		for _, r := range runs {
			copied, err := t.copyRun(ctx, r)
			if err != nil {
				return err
			}
			copies = append(copies, copied)
		}
		return nil
	}, func(err error) {
		if err == nil {
			l.runs, copies = copies, l.runs // so that the originals are released below
			l.task = nil
		}
		t.releaseAll(copies)
	})
}

// copyRun checks the bytes of a run's groups, and copies them to the backing.
func (t *tree) copyRun(ctx context.Context, r *run) (*run, error) {
	file, err := t.create(ctx, r.copyTo)
	if err != nil {
		return nil, err
	}
	copied := newRun(r.Run, r.table, rangeFile{file, r.extent.Offset})
	copied.extentOnly = true
	return copied, nil
}

func (r *run) copyTo(out io.Writer) error {
	return r.annotate(r.table.Copy(out, r.file.NewReader(), rowSection(r.Groups.Start), rowSection(r.Groups.End)))
}
