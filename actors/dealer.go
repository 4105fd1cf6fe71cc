package actors

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	discoverPause = 250 * time.Millisecond
	// A tracker says when a split has grown, so it is asked more often until it has found nothing for dormantAfter.
	trackPause        = maxIdlePause
	longestTrackPause = 500 * time.Millisecond
	// A listing may have been long only because it waited out a fault.
	longestDiscoverPause = 10 * time.Second
)

// dealer gives each split of one source to one of its subtasks, in turn. A split
// that no checkpoint has heard of is simply found again after a restore.
//
// Only the first worker lists splits. Every worker has a dealer that hears of them
// in the same order, and so agrees on who reads each and on its number.
type dealer struct {
	attempt *Attempt
	vertex  uint32
	source  *graph.Node
	tracker operator.Tracker  // in the first worker, if the source has one
	feeders []*feeder         // by subtask; nil for another worker's
	initial [][]operator.Item // likewise, but for all
	hands   []hand            // announced, and not yet being read
	owners  owners
	listed  []string // by the last listing
	more    bool
	begun   bool // some start positions are in no checkpoint yet

	mu       sync.Mutex
	released []string // forgotten by their subtasks, and not yet by the dealers
}

// hand is what one subtask gets of an announcement.
type hand struct {
	splits    []string // the new ones
	addresses map[string][]byte
}

func newDealer(a *Attempt, vertex uint32, v *graph.Vertex) *dealer {
	return &dealer{
		attempt: a, vertex: vertex, source: v.Head, owners: newOwners(v.Parallelism),
		initial: make([][]operator.Item, v.Parallelism), feeders: make([]*feeder, v.Parallelism),
	}
}

// ask runs the source's code.
func (d *dealer) ask(call func(operator.SplitEnumerator) error) error {
	if err := operator.Guard(func() error { return call(d.source.Spec.(operator.SplitEnumerator)) }); err != nil {
		return fmt.Errorf("%s: %w", d.source.Identity, err)
	}
	return nil
}

// list returns all the splits, or if the source is tracked those that have changed.
func (d *dealer) list(ctx context.Context, forgotten []string) (*wire.Splits_Source, error) {
	found := new(wire.Splits_Source)
	return found, d.ask(func(source operator.SplitEnumerator) (err error) {
		if d.tracker == nil {
			found.Splits, found.More, err = source.Splits(ctx)
			return err
		}
		changes, err := d.tracker(ctx, forgotten)
		found.Splits, found.Addresses = slices.Sorted(maps.Keys(changes.Addresses)), changes.Addresses
		found.Starts, found.More = changes.Starts, changes.More
		return err
	})
}

// next gives a new split to a subtask, and returns its index.
func (d *dealer) next(id string) int {
	d.attempt.origins.Number(d.source.UID, id)
	return d.owners.assign(id)
}

func (d *dealer) saved() []operator.Item {
	restored, _ := d.attempt.from.Items(d.source.UID, operator.SplitsState)
	return restored
}

// withSaved returns the splits that are listed and those that were saved.
func (d *dealer) withSaved(listed []string) map[string]operator.Item {
	splits := map[string]operator.Item{}
	for _, id := range listed {
		splits[id] = operator.Item{ID: id}
	}
	for _, split := range d.saved() {
		splits[split.ID] = split
	}
	return splits
}

