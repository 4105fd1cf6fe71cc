package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

// This file reads one batch of one split. Nothing is buffered between batches, except in a decompressor.

const (
	// batchBytes is the amount of input at which a batch ends.
	batchBytes = 256 << 10
	// incompleteTimeout is how long a followed file may stay unchanged with incomplete compressed data before that is
	// an error.
	incompleteTimeout = 10 * time.Minute
)

// outcome says what to expect of a split after a batch has been read from it.
type outcome int

const (
	more outcome = iota
	// exhausted means that it has nothing more until its address changes.
	exhausted
	// later means that it must be retried, even if its address does not change.
	later
	forgotten
)

// inspect checks a split that has just been added. It returns an error only if reading cannot continue from a restored
// position. Any other fault is reported when the split is read.
func (r *reader[T]) inspect(ctx context.Context, s *split) error {
	restored := s.position.Offset > 0
	if restored && s.tracked && isCompressed(s.path) {
		return nil
	}
	ok := false
	err := r.openFile(s)
	if err == nil {
		_, ok, err = s.verify(ctx)
	}
	if ok {
		ok, err = r.seek(s, s.content.sizeOr(s.Size), !r.follow)
	}
	if ok && !restored {
		s.updatePosition(s.content.sizeOr(s.Size))
	}
	if s.content != nil {
		err = cmp.Or(s.checkCurrent(ctx), err)
		s.content.rewind()
	}
	if !r.follow {
		r.closeFile(s)
	}
	s.layout = nil
	if restored && fault.IsPermanent(err) {
		return err
	}
	return nil
}

// readSplit fills b from s.
func (r *reader[T]) readSplit(ctx context.Context, s *split, b *jobs.Batch[T, Position]) (outcome, error) {
	if s.Ignored {
		s.updatePosition(s.position.Size)
		if s.Presence == gone {
			return forgotten, nil
		}
		return exhausted, nil
	}
	if err := r.openFile(s); err != nil {
		return later, err
	}
	if s.content == nil {
		return s.withoutFile()
	}
	st, err := statFile(s.content.file)
	if err != nil {
		return later, err
	}
	size := st.size
	if s.Presence == present && r.follow {
		size = s.Size
	}
	if s.Presence == present || size != s.lastSize {
		s.lastSize = size
		s.grewAt = r.clock()
	}
	last := s.Presence == gone && r.clock().Sub(s.grewAt) >= quietPeriod

	before := s.position
	var result outcome
	if s.content.compressed() {
		result, err = r.readCompressed(ctx, s, st, b)
	} else {
		result, err = r.readContent(ctx, s, size, !r.follow || s.Closed || last, b)
	}
	// Only now is it known that the file was not truncated while it was read.
	if stale := s.checkCurrent(ctx); stale != nil || errors.Is(err, errShortened) {
		s.position = before
		s.layout = nil
		b.Records = b.Records[:0]
		b.Offsets = b.Offsets[:0]
		b.Rejected = nil
		if s.Presence != present {
			r.closeFile(s)
		}
		return later, cmp.Or(stale, moved(s.path))
	}
	switch {
	case err != nil || result == more || s.Presence == present:
		return result, err
	case !last:
		return later, nil
	case s.position.Offset < s.position.Size:
		slog.Warn("a file was removed before it was complete", "file", s.path, "lines read", s.position.Line)
	}
	return forgotten, nil
}

// withoutFile returns the outcome for a split whose file is missing and is not open.
func (s *split) withoutFile() (outcome, error) {
	switch {
	case s.Presence != gone:
		return exhausted, nil
	case s.position.Offset < s.position.Size:
		return exhausted, unreadError(s.uid, s.id, s.name, s.position)
	}
	return forgotten, nil
}

// readCompressed reads from a compressed file. If the file has grown, it is decompressed again from the start.
func (r *reader[T]) readCompressed(ctx context.Context, s *split, st status, b *jobs.Batch[T, Position]) (outcome, error) {
	starting := s.content.decompressor == nil
	switch {
	case s.verified == s.opened && s.decompressedAt == st.size:
		return r.awaitMoreData(s, st)
	case starting && r.follow && s.Presence == present && (st.stamp() != s.Stamp || r.clock().Before(s.notBefore)):
		return later, nil
	}
	began := time.Now()
	result, err := r.readContent(ctx, s, unknownSize, true, b)
	if starting {
		s.notBefore = r.clock().Add(10 * time.Since(began))
	}
	switch {
	case errors.Is(err, errIncomplete) && r.follow:
		s.updatePosition(unknownSize)
		s.decompressedAt = st.size
		return later, nil
	case errors.Is(err, errCorrupt) && r.follow && s.Presence == present && !s.Quiescent:
		return later, nil // its writer may be writing it out of order, or rewriting it
	case errors.Is(err, errIncomplete), errors.Is(err, errCorrupt):
		return later, jobs.Permanent(s.damaged(err))
	case err == nil && result == exhausted:
		s.decompressedAt = st.size
	}
	return result, err
}

