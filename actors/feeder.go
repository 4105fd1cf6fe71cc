package actors

import (
	"context"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/operator"
)

const (
	readAhead    = 2 // batches that a reader may have at its subtask
	maxIdlePause = 50 * time.Millisecond
)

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

	mu    sync.Mutex
	found []string
	more  bool
	news  chan struct{}
}

func newFeeder(s *subtask, initial []operator.Item, more bool) *feeder {
	f := &feeder{subtask: s, initial: initial, more: more, credits: make(chan struct{}, readAhead), news: make(chan struct{}, 1)}
	for range readAhead {
		f.credits <- struct{}{}
	}
	return f
}

// give hands over new splits, and says whether more may follow.
func (f *feeder) give(splits []string, more bool) {
	f.mu.Lock()
	f.found, f.more = append(f.found, splits...), more
	f.mu.Unlock()
	select {
	case f.news <- struct{}{}:
	default:
	}
}

func (f *feeder) addFound() (more bool, err error) {
	f.mu.Lock()
	found, more := f.found, f.more
	f.found = nil
	f.mu.Unlock()
	for _, id := range found {
		if err := f.subtask.chain.Feed().Add(operator.Item{ID: id}); err != nil {
			return false, err
		}
	}
	if !more {
		f.subtask.chain.Feed().Complete()
	}
	return more, nil
}

func (f *feeder) run(ctx context.Context) {
	for {
		select {
		case <-f.credits:
		case <-ctx.Done():
			return
		}
		if delivered, err := f.next(ctx); !delivered {
			f.subtask.tell(fed{err: err})
			return
		}
	}
}

// next waits for a batch and delivers it, unless the input has ended.
func (f *feeder) next(ctx context.Context) (delivered bool, err error) {
	feed := f.subtask.chain.Feed()
	for pause := time.Millisecond; ; pause = min(2*pause, maxIdlePause) {
		more, err := f.addFound()
		if err != nil {
			return false, err
		}
		delivered, ended, err := feed.Read(func(b operator.Batch) { f.subtask.tell(fed{batch: b, credited: true}) })
		if delivered || err != nil {
			return delivered, err
		}
		var again <-chan time.Time
		if !ended {
			again = time.After(pause)
		} else if feed.Exhausted(f.deliverQuiet); !more {
			return false, nil
		}
		select {
		case <-again:
		case <-f.news:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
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
			feed.Quiet(feed.IdleAfter, f.deliverQuiet)
		case <-ctx.Done():
			return
		}
	}
}