// survey lists the splits, and finds start positions for those of the topics that the job has not read before.
func (d *dealer) survey(ctx context.Context) (found *wire.Splits_Source, err error) {
	err = d.ask(func(source operator.SplitEnumerator) (err error) {
		d.tracker, err = source.Track(ctx, d.source.UID, d.saved())
		return err
	})
	if err != nil {
		return nil, err
	}
	if found, err = d.list(ctx, nil); err != nil {
		return nil, err
	}
	if d.tracker != nil {
		found.Fresh = slices.Collect(maps.Keys(found.Starts))
		return found, nil
	}
	var known []string
	for _, origin := range d.attempt.deploy.Origins {
		if origin.Uid == d.source.UID {
			known = origin.Topics
		}
	}
	for id, split := range d.withSaved(found.Splits) {
		isOf := func(topic string) bool { return strings.HasPrefix(id, topic+"/") }
		if split.Value == nil && slices.ContainsFunc(d.source.States[0].Topics, isOf) && !slices.ContainsFunc(known, isOf) {
			found.Fresh = append(found.Fresh, id)
		}
	}
	if slices.Sort(found.Fresh); len(found.Fresh) == 0 {
		return found, nil
	}
	err = d.ask(func(source operator.SplitEnumerator) (err error) {
		found.Starts, err = source.StartPositions(ctx, found.Fresh)
		return err
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(found.Starts, func(_ string, start []byte) bool { return start == nil })
	return found, nil
}

func (d *dealer) dealInitial(found *wire.Splits_Source) {
	splits := d.withSaved(found.Splits)
	for _, id := range found.Fresh {
		split := operator.Item{ID: id, Watermark: operator.StartOfTime}
		if start, ok := found.Starts[id]; ok {
			split.Value = append([]byte{}, start...)
		}
		splits[id] = split
	}
	d.more, d.begun = found.More, len(found.Fresh) > 0
	for _, id := range slices.Sorted(maps.Keys(splits)) {
		turn, split := d.next(id), splits[id]
		split.Address = found.Addresses[id]
		d.initial[turn] = append(d.initial[turn], split)
	}
}

// watch deals new splits for as long as they may appear.
func (d *dealer) watch(ctx context.Context) error {
	changed := time.Now()
	for took, more := time.Duration(0), d.more; more; {
		select {
		case <-time.After(d.pause(took, time.Since(changed))):
		case <-ctx.Done():
			return nil
		}
		forgotten := d.takeReleased()
		if len(forgotten) > 0 {
			d.deal(ctx, &wire.PeerMessage_SplitChanges{Vertex: d.vertex, Forgotten: forgotten, More: true})
			d.listed = nil
		}
		began := time.Now()
		found, err := d.list(ctx, forgotten)
		if err != nil {
			return err
		}
		took, more = time.Since(began), found.More
		if ids := d.undealt(found.Splits); len(ids)+len(found.Addresses) > 0 || !more {
			changed = time.Now()
			d.deal(ctx, &wire.PeerMessage_SplitChanges{Vertex: d.vertex, Ids: ids, Addresses: found.Addresses, More: more})
		}
	}
	return nil
}

// pause is the wait after a listing. A long one is repeated less often.
func (d *dealer) pause(took, sinceChange time.Duration) time.Duration {
	period, least := discoverPause, min(20*took, longestDiscoverPause)
	if d.tracker != nil {
		least = min(least, longestTrackPause)
		if sinceChange < dormantAfter {
			period = trackPause
		}
	}
	return UntilBeat(time.Now(), period, least)
}

// release tells the first worker of splits that their subtask has forgotten. Any goroutine may call it.
func (d *dealer) release(ids ...string) {
	if d.attempt.deploy.Worker != 0 {
		forgotten := &wire.PeerMessage_SplitChanges{Vertex: d.vertex, Forgotten: ids}
		d.attempt.exchange.send(0, &wire.PeerMessage{Content: &wire.PeerMessage_Forgotten{Forgotten: forgotten}})
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.released = append(d.released, ids...)
}

func (d *dealer) takeReleased() (ids []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	ids, d.released = d.released, nil
	return ids
}

// undealt returns the new ids of a listing. Most are like the last, and then no id is looked up.
func (d *dealer) undealt(ids []string) []string {
	if slices.Equal(ids, d.listed) {
		return nil
	}
	d.listed = append(d.listed[:0], ids...)
	return slices.DeleteFunc(slices.Clone(ids), d.owners.has)
}

// deal has every subtask hold the watermark for its new splits before any reads them.
func (d *dealer) deal(ctx context.Context, splits *wire.PeerMessage_SplitChanges) {
	a := d.attempt
	a.dealing.Lock()
	defer a.dealing.Unlock()
	a.exchange.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_Announce{Announce: splits}})
	if d.hold(splits)(ctx) && a.exchange.awaitAnnounceReplies(ctx) {
		read := &wire.PeerMessage_SplitChanges{Vertex: d.vertex, More: splits.More}
		a.exchange.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_Read{Read: read}})
		d.read(splits.More)
	}
}

// hold takes in an announcement, and tells this worker's subtasks of their new splits. It returns the wait until they have heard.
func (d *dealer) hold(news *wire.PeerMessage_SplitChanges) (await func(context.Context) bool) {
	for _, id := range news.Forgotten {
		d.owners.forget(id)
		d.attempt.origins.Forget(d.source.UID, id)
	}
	d.hands = make([]hand, len(d.feeders))
	for _, id := range news.Ids {
		if !d.owners.has(id) {
			h := &d.hands[d.next(id)]
			h.splits = append(h.splits, id)
		}
	}
	for id, address := range news.Addresses {
		h := &d.hands[d.owners.current[id]]
		if h.addresses == nil {
			h.addresses = map[string][]byte{}
		}
		h.addresses[id] = address
	}
	heard, awaited := make(chan struct{}, len(d.hands)), 0
	for i, h := range d.hands {
		if len(h.splits) > 0 && d.feeders[i] != nil {
			awaited++
			d.feeders[i].subtask.tell(announcement{h.splits, heard})
		}
	}
	return func(ctx context.Context) bool { return receive(ctx, heard, awaited) }
}

// read gives the readers the splits that were announced.
func (d *dealer) read(more bool) {
	for i, h := range d.hands {
		if d.feeders[i] != nil && (len(h.splits)+len(h.addresses) > 0 || !more) {
			d.feeders[i].give(h, more)
		}
	}
}

func (d *dealer) rateLimiter() *operator.RateLimiter {
	return d.source.Spec.(operator.RateLimited).RateLimiter()
}
