package store

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/keygroups"
)

// ErrBroken marks an error after which the working state cannot be trusted. The
// attempt must fail, and the next one starts from the last checkpoint.
var ErrBroken = errors.New("working state is unusable")

var errClosed = errors.New("the store is closed")

func broken(err error) error {
	if err == nil || errors.Is(err, ErrBroken) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrBroken, err)
}

// An epoch is the changes between two barriers.
const firstEpoch = 1

// Snapshot is a store's entries at one moment. Any goroutine may scan it, once.
type Snapshot struct {
	// Epoch is for Store.Confirm.
	Epoch uint64

	owned  keygroups.Range
	names  []string
	counts [][]int64 // by state, then shard

	frozen []frozen // without a backing

	flush    *flush // with one; it sets the rest
	view     View
	segments [][]*segment // by shard, then state
}

// Freeze takes a snapshot. With a backing it copies only what has changed, and
// sends that to the backing whatever becomes of the snapshot.
func (s *Store) Freeze() *Snapshot {
	sn := &Snapshot{Epoch: s.epoch, owned: s.config.Owned, names: s.Names()}
	if s.writer != nil {
		sn.flush = s.newFlush()
	}
	s.epoch++
	for range s.saved {
		sn.counts = append(sn.counts, make([]int64, sn.owned.Len()))
	}
	var piles []*pile
	for shard := range sn.owned.Len() {
		for state, t := range s.saved {
			sn.counts[state][shard], piles = t.count(shard), append(piles, t.pile(shard))
			switch c := t.freeze(shard, s.writer == nil, sn.flush); {
			case c.frozen == nil:
			case s.writer == nil:
				sn.frozen = append(sn.frozen, c.frozen)
			default:
				sn.flush.changes = append(sn.flush.changes, c)
			}
		}
	}
	if s.writer != nil {
		sn.flush.then = func() {
			sn.view = s.config.Backing.View()
			for _, p := range piles {
				sn.segments = append(sn.segments, p.load())
			}
		}
		s.writer.queue <- sn.flush
	}
	return sn
}

// Confirm says that a completed checkpoint holds the snapshot of an epoch.
func (s *Store) Confirm(epoch uint64) {
	if s.writer != nil {
		s.writer.confirmed.Store(epoch)
	}
}

// Names is Store.Names, for the goroutine that scans.
func (sn *Snapshot) Names() []string { return sn.names }

// Scan visits every entry, in the order of key group, state and key. It must be
// followed by Close. Badger can lose keys without an error, so Scan also checks
// the number of entries in each key group.
func (sn *Snapshot) Scan(visit func(*Entry) error) error {
	found := make([][]int64, len(sn.counts))
	for state := range found {
		found[state] = make([]int64, sn.owned.Len())
	}
	var refused error
	err := sn.each(func(e *Entry) error {
		if !e.Deleted {
			found[e.State][e.Group-sn.owned.Start]++
			refused = visit(e)
		}
		return refused
	})
	if refused != nil {
		return refused
	} else if err != nil {
		return broken(err)
	}
	for state, counts := range sn.counts {
		for shard, want := range counts {
			if got := found[state][shard]; got != want {
				return broken(fmt.Errorf("state %q has %d entries in key group %d, and should have %d", sn.names[state], got, sn.owned.Start+shard, want))
			}
		}
	}
	return nil
}

func (sn *Snapshot) each(visit func(*Entry) error) error {
	for _, f := range sn.frozen {
		if err := f.each(visit); err != nil {
			return err
		}
	}
	if err := sn.flush.wait(); err != nil {
		return err
	}
	for i, segments := range sn.segments {
		group, state := sn.owned.Start+i/len(sn.names), i%len(sn.names)
		if err := mergeSegments(sn.view, segments, group, state, visit); err != nil {
			return fmt.Errorf("state %q, key group %d: %w", sn.names[state], group, err)
		}
	}
	return nil
}

// Close waits until the backing has the snapshot's changes, and releases it.
func (sn *Snapshot) Close() {
	if _ = sn.flush.wait(); sn.view != nil {
		sn.view.Close()
	}
}