// awaitMoreData returns the outcome for a compressed file of which all that exists has been read.
func (r *reader[T]) awaitMoreData(s *split, st status) (outcome, error) {
	if s.position.Offset >= s.position.Size {
		s.updatePosition(s.position.Size)
		return exhausted, nil
	}
	s.updatePosition(unknownSize)
	if s.Presence == present && r.clock().Sub(time.Unix(0, st.changed)) >= incompleteTimeout {
		return later, s.damaged(errIncomplete)
	}
	return later, nil
}

func (s *split) damaged(cause error) error {
	return fmt.Errorf("%s: after line %d, %w; put a whole copy in its place, or move it out of the input and restore with %s if that is asked for",
		s.path, s.position.Line, cause, s.dropFlag())
}

// readContent reads records from the first size bytes of a file. final says that a last line without a line break is
// complete.
func (r *reader[T]) readContent(ctx context.Context, s *split, size int64, final bool, b *jobs.Batch[T, Position]) (outcome, error) {
	s.content.keep = max(s.position.Offset-longestBreak, 0)
	fewer, ok, err := s.verify(ctx)
	if !ok {
		if err == nil { // the file is a copy that lacks the last lines that were read
			s.updatePosition(fewer)
		}
		return exhausted, err
	}
	if s.position.Offset >= size {
		s.updatePosition(size)
		return exhausted, nil
	}
	if ok, err := r.seek(s, size, final); !ok {
		if err == nil && size == unknownSize {
			s.updatePosition(s.position.Offset)
		}
		return exhausted, err
	}
	result, err := r.parse(ctx, s, b)
	if err != nil {
		return later, err
	}
	s.advance(r.lines.buffer[:r.lines.at], r.lines.line)
	if result == exhausted && size == unknownSize {
		size = s.position.Offset
	}
	s.updatePosition(size)
	if result == exhausted && s.position.Offset < size && s.Quiescent && !s.warned {
		s.warned = true
		slog.Warn("the last line of a followed file is unfinished; it is read once it has a line break, or the file is renamed or removed",
			"file", s.path, "line", s.position.Line+1)
	}
	return result, nil
}

// seek positions r.lines at the split's next record. It reports false if there is none yet.
func (r *reader[T]) seek(s *split, size int64, final bool) (ok bool, err error) {
	l := &r.lines
	text := text{from: s.content, size: size, final: final, objects: s.Quiescent && r.decodes}
	if s.layout == nil || s.position.Offset == 0 {
		l.reset(text, plainUTF8, Position{})
		s.layout, err = r.parser.begin(s.path, l, s.position)
		headless, isHeadless := errors.AsType[*noHeader](err)
		if isHeadless && r.follow && !headless.final && !s.Quiescent && size != unknownSize {
			return false, nil
		}
		if s.layout == nil {
			return false, err
		}
	}
	s.layout.path = s.path
	l.reset(text, s.layout.encoding, s.position)
	if s.position.Offset < s.layout.start {
		return true, l.skipTo(s.layout.start, s.layout.startLine)
	}
	if err = l.finishLine(); errors.Is(err, errLineGrew) {
		err = refuse("%s:%d: the line was read when it was the last and had no line break, and it has grown since; "+
			"put a line break after byte %d, or restore with %s to read the file from the start",
			s.path, s.position.Line, s.position.Offset, s.dropFlag())
	}
	return err == nil, err
}

// parse appends records until the batch is full or the file has no more.
func (r *reader[T]) parse(ctx context.Context, s *split, b *jobs.Batch[T, Position]) (outcome, error) {
	l := &r.lines
	first := l.at
	var zero T
	for len(b.Records)+len(b.Rejected) < b.Limit && (l.at < batchBytes || l.at == first) {
		start := l.cursor
		b.Records = append(b.Records, zero)
		found, err := r.parser.next(s.layout, l, &b.Records[len(b.Records)-1])
		if found {
			b.Offsets = append(b.Offsets, start.line+1)
			continue
		}
		b.Records = b.Records[:len(b.Records)-1]
		switch {
		case err == nil:
			continue
		case errors.Is(err, errNoLine):
			l.cursor = start
			return exhausted, nil
		case errors.Is(err, errTooLong):
			err = refuse("%s:%d: %w", s.path, start.line+1, err)
		case errors.As(err, new(badRecord)):
			b.Rejected = append(b.Rejected, jobs.Rejected{
				Position: fmt.Sprintf("%s:%d", s.path, start.line+1), Bytes: bytes.Clone(l.buffer[start.at:l.at]), Cause: err.Error(),
				ID: fmt.Sprint(start.line + 1),
			})
			err = ctx.Err()
		case jobs.IsTransient(err):
			err = fmt.Errorf("%s:%d: %w", s.path, start.line+1, err)
		}
		if err != nil && (start.at == first || ctx.Err() != nil) {
			return later, err
		} else if err != nil {
			l.cursor = start
			break // deliver the earlier records first; the next batch hits the error again
		}
	}
	return more, nil
}
