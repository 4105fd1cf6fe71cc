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

// enumerator assigns each split of one source to one of its subtasks, in turn. A split
// that is in no checkpoint yet is simply found again after a restore.
//
// Only the first worker lists splits. Every worker has an enumerator that is told of them
// in the same order, and so agrees on who reads each and on its number.
type enumerator struct {
	attempt *Attempt
	vertex  uint32
	source  *graph.Node
	tracker operator.Tracker // in the first worker, if the source has one
	owners  owners
	listed  []string // by the last listing
	more    bool     // splits may appear after the initial ones
	// hasFresh says that some start positions are in no checkpoint yet.
	hasFresh bool

	// By subtask.
	readers   []*sourceReader // nil for another worker's
	initial   [][]operator.Item
	announced []assignment // and not yet being read

	mu        sync.Mutex
	forgotten []string // by their subtasks, and not yet by the enumerators
}

// assignment is one subtask's part of an announcement.
type assignment struct {
	splits    []string // the new ones
	addresses map[string][]byte
}

func newEnumerator(a *Attempt, vertex uint32, v *graph.Vertex) *enumerator {
	return &enumerator{
		attempt: a, vertex: vertex, source: v.Head, owners: newOwners(v.Parallelism),
		initial: make([][]operator.Item, v.Parallelism), readers: make([]*sourceReader, v.Parallelism),
	}
}

// callSource runs the source's code.
func (e *enumerator) callSource(call func(operator.SplitEnumerator) error) error {
	if err := operator.Guard(func() error { return call(e.source.Spec.(operator.SplitEnumerator)) }); err != nil {
		return fmt.Errorf("%s: %w", e.source.Identity, err)
	}
	return nil
}

// list returns all the splits, or if the source is tracked those that have changed.
func (e *enumerator) list(ctx context.Context, forgotten []string) (*wire.Splits_Source, error) {
	found := new(wire.Splits_Source)
	err := e.callSource(func(source operator.SplitEnumerator) (err error) {
		if e.tracker == nil {
			found.Splits, found.More, err = source.Splits(ctx)
			return err
		}
		changes, err := e.tracker(ctx, forgotten)
		found.Splits = slices.Sorted(maps.Keys(changes.Addresses))
		found.Addresses = changes.Addresses
		found.Starts = changes.Starts
		found.More = changes.More
		return err
	})
	return found, err
}

// assign gives a new split to a subtask, and returns its index.
func (e *enumerator) assign(id string) int {
	e.attempt.origins.Number(e.source.UID, id)
	return e.owners.assign(id)
}

func (e *enumerator) saved() []operator.Item {
	restored, _ := e.attempt.from.Items(e.source.UID, operator.SplitsState)
	return restored
}

// withSaved returns the splits that are listed and those that were saved.
func (e *enumerator) withSaved(listed []string) map[string]operator.Item {
	splits := map[string]operator.Item{}
	for _, id := range listed {
		splits[id] = operator.Item{ID: id}
	}
	for _, split := range e.saved() {
		splits[split.ID] = split
	}
	return splits
}

