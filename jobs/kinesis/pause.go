package kinesis

import (
	"context"
	"sync/atomic"

	"github.com/weir-io/weir/jobs"
)

var _ jobs.Pauser = (*reader[Record])(nil)

// Pause implements jobs.Pauser. It stops only the shard's fetcher. Replies that have arrived are still delivered, since
// they hold slots that the other shards need.
func (r *reader[T]) Pause(split string, paused bool) {
	for _, s := range r.shards {
		if s.id == split {
			s.gate.set(paused)
		}
	}
}

// gate is how a reader pauses a fetcher.
type gate struct {
	closed  atomic.Bool
	changed chan struct{}
}

func newGate() *gate { return &gate{changed: make(chan struct{}, 1)} }

func (g *gate) set(closed bool) {
	g.closed.Store(closed)
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// wait returns once the gate is open.
func (g *gate) wait(ctx context.Context) error {
	for g.closed.Load() {
		select {
		case <-g.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
