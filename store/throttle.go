package store

import (
	"context"
	"io"
	"runtime"
	"time"
)

// throttledWriter is the writer through which background work writes. It fails once its context ends, and gives records
// priority for the CPU.
//
// Go's scheduler has no priorities, so while records are flowing the writer sleeps for longer than it has worked. That
// spreads a small checkpoint over more time, and delays a large one by about maxSleep for each file.
type throttledWriter struct {
	ctx  context.Context
	out  io.Writer
	tree *tree

	batches uint64 // tree.batches at the last write
	resumed time.Time
	slept   time.Duration
}

const maxSleep = 500 * time.Millisecond

func (t *tree) newThrottledWriter(ctx context.Context, out io.Writer) *throttledWriter {
	return &throttledWriter{ctx: ctx, out: out, tree: t, batches: t.batches.Load(), resumed: time.Now()}
}

func (y *throttledWriter) Write(content []byte) (int, error) {
	y.yield()
	if y.ctx.Err() != nil {
		return 0, context.Cause(y.ctx)
	}
	return y.out.Write(content)
}

func (y *throttledWriter) yield() {
	began := time.Now()
	runtime.Gosched()
	batches := y.tree.batches.Load()
	// Do not slow a store that evicts, since its records wait for its flushes.
	if batches != y.batches && y.slept < maxSleep && !y.tree.hasEvicted.Load() && !y.tree.holding.Load() {
		time.Sleep(5 * min(began.Sub(y.resumed), time.Millisecond))
		y.slept += time.Since(began)
	}
	y.batches = batches
	y.resumed = time.Now()
}
