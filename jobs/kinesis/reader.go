package kinesis

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// lateArrival is how long after a job's start its input ends, if it does not follow. The
// service's clock is known only to the second, and stamps records only roughly.
const lateArrival = 2 * time.Second

// listingLag is how long a worker waits for its own listing to show a shard that it has been assigned.
const listingLag = 5 * time.Second

// decodePause is the time between retries after a decoder's transient error.
const decodePause = 200 * time.Millisecond

// reader delivers the replies of one subtask's shards in the order of their arrival. Its Read never blocks.
type reader[T any] struct {
	*fetcherGroup
	decode func(Record) (T, error)
	saved  atomic.Pointer[map[string]Position] // the positions in the last checkpoint; nil before the first

	begun   bool     // Read has been called
	shards  []*shard // the shards that have not had their last batch
	due     []*shard // the shards that need a batch even without records
	looked  time.Time
	current reply

	// While a decoder returns transient errors: when they began, and when to try again.
	failingSince, retryAt time.Time
}

var (
	_ jobs.CheckpointListener[Position] = (*reader[Record])(nil)
	_ jobs.ComparisonListener[Position] = (*reader[Record])(nil)
)

func newReader[T any](l *fetcherGroup, decode func(Record) (T, error)) *reader[T] {
	r := &reader[T]{fetcherGroup: l, decode: decode}
	r.saved.Store(new(map[string]Position))
	return r
}

func (r *reader[T]) Checkpointed(_ context.Context, positions map[string]Position) error {
	r.saved.Store(&positions)
	return nil
}

// Compared lets the shards begin whose parents a comparison has finished.
func (r *reader[T]) Compared(positions map[string]Position) {
	r.comparing.Store(true)
	r.saved.Store(&positions)
}

func (r *reader[T]) Add(_ context.Context, split jobs.Split[Position]) (err error) {
	v := r.latest.Load()
	s := &shard{id: split.ID, position: split.Position, sent: split.Position, askedAt: time.Now(), gate: newGate()}
	p := &s.position
	if !split.Restored {
		if v, err = r.find(s.id); err != nil {
			return err
		}
		*p = v.earliest()
		if len(v.parents(s.id)) > 0 {
			p.Owed = max(v.created, v.horizon())
		}
	}
	if p.Created != v.created {
		return r.recreatedError(nameOf(s.id), p.Created, v)
	}
	// Skip the check for a child shard that has not begun. It has lost nothing unless its parents have.
	if unread := !p.Ended || !v.has(s.id) && !p.Succeeded; unread && (p.Sequence != "" || len(v.parents(s.id)) == 0) {
		p.Ended = p.Ended || v.hasExpired(s.id, *p)
		if err := r.checkRetained(s.id, p, v); err != nil {
			return err
		}
	}
	p.Joining = !split.Restored && (r.begun || !r.first.has(s.id))
	s.appeared = v.now.Add(time.Second)
	if r.follow {
		p.Job = ""
		p.Until = 0
		p.Cut = false
	} else if p.Job != r.task.JobID {
		p.Job = r.task.JobID
		p.Until = r.first.now.Add(lateArrival)
		p.Cut = false
	}
	if p.Ended || p.Cut {
		s.phase = closing
	}
	s.wantsCheckpoint = *p != split.Position
	r.shards = append(r.shards, s)
	return nil
}

