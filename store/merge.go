package store

import (
	"context"
	"io"
	"slices"

	"github.com/weir-io/weir/store/table"
)

const (
	// Two tasks run at once, so that a merge of everything holds up no small one.
	mostTasks  = 2
	mostLevels = 24
	// scanBytes is how much of a table a scan reads at a time.
	scanBytes = 64 << 10
)

// task is background work on some consecutive levels.
type task struct {
	levels []*level
	cancel context.CancelFunc
}

// mergeFrom is the merge policy. It returns the first of the newest levels that should be merged
// into one, or their number. It leaves alone those before free.
//
// All are merged once the newer levels weigh three quarters of the oldest, or delete half of it. That keeps
// a store under three times its state even during the merge. Before that, six or more are merged
// once the oldest of them weighs no more than the rest, which keeps the levels few.
func mergeFrom(levels []table.Extent, free int) int {
	const fewest = 6
	from := len(levels)
	above := table.Extent{}
	for i := len(levels) - 1; i >= free; i-- {
		l := levels[i]
		mergesAll := i == 0 && above.Size > 0 && (4*above.Size >= 3*l.Size || 2*above.Deletions >= l.Entries)
		if mergesAll || len(levels)-i >= fewest && l.Size <= above.Size {
			from = i
		}
		above.Size += l.Size
		above.Deletions += l.Deletions
	}
	if from == len(levels) && len(levels)-free > mostLevels/2 { // sizes that shrink steadily
		return len(levels) - fewest
	}
	return from
}

// startTasks first copies what the store has borrowed from a checkpoint, and merges only its own files.
func (t *tree) startTasks() {
	if t.ctx.Err() != nil {
		return
	}
	if i := slices.IndexFunc(t.levels, (*level).isBorrowed); i >= 0 && t.levels[i].task == nil {
		t.startCopy(t.levels[i])
	}
	extents := make([]table.Extent, len(t.levels))
	free := 0
	for i, l := range t.levels {
		if l.task != nil || l.isBorrowed() {
			free = i + 1
		}
		for _, r := range l.runs {
			extents[i].Size += r.extent.Size
			extents[i].Entries += r.rows
			extents[i].Deletions += r.extent.Deletions
		}
	}
	if from := mergeFrom(extents, free); from < len(t.levels) && len(t.tasks) < mostTasks {
		t.startMerge(from, func(*run, error) {})
	}
}

func (l *level) isBorrowed() bool {
	return slices.ContainsFunc(l.runs, func(r *run) bool { return r.borrowed })
}

func (t *tree) cancelTasks() {
	for _, running := range t.tasks {
		running.cancel()
		for _, l := range running.levels {
			l.task = nil
		}
	}
	t.tasks = nil
}

// start runs work on the runs of some levels. It then calls finish under the lock, with the error of work or of a cancellation.
func (t *tree) start(levels []*level, work func(context.Context, []*run) error, finish func(error)) {
	ctx, cancel := context.WithCancel(t.ctx)
	started := &task{slices.Clone(levels), cancel}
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

// startMerge merges the levels from one on. Done is called under the lock, with the result, which is nil if it is empty.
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

// mergeRuns keeps deletions only if older runs are left for them to hide.
func (t *tree) mergeRuns(b *builder, runs []*run, keepDeletions bool) error {
	scan := newScan(runs, scanBytes)
	for group := t.owned.Start; group < t.owned.End; group++ {
		if err := scan.eachRow(group, keepDeletions, func(row *table.Entry) error { return b.add(group, row) }); err != nil {
			return err
		}
	}
	return nil
}

// startCopy makes a level independent of the checkpoint that it came from.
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
			l.runs, copies, l.task = copies, l.runs, nil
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
	copied.excerpt = true
	return copied, nil
}

func (r *run) copyTo(out io.Writer) error {
	return r.blame(r.table.Copy(out, r.file.NewReader(), rowSection(r.Groups.Start), rowSection(r.Groups.End)))
}
