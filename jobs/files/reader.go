package files

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
)

const (
	// maxHeld is how many followed files a reader keeps open, so that it can finish one that is removed.
	maxHeld = 128
	// retryPause is how often a reader retries the splits that are waiting for something of which the tracker will not
	// tell it.
	retryPause = 250 * time.Millisecond
)

// reader reads a subtask's splits. When following, it reads one batch from each in turn. Otherwise it reads a file
// until that ends or is paused.
type reader[T any] struct {
	settings
	location string
	input    input // set only when a split has no tracker
	uid      string
	aligned  bool
	parser   parser[T]
	lines    lines

	splits map[string]*split
	// added holds the new splits, which go first. Otherwise an empty one would hold back the watermark while the others
	// are read.
	added queue[*split]
	ready queue[*split]
	// A decompressor uses much memory, so only one compressed file is in ready at a time. The others wait in
	// compressed.
	decompressing *split
	compressed    queue[*split]
	waiting       map[*split]bool
	parked        map[*split]bool // paused, and in no queue
	retryAt       time.Time
	held          queue[*split] // the splits whose files are open
}

// Locate implements jobs.Locator.
func (r *reader[T]) Locate(id string, encoded []byte) error {
	a, err := decodeAddress(encoded)
	if s := r.splits[id]; s != nil {
		s.address = a
		r.enqueue(s)
	} else {
		r.splits[id] = &split{id: id, address: a, tracked: true}
	}
	return err
}

func (r *reader[T]) Add(ctx context.Context, given jobs.Split[Position]) error {
	s := r.splits[given.ID]
	if s == nil {
		s = &split{id: given.ID}
		r.splits[s.id] = s
	}
	s.uid = r.uid
	s.follows = r.follow
	s.saidMore = r.aligned
	s.position = given.Position
	s.reported = given.Position
	if s.position.Offset < 0 {
		return refuse("the position of %s is negative; restore with %s to read it from the start", s.id, s.dropFlag())
	}
	if !s.tracked {
		if err := r.locateByName(ctx, s); err != nil {
			return err
		}
	}
	s.restore()
	r.added.push(s)
	if !s.hasUnread() {
		return nil
	}
	r.enqueue(s)
	return r.inspect(ctx, s)
}

func (r *reader[T]) enqueue(s *split) {
	if s.queued {
		return
	}
	s.queued = true
	switch {
	case !r.follow && !r.aligned, !isCompressed(s.path), r.decompressing == s:
		r.ready.push(s)
	case r.decompressing == nil:
		r.decompressing = s
		r.ready.push(s)
	default:
		r.compressed.push(s)
		r.unpark(r.decompressing) // so that it can give up the decompressor
	}
}

func (r *reader[T]) Read(ctx context.Context, b *jobs.Batch[T, Position]) error {
	if err := r.retry(ctx); err != nil {
		return err
	}
	for b.Split == "" && len(r.added)+len(r.ready) > 0 {
		err := ctx.Err()
		switch {
		case err != nil:
		case len(r.added) == 0:
			err = r.takeReadyTurn(ctx, b)
		case !r.added[0].queued:
			err = r.takeTurn(ctx, &r.added, b)
		case r.aligned:
			err = r.readFirst(ctx, r.added.pop(), b)
		default:
			r.announce(r.added.pop(), b)
		}
		if err != nil {
			return err
		}
	}
	if b.Split == "" && !r.follow && len(r.parked) == 0 {
		return io.EOF
	}
	return nil
}

// announce reports the position of a file that is still queued. Snapshots then list the file, so a restore notices if
// it has gone.
func (r *reader[T]) announce(s *split, b *jobs.Batch[T, Position]) {
	if r.ready[0] != s && s.position != s.reported {
		r.report(s, b, true)
	}
}

func (r *reader[T]) retry(ctx context.Context) error {
	if len(r.waiting) == 0 || r.clock().Before(r.retryAt) {
		return nil
	}
	r.retryAt = r.clock().Add(retryPause)
	for s := range r.waiting {
		if !s.tracked {
			if err := r.locateByName(ctx, s); err != nil {
				return err
			}
		}
		r.enqueue(s)
	}
	clear(r.waiting)
	return nil
}

