package operator

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// tally is a key's open count window: its number of records, and their earliest and latest times. Snapshots store the
// names of this type and its fields.
type tally[Acc any] struct {
	Count, First, Last int64
	Acc                Acc
}

type countWindows[In, Acc any] struct {
	windowing[In, Acc]
	tallies store.Value[tally[Acc]]
	values  *codec.Codec[tally[Acc]]
}

func declareCountWindows[In, Acc any](name string, w Windows, records *codec.Codec[In]) *State {
	declared, tallies := declare[tally[Acc]](name, WindowsKind, true)
	declared.open = func(l *Local) opened {
		c := &countWindows[In, Acc]{windowing: newWindowing[In, Acc](l, w, records), values: tallies}
		state := newState(l, name, false, tallies)
		c.tallies.Init(l.core.store, state, tallies)
		enableSpilling(&c.windowing, state, tallies, func(t *tally[Acc]) *Acc { return &t.Acc })
		l.core.sampler.watch(state, c.tallies.Has)
		l.core.endHooks = append(l.core.endHooks, c.close)
		state.Timing = w.timing()
		state.Load = loadWithParts(&c.tallies, tallies, func() {}, func(_ tally[Acc], part []byte) error { return c.parts.load(0, part) })
		l.core.setMergeRule(state, mergeRule{kind: WindowsKind, merge: func([]byte, bool, []byte) error { return errCountWindows }})
		return Windower[In, Acc](c)
	}
	return declared
}

func (c *countWindows[In, Acc]) Add(record In) error {
	t := c.local.chain.time
	open, existed := c.tallies.Edit()
	if !existed {
		open.First, open.Last = t, t
	}
	open.Count++
	open.First = min(open.First, t)
	open.Last = max(open.Last, t)
	err := c.WindowFuncs.Add(&open.Acc, record)
	if err == nil && open.Count == c.Size {
		c.close()
	} else if c.parts != nil && c.isFull(&open.Acc, record) {
		spill(c.parts, 0, c.values, *open, &open.Acc)
	}
	return err
}

func (c *countWindows[In, Acc]) close() {
	if !c.tallies.Has() { // at the end of input, the key may have only windows of another size
		return
	}
	open, _ := c.tallies.Edit()
	acc, err := c.withParts(&open.Acc, 0, 0)
	c.fire(open.First, open.Last, acc, err)
	c.tallies.Delete()
	c.parts.dropThrough(0)
}
