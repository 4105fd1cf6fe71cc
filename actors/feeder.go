package actors

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	readAhead    = 2 // batches that a reader may have at its subtask
	maxIdlePause = 50 * time.Millisecond
	lagPause     = time.Second
	// A reader that has given nothing for dormantAfter is asked only every dormantPause.
	dormantAfter = 5 * time.Second
	dormantPause = 500 * time.Millisecond
)

// idlePause returns how long to leave a reader that has given nothing since then. One
// whose last call was long does its own waiting, and hears of a record sooner than a poll would.
func idlePause(since, asked, now time.Time) time.Duration {
	if silence := now.Sub(since); silence < dormantAfter || now.Sub(asked) >= maxIdlePause {
		return min(max(silence, time.Millisecond), maxIdlePause)
	}
	return UntilBeat(now, dormantPause, 0)
}

// fed is the mailbox message from a source's reader: a batch, an error, or
// neither when its input has ended. An error waits its turn, so that a record
// beyond a stop cannot fail the job.
type fed struct {
	batch    operator.Batch
	credited bool
	err      error
}

// feeder runs the reader of one source subtask.
type feeder struct {
	subtask *subtask
	credits chan struct{}
	initial []operator.Item
	lag     atomic.Pointer[wire.Lag]
	lagDue  *time.Timer
	lagTook time.Duration

	mu        sync.Mutex
	found     []string
	addresses map[string][]byte // the newest of each split, if the reader has not heard it
	more      bool
	news      chan struct{}
}

func newFeeder(s *subtask, d *dealer) *feeder {
	f := &feeder{subtask: s, initial: d.initial[s.index], more: d.more, credits: make(chan struct{}, readAhead), news: make(chan struct{}, 1)}
	s.chain.Feed().Forgotten = func(split string) { d.release(split) }
	for range readAhead {
		f.credits <- struct{}{}
	}
	return f
}

// give hands over new splits and addresses, and says whether more may follow.
func (f *feeder) give(h hand, more bool) {
	f.mu.Lock()
	f.found, f.more = append(f.found, h.splits...), more
	if f.addresses == nil {
		f.addresses = h.addresses
	} else {
		maps.Copy(f.addresses, h.addresses)
	}
	f.mu.Unlock()
	f.wake()
}

// wake ends the reader's wait. Any goroutine may call it.
func (f *feeder) wake() {
	select {
	case f.news <- struct{}{}:
	default:
	}
}

func (f *feeder) addFound() (more bool, err error) {
	f.mu.Lock()
	found, addresses, more := f.found, f.addresses, f.more
	f.found, f.addresses = nil, nil
	f.mu.Unlock()
	for _, id := range found {
		if err := f.subtask.chain.Feed().Add(operator.Item{ID: id, Address: addresses[id]}); err != nil {
			return false, err
		}
		delete(addresses, id)
	}
	if err := f.locate(addresses); err != nil {
		return false, err
	}
	if !more {
		f.subtask.chain.Feed().NoMoreSplits()
	}
	return more, nil
}

// locateAdded tells the reader the new addresses of the splits that it has, so that its lag grows while it is held back.
func (f *feeder) locateAdded() error {
	f.mu.Lock()
	addresses := f.addresses
	f.addresses = map[string][]byte{}
	for _, id := range f.found {
		f.addresses[id] = addresses[id]
		delete(addresses, id)
	}
	f.mu.Unlock()
	return f.locate(addresses)
}

func (f *feeder) locate(addresses map[string][]byte) error {
	for id, address := range addresses {
		if err := f.subtask.chain.Feed().Locate(id, address); err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) run(ctx context.Context) {
	for f.lagDue = time.NewTimer(0); ; {
		select {
		case <-f.credits:
		case <-f.lagDue.C:
			f.subtask.attempt.fail(f.locateAdded())
			f.measureLag()
			continue
		case <-ctx.Done():
			return
		}
		if delivered, err := f.next(ctx); !delivered {
			if err == nil {
				f.measureLag()
			}
			f.subtask.tell(fed{err: err})
			return
		}
	}
}

// measureLag asks less often if that is slow twice running. Once may be a pause of the whole process.
func (f *feeder) measureLag() {
	began := time.Now()
	f.subtask.attempt.fail(operator.Guard(func() error {
		if behind, unit, known := f.subtask.chain.Feed().Lag(); known {
			f.lag.Store(&wire.Lag{Behind: behind, Unit: wire.Lag_Unit(unit)})
			took := time.Since(began)
			f.lagDue.Reset(UntilBeat(time.Now(), lagPause, 100*min(took, f.lagTook)))
			f.lagTook = took
		}
		return nil
	}))
}

// next waits for a batch and delivers it, unless the input has ended.
func (f *feeder) next(ctx context.Context) (delivered bool, err error) {
	feed := f.subtask.chain.Feed()
	for silentSince := (time.Time{}); ; {
		more, err := f.addFound()
		if err != nil {
			return false, err
		}
		if !feed.MayRead() {
			if err := f.wait(ctx, nil); err != nil {
				return false, err
			}
			continue
		}
		asked := time.Now()
		delivered, ended, err := feed.Read(func(b operator.Batch) { f.subtask.tell(fed{batch: b, credited: true}) })
		if delivered || err != nil {
			return delivered, err
		}
		var again <-chan time.Time
		if !ended {
			now := time.Now()
			if feed.HasResumed() {
				silentSince = now
			}
			silentSince = cmp.Or(silentSince, now)
			again = time.After(idlePause(silentSince, asked, now))
		} else if feed.ReportEnded(f.deliverQuiet); !more {
			return false, nil
		}
		if err := f.wait(ctx, again); err != nil {
			return false, err
		}
	}
}

// wait returns when there may be something to read.
func (f *feeder) wait(ctx context.Context, again <-chan time.Time) error {
	select {
	case <-again:
	case <-f.news:
	case <-f.lagDue.C:
		f.measureLag()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (f *feeder) deliverQuiet(b operator.Batch) { f.subtask.tell(fed{batch: b}) }

// watchIdle runs beside the reader, which may be blocked.
func (f *feeder) watchIdle(ctx context.Context) {
	feed := f.subtask.chain.Feed()
	ticker := time.NewTicker(max(feed.IdleAfter/8, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			feed.ReportIdle(feed.IdleAfter, f.deliverQuiet)
		case <-ctx.Done():
			return
		}
	}
}