// listInitial lists the splits, and finds start positions for those of the topics that the job has not read before.
func (e *enumerator) listInitial(ctx context.Context) (found *wire.Splits_Source, err error) {
	err = e.callSource(func(source operator.SplitEnumerator) (err error) {
		e.tracker, err = source.Track(ctx, e.source.UID, e.saved())
		return err
	})
	if err != nil {
		return nil, err
	}
	if found, err = e.list(ctx, nil); err != nil {
		return nil, err
	}
	if e.tracker != nil {
		found.Fresh = slices.Collect(maps.Keys(found.Starts))
		return found, nil
	}
	var known []string
	for _, origin := range e.attempt.deploy.Origins {
		if origin.Uid == e.source.UID {
			known = origin.Topics
		}
	}
	for id, split := range e.withSaved(found.Splits) {
		isOf := func(topic string) bool { return strings.HasPrefix(id, topic+"/") }
		if split.Value == nil && slices.ContainsFunc(e.source.States[0].Topics, isOf) && !slices.ContainsFunc(known, isOf) {
			found.Fresh = append(found.Fresh, id)
		}
	}
	slices.Sort(found.Fresh)
	if len(found.Fresh) == 0 {
		return found, nil
	}
	err = e.callSource(func(source operator.SplitEnumerator) (err error) {
		found.Starts, err = source.StartPositions(ctx, found.Fresh)
		return err
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(found.Starts, func(_ string, start []byte) bool { return start == nil })
	return found, nil
}

func (e *enumerator) assignInitial(found *wire.Splits_Source) {
	splits := e.withSaved(found.Splits)
	for _, id := range found.Fresh {
		split := operator.Item{ID: id, Watermark: operator.StartOfTime}
		if start, ok := found.Starts[id]; ok {
			split.Value = append([]byte{}, start...)
		}
		splits[id] = split
	}
	e.more = found.More
	e.hasFresh = len(found.Fresh) > 0
	for _, id := range slices.Sorted(maps.Keys(splits)) {
		split := splits[id]
		split.Address = found.Addresses[id]
		owner := e.assign(id)
		e.initial[owner] = append(e.initial[owner], split)
	}
}

// discover announces new splits for as long as they may appear. It runs in the first worker.
func (e *enumerator) discover(ctx context.Context) error {
	changed := time.Now()
	var took time.Duration
	more := e.more
	for more && sleep(ctx, listPause(time.Now(), time.Since(changed), took, e.tracker != nil)) {
		forgotten := e.takeForgotten()
		if len(forgotten) > 0 {
			e.announce(ctx, &wire.PeerMessage_SplitChanges{Vertex: e.vertex, Forgotten: forgotten, More: true})
			e.listed = nil
		}
		began := time.Now()
		found, err := e.list(ctx, forgotten)
		if err != nil {
			return err
		}
		took = time.Since(began)
		more = found.More
		if ids := e.unassigned(found.Splits); len(ids)+len(found.Addresses) > 0 || !more {
			changed = time.Now()
			e.announce(ctx, &wire.PeerMessage_SplitChanges{Vertex: e.vertex, Ids: ids, Addresses: found.Addresses, More: more})
		}
	}
	return nil
}

// forget tells the first worker of splits that their subtask has forgotten. Any goroutine may call it.
func (e *enumerator) forget(ids ...string) {
	if e.attempt.deploy.Worker != 0 {
		forgotten := &wire.PeerMessage_SplitChanges{Vertex: e.vertex, Forgotten: ids}
		e.attempt.exchange.send(0, &wire.PeerMessage{Content: &wire.PeerMessage_Forgotten{Forgotten: forgotten}})
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgotten = append(e.forgotten, ids...)
}

func (e *enumerator) takeForgotten() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	ids := e.forgotten
	e.forgotten = nil
	return ids
}

// unassigned returns the new ids of a listing. Most listings equal the last, and then no id is looked up.
func (e *enumerator) unassigned(ids []string) []string {
	if slices.Equal(ids, e.listed) {
		return nil
	}
	e.listed = append(e.listed[:0], ids...)
	return slices.DeleteFunc(slices.Clone(ids), e.owners.has)
}

// announce has the subtasks of all workers hold the watermark for their new splits, and only then has them read.
func (e *enumerator) announce(ctx context.Context, changes *wire.PeerMessage_SplitChanges) {
	a := e.attempt
	a.announcing.Lock()
	defer a.announcing.Unlock()
	a.exchange.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_Announce{Announce: changes}})
	awaitSubtasks := e.holdWatermarks(changes)
	if !awaitSubtasks(ctx) || !a.exchange.awaitAnnounceReplies(ctx) {
		return
	}
	read := &wire.PeerMessage_SplitChanges{Vertex: e.vertex, More: changes.More}
	a.exchange.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_Read{Read: read}})
	e.startReading(changes.More)
}

// holdWatermarks assigns the splits of an announcement, and has this worker's subtasks hold the watermark for theirs.
// The function that it returns waits until they do, and reports false if ctx ends first.
func (e *enumerator) holdWatermarks(changes *wire.PeerMessage_SplitChanges) (await func(context.Context) bool) {
	e.apply(changes)
	held := make(chan struct{}, len(e.announced))
	awaited := 0
	for i, a := range e.announced {
		if len(a.splits) > 0 && e.readers[i] != nil {
			awaited++
			e.readers[i].subtask.tell(announcement{a.splits, held})
		}
	}
	return func(ctx context.Context) bool { return receive(ctx, held, awaited) }
}

func (e *enumerator) apply(changes *wire.PeerMessage_SplitChanges) {
	for _, id := range changes.Forgotten {
		e.owners.forget(id)
		e.attempt.origins.Forget(e.source.UID, id)
	}
	e.announced = make([]assignment, len(e.readers))
	for _, id := range changes.Ids {
		if !e.owners.has(id) {
			a := &e.announced[e.assign(id)]
			a.splits = append(a.splits, id)
		}
	}
	for id, address := range changes.Addresses {
		a := &e.announced[e.owners.current[id]]
		if a.addresses == nil {
			a.addresses = map[string][]byte{}
		}
		a.addresses[id] = address
	}
}

// startReading gives this worker's readers the splits that were announced.
func (e *enumerator) startReading(more bool) {
	for i, a := range e.announced {
		if e.readers[i] != nil && (len(a.splits)+len(a.addresses) > 0 || !more) {
			e.readers[i].assign(a, more)
		}
	}
}

func (e *enumerator) rateLimiter() *operator.RateLimiter {
	return e.source.Spec.(operator.RateLimited).RateLimiter()
}
