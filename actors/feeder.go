package actors

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/savepoint"
)

const (
	readAhead     = 2 // batches that a reader may have at its subtask
	maxIdlePause  = 50 * time.Millisecond
	discoverPause = 200 * time.Millisecond
)

// fed is the mailbox message from a source's reader: a batch, an error, or
// neither when its input has ended. An error waits its turn, so that a record
// beyond a stop cannot fail the job.
type fed struct {
	batch operator.Batch
	err   error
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

func newFeeder(s *subtask) *feeder {
	f := &feeder{subtask: s, credits: make(chan struct{}, readAhead), news: make(chan struct{}, 1)}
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
	return more, nil
}

func (f *feeder) run(ctx context.Context) {
	for {
		select {
		case <-f.credits:
		case <-ctx.Done():
			return
		}
		batch, err := f.next(ctx)
		if f.subtask.tell(fed{batch, err}); batch == nil || err != nil {
			return
		}
	}
}

// next waits for a batch, and returns nil at the end of input.
func (f *feeder) next(ctx context.Context) (operator.Batch, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, maxIdlePause) {
		more, err := f.addFound()
		if err != nil {
			return nil, err
		}
		batch, ended, err := f.subtask.chain.Feed().Read()
		if batch != nil || err != nil || ended && !more {
			return batch, err
		}
		var again <-chan time.Time
		if !ended {
			again = time.After(pause)
		}
		select {
		case <-again:
		case <-f.news:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// dealer gives each split of one source to one of its subtasks, in turn. A split
// that no checkpoint has heard of is simply found again after a restore.
type dealer struct {
	source  *graph.Node
	feeders []*feeder
	dealt   map[string]bool
	more    bool
}

func (d *dealer) list(ctx context.Context) (ids []string, err error) {
	err = operator.Guard(func() (err error) {
		ids, d.more, err = d.source.Spec.(operator.Splitter).Splits(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.source.Identity, err)
	}
	return ids, nil
}

// next returns the index of the feeder whose turn it is.
func (d *dealer) next(id string) int {
	turn := len(d.dealt) % len(d.feeders)
	d.dealt[id] = true
	return turn
}

// dealInitial deals the splits that exist and those that were saved.
func (d *dealer) dealInitial(ctx context.Context, from *savepoint.Snapshot) error {
	ids, err := d.list(ctx)
	if err != nil {
		return err
	}
	splits := map[string]operator.Item{}
	for _, id := range ids {
		splits[id] = operator.Item{ID: id}
	}
	for _, saved := range from.Items(d.source.UID, operator.SplitsState) {
		splits[saved.Id] = operator.Item{ID: saved.Id, Value: append([]byte{}, saved.Value...), Records: saved.Records}
	}
	for _, id := range slices.Sorted(maps.Keys(splits)) {
		f := d.feeders[d.next(id)]
		f.initial = append(f.initial, splits[id])
	}
	for _, f := range d.feeders {
		f.give(nil, d.more)
	}
	return nil
}

// watch deals new splits for as long as they may appear.
func (d *dealer) watch(ctx context.Context) error {
	for took := time.Duration(0); d.more; {
		select {
		case <-time.After(max(discoverPause, 20*took)): // a long listing is repeated less often
		case <-ctx.Done():
			return nil
		}
		began := time.Now()
		ids, err := d.list(ctx)
		if err != nil {
			return err
		}
		took = time.Since(began)
		hands := make([][]string, len(d.feeders))
		for _, id := range ids {
			if !d.dealt[id] {
				turn := d.next(id)
				hands[turn] = append(hands[turn], id)
			}
		}
		for i, hand := range hands {
			if len(hand) > 0 || !d.more {
				d.feeders[i].give(hand, d.more)
			}
		}
	}
	return nil
}
