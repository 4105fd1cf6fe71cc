package files

import (
	"context"
	"errors"
	"time"

	"github.com/weir-io/weir/jobs"
)

// This file is how a reader keeps its files aligned in event time.

var _ jobs.Pauser = (*reader[string])(nil)

// Pause implements jobs.Pauser. A paused split is parked when its turn comes.
func (r *reader[T]) Pause(id string, paused bool) {
	s := r.splits[id]
	if s == nil {
		return
	}
	s.paused = paused
	if !paused {
		r.unpark(s)
	}
}

func (r *reader[T]) unpark(s *split) {
	if r.parked[s] {
		delete(r.parked, s)
		s.queued = false
		r.enqueue(s)
	}
}

// readFirst makes b the first record of a file that waits for its turn, so that the file has a watermark.
// A restored file has one already. Whatever else there is to learn is left for the turn.
func (r *reader[T]) readFirst(ctx context.Context, s *split, b *jobs.Batch[T, Position]) error {
	if s.position.Offset == 0 {
		limit := b.Limit
		b.Limit = 1
		_, err := r.readSplit(ctx, s, b)
		b.Limit = limit
		if err != nil && (!r.follow || !errors.Is(err, errMoved)) {
			return err
		}
		s.freeDecompressor()
	}
	r.report(s, b, true)
	return nil
}

// takeReadyTurn gives the first ready split its turn, or parks it.
func (r *reader[T]) takeReadyTurn(ctx context.Context, b *jobs.Batch[T, Position]) error {
	s := r.ready[0]
	if !s.paused {
		return r.takeTurn(ctx, &r.ready, b)
	}
	if s == r.unpacking && r.hasUnpausedPacked() {
		if s.isCostlyToRestart() { // so it is read to its end, to make way
			return r.takeTurn(ctx, &r.ready, b)
		}
		s.freeDecompressor()
		r.unpackNext()
	}
	r.parked[r.ready.pop()] = true
	return nil
}

// hasUnpausedPacked reports whether a compressed file waits only for the decompressor.
func (r *reader[T]) hasUnpausedPacked() bool {
	for len(r.packed) > 0 && r.packed[0].paused {
		r.parked[r.packed.pop()] = true
	}
	return len(r.packed) > 0
}

func (s *split) isCostlyToRestart() bool {
	return s.content != nil && s.content.decompressor != nil && s.position.Offset > batchBytes
}

func (s *split) freeDecompressor() {
	if s.content != nil {
		s.content.rewind()
	}
	s.notBefore = time.Time{}
}