// takeTurn reads from the first split of a queue. It fills b if there are records, or if the split's position or status
// has changed.
func (r *reader[T]) takeTurn(ctx context.Context, from *queue[*split], b *jobs.Batch[T, Position]) error {
	s := (*from)[0]
	result, err := r.readSplit(ctx, s, b)
	if errors.Is(err, errMoved) && r.follow {
		result = later
		err = nil
	}
	if err != nil {
		return err
	}
	switch {
	case result != more:
		r.retire(from.pop(), result)
	case r.follow || !s.queued:
		s.queued = true
		r.ready.push(from.pop())
	}
	wasFinished := s.finished
	s.finished = result == forgotten || result != more && (!r.follow || s.Idle || s.Ignored || s.isFullyDecompressed())
	mustRetractMore := r.aligned && s.saidMore && result != more
	if s.finished && !wasFinished || s.position != s.reported || result == forgotten || mustRetractMore {
		r.report(s, b, result == more)
		b.Finished = s.finished
		b.Forget = result == forgotten
	}
	return nil
}

// retire handles a split that has been taken off its queue because it has nothing to read now.
func (r *reader[T]) retire(s *split, result outcome) {
	s.queued = false
	if r.decompressing == s {
		r.decompressNext()
	}
	switch {
	case result == forgotten || !r.follow:
		r.closeFile(s)
		delete(r.splits, s.id)
		delete(r.waiting, s)
	case result == later || !s.tracked:
		r.waiting[s] = true
	}
	if s.content != nil {
		s.content.rewind()
	}
}

// decompressNext gives the decompressor to the next compressed file, if one is waiting.
func (r *reader[T]) decompressNext() {
	r.decompressing = nil
	if len(r.compressed) > 0 {
		r.decompressing = r.compressed.pop()
		r.ready.push(r.decompressing)
	}
}

// report sets the split and the position of b to those of s.
func (r *reader[T]) report(s *split, b *jobs.Batch[T, Position], hasMore bool) {
	s.reported = s.position
	s.saidMore = hasMore
	b.Split = s.id
	b.Position = s.position
	b.More = hasMore
	b.Backlog = len(r.added)+len(r.compressed) > 0 || len(r.ready) > 1 || len(r.ready) == 1 && r.ready[0] != s
}

// openFile opens a split's file if necessary. If the file is missing and was not already open, s.content stays nil.
func (r *reader[T]) openFile(s *split) (err error) {
	if s.content != nil && (s.opened != s.Identity || s.Presence == present && s.content.compressed() != isCompressed(s.path)) {
		r.closeFile(s)
	}
	if s.content != nil || s.Presence != present {
		return nil
	}
	if s.content, err = openIdentity(s.path, s.Identity); err != nil {
		return err
	}
	s.opened = s.Identity
	r.held.push(s)
	if len(r.held) > maxHeld {
		oldest := r.held[0]
		if oldest == r.decompressing {
			oldest = r.held[1]
		}
		r.closeFile(oldest)
	}
	return nil
}

func (r *reader[T]) closeFile(s *split) {
	if s.content != nil {
		s.content.close()
		s.content = nil
		r.held = slices.DeleteFunc(r.held, func(other *split) bool { return other == s })
	}
}

// Lag returns the unread bytes, without asking the file system. A compressed file counts with its whole size until it
// has been read.
func (r *reader[T]) Lag() (behind int64, _ jobs.LagUnit) {
	for _, s := range slices.AppendSeq(slices.Concat(r.ready, r.compressed), maps.Keys(r.parked)) {
		switch {
		case !s.hasUnread():
		case isCompressed(s.path):
			behind += s.Size
		default:
			behind += s.Size - s.position.Offset
		}
	}
	return behind, jobs.LagBytes
}

func (r *reader[T]) Close() error {
	for len(r.held) > 0 {
		r.closeFile(r.held[0])
	}
	return nil
}
