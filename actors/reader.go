package actors

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	readAhead = 2 // batches that a reader may have at its subtask
	lagPeriod = time.Second
)

// readResult is the mailbox message from a source's reader: a batch, an error, or neither when its input has ended.
// An error waits its turn behind the batches, so that a record beyond a stop cannot fail the job.
type readResult struct {
	batch      operator.Batch
	usedCredit bool
	err        error
}

// sourceReader runs the reader of one source subtask, on a goroutine beside the actor.
type sourceReader struct {
	subtask  *subtask
	feed     *operator.Feed
	initial  []operator.Item
	credits  chan struct{}
	wakeUp   signal
	lag      atomic.Pointer[wire.Lag]
	throttle throttle

	// Only the reader's goroutine uses these.
	tracked bool // some split has had an address
	lagDue  *time.Timer
	lagTook time.Duration

	// What the enumerator has assigned, and the reader has not yet been told.
	mu         sync.Mutex
	newSplits  []string
	addresses  map[string][]byte // the newest of each split
	moreSplits bool
}

func newSourceReader(s *subtask, e *enumerator) *sourceReader {
	r := &sourceReader{
		subtask: s, feed: s.chain.Feed(), initial: e.initial[s.index], moreSplits: e.more,
		credits: make(chan struct{}, readAhead), wakeUp: newSignal(),
	}
	r.tracked = slices.ContainsFunc(r.initial, func(split operator.Item) bool { return split.Address != nil })
	r.feed.Forgotten = func(split string) { e.forget(split) }
	for range readAhead {
		r.credits <- struct{}{}
	}
	return r
}

// assign hands over new splits and addresses, and says whether more may follow. Any goroutine may call it.
func (r *sourceReader) assign(a assignment, more bool) {
	r.mu.Lock()
	r.newSplits = append(r.newSplits, a.splits...)
	r.moreSplits = more
	if r.addresses == nil {
		r.addresses = a.addresses
	} else {
		maps.Copy(r.addresses, a.addresses)
	}
	r.mu.Unlock()
	r.wakeUp.notify()
}

// addAssigned tells the reader all that has been assigned to it, and reports whether more splits may follow.
func (r *sourceReader) addAssigned() (more bool, err error) {
	r.mu.Lock()
	splits, addresses, more := r.newSplits, r.addresses, r.moreSplits
	r.newSplits, r.addresses = nil, nil
	r.mu.Unlock()
	r.tracked = r.tracked || len(addresses) > 0
	for _, id := range splits {
		if err := r.feed.Add(operator.Item{ID: id, Address: addresses[id]}); err != nil {
			return false, err
		}
		delete(addresses, id)
	}
	if err := r.locate(addresses); err != nil {
		return false, err
	}
	if !more {
		r.feed.NoMoreSplits()
	}
	return more, nil
}

// locateAdded tells the reader the new addresses of the splits that it has, so that its lag grows while it is held back.
func (r *sourceReader) locateAdded() error {
	r.mu.Lock()
	addresses := r.addresses
	r.addresses = map[string][]byte{}
	for _, id := range r.newSplits {
		r.addresses[id] = addresses[id]
		delete(addresses, id)
	}
	r.mu.Unlock()
	return r.locate(addresses)
}

func (r *sourceReader) locate(addresses map[string][]byte) error {
	for id, address := range addresses {
		if err := r.feed.Locate(id, address); err != nil {
			return err
		}
	}
	return nil
}

func (r *sourceReader) run(ctx context.Context) {
	r.lagDue = time.NewTimer(0)
	for {
		select {
		case <-r.credits:
		case <-r.lagDue.C:
			r.subtask.attempt.fail(r.locateAdded())
			r.measureLag()
			continue
		case <-ctx.Done():
			return
		}
		r.throttle.wait(ctx)
		if delivered, err := r.readBatch(ctx); !delivered {
			if err == nil {
				r.measureLag()
			}
			r.subtask.tell(readResult{err: err})
			return
		}
	}
}

// measureLag asks less often if that was slow twice running. One slow call may have been a pause of the whole process.
func (r *sourceReader) measureLag() {
	began := time.Now()
	r.subtask.attempt.fail(operator.Guard(func() error {
		if behind, unit, known := r.feed.Lag(); known {
			r.lag.Store(&wire.Lag{Behind: behind, Unit: wire.Lag_Unit(unit)})
			took := time.Since(began)
			r.lagDue.Reset(UntilBeat(time.Now(), lagPeriod, 100*min(took, r.lagTook)))
			r.lagTook = took
		}
		return nil
	}))
}

// readBatch waits for a batch and delivers it, unless the input has ended.
func (r *sourceReader) readBatch(ctx context.Context) (delivered bool, err error) {
	var silentSince time.Time
	for ctx.Err() == nil {
		more, err := r.addAssigned()
		if err != nil {
			return false, err
		}
		if !r.feed.MayRead() {
			r.wait(ctx, nil, r.lagDue.C)
			continue
		}
		asked := time.Now()
		delivered, ended, err := r.feed.Read(r.deliver)
		if delivered || err != nil {
			return delivered, err
		}
		now := time.Now()
		if silentSince.IsZero() || r.feed.HasResumed() {
			silentSince = now
		}
		silence := now.Sub(silentSince)
		var poll <-chan time.Time
		if ended {
			r.feed.ReportEnded(r.deliverIdleSplits)
			if !more {
				return false, nil
			}
		} else {
			poll = time.After(readPause(now, silence, now.Sub(asked), r.tracked))
		}
		if silence < IdleAfter {
			r.wait(ctx, poll, r.lagDue.C)
		} else {
			r.waitIdle(ctx, poll)
		}
	}
	return false, ctx.Err()
}

// wait returns when there may be something to read. Either channel may be nil.
func (r *sourceReader) wait(ctx context.Context, poll, lagDue <-chan time.Time) {
	select {
	case <-poll:
	case <-r.wakeUp:
	case <-lagDue:
		r.measureLag()
	case <-ctx.Done():
	}
}

// waitIdle is like wait, but does not wake only to measure the lag.
func (r *sourceReader) waitIdle(ctx context.Context, poll <-chan time.Time) {
	select {
	case <-r.lagDue.C:
		r.measureLag()
	default:
	}
	r.wait(ctx, poll, nil)
}

func (r *sourceReader) deliver(b operator.Batch) {
	r.throttle.count(operator.Len(b))
	r.subtask.tell(readResult{batch: b, usedCredit: true})
}

func (r *sourceReader) deliverIdleSplits(b operator.Batch) { r.subtask.tell(readResult{batch: b}) }

// watchIdleSplits runs beside the reader, which may be blocked.
func (r *sourceReader) watchIdleSplits(ctx context.Context) {
	period := max(r.feed.IdleAfter/8, time.Millisecond)
	if period > dormantReadPeriod {
		period = period.Truncate(dormantReadPeriod)
	}
	for sleep(ctx, UntilBeat(time.Now(), period, 0)) {
		r.feed.ReportIdle(r.feed.IdleAfter, r.deliverIdleSplits)
	}
}
