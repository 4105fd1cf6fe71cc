package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir-io/weir/jobs"
)

// batchBytes is the amount of input at which a batch ends.
const batchBytes = 256 << 10

// reader has one file open at a time, and keeps no bytes between batches: each
// begins at its split's position.
type reader[T any] struct {
	settings
	input   input
	uid     string
	parser  parser[T]
	renames *ledger

	ended queue    // splits that had nothing left when they were added, unless following
	ready queue    // splits that may have something to read
	file  *os.File // that of ready[0], or nil
	watch watch
	lines lines
}

func (r *reader[T]) Add(ctx context.Context, given jobs.Split[Position]) error {
	s := &split{
		id:       given.ID,
		path:     r.input.path(given.ID),
		uid:      r.uid,
		position: given.Position,
		reported: given.Position,
	}
	if s.position.Offset < 0 {
		return refuse("the position of %s is negative; restore with %s to read it from the start", s.id, s.wayOut())
	}
	var err error
	var empty bool // of what is left
	if s.position.Offset > 0 {
		err = r.resume(ctx, s)
		empty = s.seen.size == s.position.Offset
	} else if st, statErr := statPath(s.path); statErr == nil {
		s.position.Identity, s.size, empty = st.identity(), st.size, st.regular && st.size == 0
	} else if given.Restored {
		err = statErr
	}
	gone := isGone(err)
	if gone {
		err = s.gone()
	}
	if err == nil && s.position.Identity != 0 {
		err = r.renames.check(ctx, s)
	}
	if err == nil && gone {
		err = r.renames.trace(ctx, r.input, s)
	}
	switch {
	case err != nil:
		return classify(err)
	case !r.follow && (gone || empty):
		s.position.Size = s.position.Offset
		r.ended.push(s)
	default:
		r.ready.push(s)
	}
	return nil
}

// resume checks that a restored split can go on from its position.
func (r *reader[T]) resume(ctx context.Context, s *split) error {
	file, err := open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.verify(ctx, file); err != nil || s.seen.size == s.position.Offset {
		return err
	}
	_, err = r.seek(s, file)
	return err
}

func (r *reader[T]) Read(ctx context.Context, b *jobs.Batch[T, Position]) error {
	// These go first, or they would hold the watermark while the others are read.
	if len(r.ended) > 0 {
		r.report(r.ended.pop(), true, b)
		return nil
	}
	r.watch.poll(&r.ready)
	for len(r.ready) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		s := r.ready[0]
		more, err := r.readSplit(ctx, s, b)
		if err != nil {
			return classify(err)
		}
		// A follower takes its files in turn, and opens each by name every time to
		// notice that it was replaced. Otherwise a file is read to its end.
		if r.follow || !more {
			r.closeFile()
			r.ready.pop()
		}
		if r.follow && more {
			r.ready.push(s)
		} else if r.follow {
			r.watch.add(s)
		}
		finished := !more && (!r.follow || s.isGone())
		if finished || s.position.Offset > 0 && s.position != s.reported {
			r.report(s, finished, b)
			return nil
		}
	}
	if r.follow {
		return nil
	}
	return io.EOF
}

// report makes b a batch of s.
func (r *reader[T]) report(s *split, finished bool, b *jobs.Batch[T, Position]) {
	if s.reported = s.position; s.position.Offset > 0 {
		r.renames.note(s)
	}
	b.Split, b.Position, b.Finished = s.id, s.position, finished
	b.Backlog = len(r.ready) > 1 || len(r.ready) == 1 && r.ready[0] != s
}

// readSplit fills b from s, and reports whether s may have more just now.
func (r *reader[T]) readSplit(ctx context.Context, s *split, b *jobs.Batch[T, Position]) (more bool, err error) {
	s.undecided = false
	if r.file == nil {
		if r.file, err = open(s.path); isGone(err) {
			if !r.follow && s.position.Offset == 0 {
				return false, fmt.Errorf("an input file went away before it was read: %w", err)
			}
			return false, s.gone()
		} else if err != nil {
			return false, err
		}
	}
	identity := s.position.Identity
	if err := s.verify(ctx, r.file); err != nil {
		return false, err
	}
	if s.position.Identity != identity {
		if err := r.renames.check(ctx, s); err != nil {
			return false, err
		}
	}
	s.position.Size = s.seen.size
	if s.position.Offset == s.seen.size {
		return false, nil
	}
	if ok, err := r.seek(s, r.file); !ok {
		return false, err
	}
	more, err = r.parse(ctx, s, b)
	if err != nil {
		return false, err
	}
	s.advance(r.lines.buffer[:r.lines.at], r.lines.line)
	s.position.Header = s.layout.laterHeader
	return more, nil
}

// seek puts r.lines at the split's next record, or reports that there is none yet.
func (r *reader[T]) seek(s *split, file *os.File) (ok bool, err error) {
	l := &r.lines
	if s.layout == nil || s.position.Offset == 0 {
		l.reset(file, s.seen.size, !r.follow, utf8Text, Position{})
		s.layout, err = r.parser.begin(s.path, l, s.position)
		var headless *noHeader
		s.undecided = errors.As(err, &headless) && r.follow && !headless.final && s.seen.age() < headerPatience
		if s.undecided {
			return false, nil
		}
		if s.layout == nil {
			return false, err
		}
	}
	l.reset(file, s.seen.size, !r.follow, s.layout.encoding, s.position)
	if s.position.Offset < s.layout.start {
		return true, l.skipTo(s.layout.start, s.layout.startLine)
	}
	if err = l.finishLine(s.layout.encoding.markLength()); errors.Is(err, errLineGrew) {
		err = refuse("%s:%d: the line was read when it was the last and had no line break, and it has grown since; "+
			"put a line break after byte %d, or restore with %s to read the file from the start",
			s.path, s.position.Line, s.position.Offset, s.wayOut())
	}
	return err == nil, err
}

// parse appends records until the batch is full or the file has no more.
func (r *reader[T]) parse(ctx context.Context, s *split, b *jobs.Batch[T, Position]) (more bool, err error) {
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
			return false, nil
		case errors.Is(err, errTooLong):
			err = refuse("%s:%d: %w", s.path, start.line+1, err)
		case errors.As(err, new(badRecord)):
			b.Rejected = append(b.Rejected, jobs.Rejected{
				Position: fmt.Sprintf("%s:%d", s.path, start.line+1), Bytes: bytes.Clone(l.buffer[start.at:l.at]), Cause: err.Error(),
				ID: fmt.Sprint(start.line + 1),
			})
			err = ctx.Err()
		}
		if err != nil && (start.at == first || ctx.Err() != nil) {
			return false, err
		} else if err != nil {
			l.cursor = start
			break // what came before goes first; the next batch meets the error again
		}
	}
	return true, nil
}

// Lag asks nothing of the file system, so it counts what a file has gained once Read has noticed that.
func (r *reader[T]) Lag() (behind int64, _ jobs.LagUnit) {
	for _, s := range r.ready {
		behind += max(s.size-s.position.Offset, 0)
	}
	return behind, jobs.LagBytes
}

func (r *reader[T]) closeFile() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}

func (r *reader[T]) Close() error {
	r.closeFile()
	return nil
}
