package actors

import (
	"context"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

// This file is what a running attempt does while the workers that are to replace it follow its checkpoints.

// setHandover keeps the attempt's checkpoints small and quick, or ends that.
func (a *Attempt) setHandover(h *wire.Handover) {
	a.handingOver.Store(h.Active)
	for _, s := range a.subtasks {
		s.chain.HoldMerges(h.Active)
	}
	for _, s := range a.sources {
		s.reader.throttle.adjust(h)
	}
}

// longestThrottle bounds the pause after one batch, so that a throttled job still shows no gap in its output.
const longestThrottle = 50 * time.Millisecond

// throttle slows a source's reader, for a handover whose workers cannot keep up with the changes.
type throttle struct {
	mu sync.Mutex
	// records have been read since the last adjustment, which was at since.
	records int
	since   time.Time
	// perRecord is the least time that a record takes, or 0. due is when the next batch may be read.
	perRecord time.Duration
	due       time.Time
}

func (t *throttle) adjust(h *wire.Handover) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case !h.Active:
		t.perRecord = 0
	case h.HalveRate && t.records > 0:
		t.perRecord = 2 * time.Since(t.since) / time.Duration(t.records)
	}
	t.records = 0
	t.since = time.Now()
}

// count notes a batch that has been read.
func (t *throttle) count(records int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.records += records
	if t.perRecord > 0 {
		t.due = time.Now().Add(min(time.Duration(records)*t.perRecord, longestThrottle))
	}
}

// wait returns when the next batch may be read. Only the goroutine that calls count may call it.
func (t *throttle) wait(ctx context.Context) {
	if !t.due.IsZero() {
		sleep(ctx, time.Until(t.due))
		t.due = time.Time{}
	}
}
