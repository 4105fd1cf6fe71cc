package store

import (
	"context"
	"io"
	"runtime"
	"time"
)

// yielding is the writer of background work. It stops with its context, and lets records go first.
//
// Go's scheduler has no priorities. So while records are flowing, it sleeps for longer than
// it has worked. That spreads a small checkpoint over more time, and delays a large one by mostSleep for each file.
type yielding struct {
	ctx  context.Context
	out  io.Writer
	tree *tree

	batches uint64 // the tree's, when it last looked
	resumed time.Time
	slept   time.Duration
}

const mostSleep = 500 * time.Millisecond

func (t *tree) newYielding(ctx context.Context, out io.Writer) *yielding {
	return &yielding{ctx: ctx, out: out, tree: t, batches: t.batches.Load(), resumed: time.Now()}
}

func (y *yielding) Write(content []byte) (int, error) {
	y.yield()
	if y.ctx.Err() != nil {
		return 0, context.Cause(y.ctx)
	}
	return y.out.Write(content)
}

func (y *yielding) yield() {
	began := time.Now()
	runtime.Gosched()
	batches := y.tree.batches.Load()
	// A store that has outgrown its memory cannot go on without its flushes.
	if batches != y.batches && y.slept < mostSleep && !y.tree.outgrown.Load() {
		time.Sleep(5 * min(began.Sub(y.resumed), time.Millisecond))
		y.slept += time.Since(began)
	}
	y.batches = batches
	y.resumed = time.Now()
}
