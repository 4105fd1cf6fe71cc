package operator

import (
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// The names of the states that the engine keeps for sources and sinks.
const (
	SplitsState       = "splits"
	TransactionsState = "transactions"
)

// Item is one element of a state that is not keyed.
type Item struct {
	ID    string
	Value []byte
	// For a split: how many of its records came before the position, and its watermark.
	Records   uint64
	Watermark int64
	// Address is where a split of a tracked source is. It is not stored.
	Address []byte
}

// Items is one subtask's part of a state that is not keyed.
type Items struct {
	UID, State     string
	Items          []Item
	HaveWatermarks bool
}

// Snapshot is a chain's state at a barrier. It shares nothing that the chain will change.
type Snapshot struct {
	Items []Items
	// Keyed is nil unless the chain's head is a keyed operator. The taker closes it.
	Keyed *store.Snapshot
	// Attachable says that a store can use its tables as they are.
	Attachable bool
	// Samples say how often that operator's records find their keys.
	Samples []StateSamples
	// Watermark is EndOfTime if the chain's sources ended before others. It never is after a drain, so that the job can go on with more input.
	Watermark int64
}

// Saved is a whole job's snapshot, as chains restore from it.
type Saved interface {
	// Items returns a state's elements from all subtasks, sorted by id, and how many subtasks there were.
	Items(uid, state string) (items []Item, parallelism int)
	// Watermark returns the highest that a subtask of a keyed operator had reached.
	Watermark(uid string) int64
	// Tables returns a keyed operator's tables for some key groups, unless its entries must be loaded one by one.
	Tables(uid string, groups keygroups.Range) (store.Tables, bool)
	// Entries visits a keyed operator's entries in some key groups. State is an index into states, where "" stands for none.
	Entries(uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error
}

// BadEntryError is how Saved.Entries reports an entry that it could not convert, so that the key can be named.
type BadEntryError struct {
	Entry *store.Entry
	Cause error
}

func (e BadEntryError) Error() string { return e.Cause.Error() }

// holder is a state that is not keyed, of a kind that job code declares.
type holder interface {
	save() Items
	restore(from Saved)
}

type sinkState interface {
	// prepare makes safe all that has been written, and returns what is not yet committed.
	prepare(checkpoint uint64) (Items, bool)
	commit(checkpoint uint64)
}

// Restore loads the chain's share of a snapshot, but for a source's splits, which Feed.Open takes.
func (c *Chain) Restore(from Saved) error {
	return c.step(func() {
		for _, h := range c.holders {
			h.restore(from)
		}
		k := c.keyed
		if k == nil {
			return
		}
		c.watermark = from.Watermark(k.id.UID)
		c.overtaken = c.watermark == EndOfTime
		if !c.overtaken { // otherwise the sources tell the real watermark again
			c.input.watermark = c.watermark
		}
		c.restoreKeyed(from)
	})
}

// Snapshot flushes a chain that is ready, prepares its sinks and freezes its state. With full, that
// shares no file with earlier checkpoints. Calls of Maintain, or FinishSnapshot, must follow.
func (c *Chain) Snapshot(checkpoint uint64, full bool) (Snapshot, error) {
	s := Snapshot{Watermark: c.realWatermark()}
	if c.overtaken && !c.ending {
		s.Watermark = EndOfTime
	}
	c.atBarrier = false
	err := c.step(func() {
		c.flush()
		for _, sink := range c.sinks {
			if c.err != nil {
				return
			}
			if items, ok := sink.prepare(checkpoint); ok {
				s.Items = append(s.Items, items)
			}
		}
		for _, h := range c.holders {
			s.Items = append(s.Items, h.save())
		}
		if c.source != nil {
			s.Items = append(s.Items, c.source.positions())
		}
		if c.keyed != nil && c.err == nil {
			s.Keyed, s.Attachable, s.Samples = c.keyed.store.BeginSnapshot(full), !c.keyed.lacksWakes, c.keyed.sampler.samples()
			c.keyed.frozen = s.Keyed
			c.keyed.frozenFor = checkpoint
		}
	})
	return s, err
}

// Maintain does a little of the work that keyed state needs beside records, and reports whether
// it could do more at once. If it must wait for something, the chain calls Wake.
func (c *Chain) Maintain() (more bool, err error) {
	if c.keyed == nil {
		return false, nil
	}
	err = c.step(func() { more = c.keyed.store.Work() })
	return more && err == nil, err
}

// FinishSnapshot does at once all that Maintain would do for a snapshot.
func (c *Chain) FinishSnapshot() error {
	return c.step(func() {
		if c.keyed != nil {
			c.keyed.store.FinishFlush()
		}
	})
}

// Commit publishes what the sinks prepared for a completed checkpoint and those before it.
func (c *Chain) Commit(checkpoint uint64) error {
	return c.step(func() {
		if k := c.keyed; k != nil && k.frozen != nil && k.frozenFor == checkpoint {
			k.frozen.MarkCompleted()
			k.frozen = nil
		}
		for _, sink := range c.sinks {
			sink.commit(checkpoint)
		}
	})
}
