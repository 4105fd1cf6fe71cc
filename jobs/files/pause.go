package files

import (
	"context"
	"errors"
	"time"

	"github.com/weir-io/weir/jobs"
)

// This file implements the reader's part in watermark alignment.

var _ jobs.Pauser = (*reader[string])(nil)

// Pause implements jobs.Pauser. A paused split is parked when it reaches the front of the queue.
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

// readFirst reads only the first record of a newly added file, so that the file has a watermark while it waits in the
// queue. A restored file already has one.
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

// takeReadyTurn reads from the first ready split, or parks it if it is paused.
func (r *reader[T]) takeReadyTurn(ctx context.Context, b *jobs.Batch[T, Position]) error {
	s := r.ready[0]
	if !s.paused {
		return r.takeTurn(ctx, &r.ready, b)
	}
	if s == r.decompressing && r.hasUnpausedCompressed() {
		if s.isCostlyToRestart() { // finish it instead, so that the next file can have the decompressor
			return r.takeTurn(ctx, &r.ready, b)
		}
		s.freeDecompressor()
		r.decompressNext()
	}
	r.parked[r.ready.pop()] = true
	return nil
}

// hasUnpausedCompressed reports whether a compressed file is waiting only for the decompressor.
func (r *reader[T]) hasUnpausedCompressed() bool {
	for len(r.compressed) > 0 && r.compressed[0].paused {
		r.parked[r.compressed.pop()] = true
	}
	return len(r.compressed) > 0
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