// find returns a view that has a new shard. Another worker may have listed the shard first, so it retries for a while.
func (r *reader[T]) find(id string) (v *view, err error) {
	if v = r.latest.Load(); v.has(id) {
		return v, nil
	}
	for deadline := time.Now().Add(listingLag); time.Now().Before(deadline); {
		if v, err = r.refresh(callPause); err != nil || v.has(id) {
			return v, err
		}
		if err := sleep(r.ctx, callPause); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s was listed, and now is not", nameOf(id))
}

func (r *reader[T]) Read(_ context.Context, b *jobs.Batch[T, Position]) error {
	r.begun = true
	s := r.nextDue()
	if s == nil {
		s = r.readReplies(b)
	}
	switch {
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case s == nil && len(r.shards) == 0:
		return io.EOF
	case s == nil:
		return nil
	}
	b.Split = s.id
	b.Position = s.position
	b.Checkpoint = s.wantsCheckpoint
	b.Finished = s.phase >= finished
	b.Forget = s.phase == forgotten
	b.Backlog = len(r.replies) > 0 || r.current.shard != nil && r.current.shard != s
	b.More = s.hasMore()
	s.saidMore = b.More && r.task.Aligned
	s.sent = s.position
	s.sentPhase = s.phase
	s.sentAt = time.Now()
	if s.wantsCheckpoint {
		s.wantsCheckpoint = false
		s.askedAt = time.Now()
	}
	return nil
}

// Lag returns the highest lag that the service has reported for any shard.
func (r *reader[T]) Lag() (behind int64, _ jobs.LagUnit) {
	for _, s := range r.shards {
		behind = max(behind, s.behind.Milliseconds())
	}
	return behind, jobs.LagMilliseconds
}

// nextDue returns a shard that needs a batch with no records, if there is one.
func (r *reader[T]) nextDue() *shard {
	// Limit how often this runs, or with many shards the empty batches would crowd out records.
	if len(r.due) == 0 && time.Since(r.looked) > heartbeatEvery/10 {
		saved := *r.saved.Load()
		r.shards = slices.DeleteFunc(r.shards, func(s *shard) bool {
			r.advance(s, saved)
			if s.needsBatch() {
				r.due = append(r.due, s)
			}
			return s.phase == forgotten || s.phase == finished && !r.follow
		})
		r.looked = time.Now()
	}
	if len(r.due) == 0 {
		return nil
	}
	s := r.due[0]
	r.due = r.due[1:]
	r.looked = time.Now()
	return s
}

// readReplies fills b from the first reply that has records, and returns its shard.
func (r *reader[T]) readReplies(b *jobs.Batch[T, Position]) *shard {
	for (r.current.shard != nil || len(r.replies) > 0) && time.Now().After(r.retryAt) {
		if r.current.shard == nil {
			r.current = <-r.replies
		}
		s := r.current.shard
		n := 0
		for _, record := range r.current.records[:min(b.Limit, len(r.current.records))] {
			if err := r.decodeInto(b, s.id, record); err != nil {
				r.retryOrFail(err)
				break
			}
			s.position.advance(record)
			r.failingSince = time.Time{}
			n++
			if len(b.Rejected) > 0 && r.comparing.Load() {
				break // its id does not tell its place among the records, so it must be the last
			}
		}
		r.current.records = r.current.records[n:]
		s.caughtUp = false
		if len(r.current.records) == 0 {
			s.finishReply(r.current)
			r.current = reply{}
			r.slots.Release(1)
		}
		if n > 0 {
			return s
		}
	}
	return nil
}

// retryOrFail deals with a record that was neither decoded nor rejected.
func (r *reader[T]) retryOrFail(err error) {
	if r.failingSince.IsZero() {
		r.failingSince = time.Now()
	}
	r.retryAt = time.Now().Add(decodePause)
	if !jobs.IsTransient(err) || time.Since(r.failingSince) > format.DecodeRetryTime {
		r.fail(err)
	}
}

// decodeInto adds a record to a batch, as decoded or as rejected. After an error it has done neither.
func (r *reader[T]) decodeInto(b *jobs.Batch[T, Position], split string, record Record) error {
	value, err := r.decode(record)
	if err == nil {
		b.Records = append(b.Records, value)
		b.Offsets = append(b.Offsets, record.offset())
		return nil
	}
	rejected := jobs.Rejected{ID: record.id(), Position: split + ": record " + record.id(), Bytes: record.Data}
	return format.Reject(b, r.task, split, rejected, err)
}
