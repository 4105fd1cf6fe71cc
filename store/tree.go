package store

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// tree is a store's tables. Any goroutine may use it.
type tree struct {
	backing    Backing
	owned      keygroups.Range
	wake       func()
	ctx        context.Context
	cancel     context.CancelCauseFunc
	background sync.WaitGroup
	// changed tells the store to look at the levels and its flushes. Progress wakes it if it waits for a flush.
	changed  atomic.Bool
	progress chan struct{}
	// batches counts those of the store's records, and outgrown says that it has had to evict rows.
	batches  atomic.Uint64
	outgrown atomic.Bool

	mu     sync.Mutex
	merged sync.Cond
	levels []*level // oldest first
	tasks  []*task
}

// level is runs that have no key group in common. Only a restore makes one with several.
type level struct {
	runs []*run
	task *task // that is merging or copying it, or nil
}

// run is a table, and the key groups that count in it.
type run struct {
	Run
	table  *table.Table
	extent table.Extent // of those groups
	rows   int64        // its entries, less the wake-ups
	file   File
	users  atomic.Int32
	// borrowed says that file is a checkpoint's, and excerpt that it has only the extent.
	borrowed, excerpt bool
	damaged           func(error) error // of one that is borrowed
}

var (
	errClosed     = errors.New("the store is closed")
	errNotEncoded = errors.New("a row could not be encoded")
)

func newTree(config Config) *tree {
	t := &tree{backing: config.Backing, owned: config.Owned, wake: config.Wake, progress: make(chan struct{}, 1)}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	t.merged.L = &t.mu
	return t
}

func newRun(description Run, opened *table.Table, file File) *run {
	r := &run{Run: description, table: opened, file: file}
	r.extent = opened.Extent(rowSection(r.Groups.Start), rowSection(r.Groups.End))
	for group := r.Groups.Start; group < r.Groups.End; group++ {
		r.rows += opened.Extent(rowSection(group), rowSection(group)+1).Entries
	}
	r.users.Store(1)
	return r
}

// release closes a run's file once nobody uses it. That may wait for the backing, so it happens in the background.
func (t *tree) release(r *run) {
	if r.users.Add(-1) == 0 {
		t.background.Go(func() { t.fail(r.file.Close()) })
	}
}

func runsOf(levels []*level) (runs []*run) {
	for _, l := range levels {
		runs = append(runs, l.runs...)
	}
	return runs
}

// acquire returns the runs of some levels, oldest first. Each must be released.
func acquire(levels []*level) []*run {
	runs := runsOf(levels)
	for _, r := range runs {
		r.users.Add(1)
	}
	return runs
}

func (t *tree) releaseAll(runs []*run) {
	for _, r := range runs {
		t.release(r)
	}
}

// fail ends all background work with its first error.
func (t *tree) fail(err error) {
	if err != nil {
		t.cancel(broken(err))
		t.signal()
	}
}

func (t *tree) signal() {
	t.changed.Store(true)
	t.noteProgress()
}

func (t *tree) noteProgress() {
	select {
	case t.progress <- struct{}{}:
	default:
	}
	t.wake()
}

func (t *tree) awaitProgress() { <-t.progress }

// close follows cancel. It leaves the files of the last levels to the backing, which is about to be thrown away.
func (t *tree) close() {
	t.background.Wait()
	for _, r := range runsOf(t.levels) {
		if r.borrowed {
			_ = r.file.Close() // it was only read
		}
	}
}

// create returns a new file of the backing.
func (t *tree) create(ctx context.Context, fill func(io.Writer) error) (File, error) {
	draft := t.backing.Create()
	err := fill(t.newYielding(ctx, draft))
	file, finishErr := draft.Finish()
	if err = errors.Join(err, finishErr); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// build returns a run of all the store's groups, or nil if fill adds no row.
func (t *tree) build(ctx context.Context, fill func(*builder) error) (*run, error) {
	var b *builder
	var built *table.Table
	file, err := t.create(ctx, func(out io.Writer) (err error) {
		b = newBuilder(out)
		if err = fill(b); err == nil && b.group >= 0 {
			built, err = b.finish()
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case built == nil:
		return nil, file.Close()
	}
	return newRun(Run{Groups: t.owned, Info: built.Info, Stats: b.tallies}, built, file), nil
}

// write is the background half of a flush.
func (t *tree) write(f *flush, previous *flush) {
	defer t.signal()
	defer close(f.done)
	if previous != nil {
		<-previous.done
	}
	written, err := t.build(t.ctx, func(b *builder) (err error) {
		out := spiller{tree: t, builder: b}
		defer out.release()
		for c := range f.encoded {
			if err == nil {
				err = out.add(c)
				t.fail(err)
			}
			if f.queued.Add(-c.bytes())+c.bytes() > mostQueued {
				t.noteProgress()
			}
			c.release()
		}
		if err != nil {
			return err
		}
		return out.endGroup()
	})
	t.fail(err)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return
	}
	t.add(written, f.whole)
	if f.snapshot != nil {
		t.take(f.snapshot)
	}
	t.startTasks()
}

// add puts a run, which may be nil, on top of the others or in their place. It waits if merges have fallen far behind.
func (t *tree) add(r *run, replacesAll bool) {
	if replacesAll {
		t.cancelTasks()
		t.replace(0, len(t.levels), nil)
	}
	for len(t.levels) >= mostLevels && len(t.tasks) > 0 {
		t.merged.Wait()
	}
	t.replace(len(t.levels), len(t.levels), r)
}

// replace puts a run, which may be nil, in the place of some levels.
func (t *tree) replace(first, end int, with *run) {
	t.releaseAll(runsOf(t.levels[first:end]))
	t.levels = slices.Delete(t.levels, first, end)
	if with != nil {
		t.levels = slices.Insert(t.levels, first, &level{runs: []*run{with}})
	}
}
