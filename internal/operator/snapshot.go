package operator

import "github.com/weir-io/weir/store"

// The names of the states that the engine keeps for sources and sinks.
const (
	SplitsState       = "splits"
	TransactionsState = "transactions"
)

// Item is one element of a state that is not keyed: a split's position, or a
// prepared transaction.
type Item struct {
	ID    string
	Value []byte
	// Records is how many records of the split came before the position.
	Records uint64
}

// Items is one subtask's part of a state that is not keyed.
type Items struct {
	UID, State string
	Items      []Item
}

// Snapshot is a chain's state at a barrier. It shares nothing that the chain will change.
type Snapshot struct {
	Items []Items
	// Keyed is nil unless the chain's head is a keyed operator. The taker closes it.
	Keyed *store.Snapshot
}

type keyedState interface {
	state() *store.Store
	finish() bool
}

type sinkState interface {
	// prepare makes safe all that has been written, and returns what is not yet committed.
	prepare(checkpoint uint64) (Items, bool)
	commit(checkpoint uint64)
}

// Store returns the state of the chain's head, or nil if that is not keyed.
func (c *Chain) Store() *store.Store {
	if c.keyed == nil {
		return nil
	}
	return c.keyed.state()
}

// Snapshot flushes the chain, prepares its sinks and freezes its state.
func (c *Chain) Snapshot(checkpoint uint64) (Snapshot, error) {
	var s Snapshot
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
		if c.source != nil {
			s.Items = append(s.Items, c.source.positions())
		}
		if c.keyed != nil && c.err == nil {
			s.Keyed = c.keyed.state().Freeze()
		}
	})
	return s, err
}

// Commit publishes what the sinks prepared for a completed checkpoint and those before it.
func (c *Chain) Commit(checkpoint uint64) error {
	return c.step(func() {
		for _, sink := range c.sinks {
			sink.commit(checkpoint)
		}
	})
}
