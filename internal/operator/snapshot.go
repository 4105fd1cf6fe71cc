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
	// Address says where to find a split of a tracked source. It is not stored.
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
	// Keyed is nil unless the chain's head is a keyed operator. The caller must close it.
	Keyed *store.Snapshot
	// Attachable says that a restore may attach Keyed's tables instead of loading their entries.
	Attachable bool
	// Samples say how often the keyed operator's records find existing state.
	Samples []StateSamples
	// Watermark is the watermark to restore. It is EndOfTime if the chain's sources ended before the job's others.
	// After a drain it is the real watermark instead, so that the job can continue with more input.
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

// BadEntryError is the error of Saved.Entries for an entry that it could not convert. It carries the entry, so that the
// caller can name the key.
type BadEntryError struct {
	Entry *store.Entry
	Cause error
}

func (e BadEntryError) Error() string { return e.Cause.Error() }

// operatorState is a state that job code declares and that is not keyed.
type operatorState interface {
	save() Items
	restore(from Saved)
}

type sinkState interface {
	// prepare makes everything written so far durable, and returns the transactions that are not yet committed.
	prepare(checkpoint uint64) (Items, bool)
	commit(checkpoint uint64)
}

// Restore loads the chain's share of a snapshot. A source's splits are the exception: Feed.Open takes those.
func (c *Chain) Restore(from Saved) error {
	return c.step(func() {
		for _, h := range c.operatorStates {
			h.restore(from)
		}
		k := c.keyed
		if k == nil {
			return
		}
		c.watermark = from.Watermark(k.id.UID)
		c.endedEarly = c.watermark == EndOfTime
		if !c.endedEarly { // if it had ended early, the sources send the real watermark again
			c.input.watermark = c.watermark
		}
		c.restoreKeyed(from)
	})
}

// Snapshot flushes a ready chain, prepares its sinks, and begins a snapshot of its state. With full, the snapshot
// shares no file with earlier checkpoints. The keyed state is written by later calls of Maintain, or by FinishSnapshot.
func (c *Chain) Snapshot(checkpoint uint64, full bool) (Snapshot, error) {
	s := Snapshot{Watermark: c.realWatermark()}
	if c.endedEarly && !c.ending {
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
		for _, h := range c.operatorStates {
			s.Items = append(s.Items, h.save())
		}
		if c.source != nil {
			s.Items = append(s.Items, c.source.positions())
		}
		if c.keyed != nil && c.err == nil {
			s.Keyed = c.keyed.store.BeginSnapshot(full)
			s.Attachable = !c.keyed.lacksWakeups
			s.Samples = c.keyed.sampler.samples()
			c.keyed.lastSnapshot = s.Keyed
			c.keyed.lastCheckpoint = checkpoint
		}
	})
	return s, err
}

// Maintain does one step of the store's background work, such as a flush. It reports whether another step could follow
// at once. If it has to wait for something, the chain calls Wake later.
func (c *Chain) Maintain() (more bool, err error) {
	if c.keyed == nil {
		return false, nil
	}
	err = c.step(func() { more = c.keyed.store.Work() })
	return more && err == nil, err
}

// FinishSnapshot blocks until the keyed state of the last Snapshot has been written.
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
		if k := c.keyed; k != nil && k.lastSnapshot != nil && k.lastCheckpoint == checkpoint {
			k.lastSnapshot.MarkCompleted()
			k.lastSnapshot = nil
		}
		for _, sink := range c.sinks {
			sink.commit(checkpoint)
		}
	})
}
