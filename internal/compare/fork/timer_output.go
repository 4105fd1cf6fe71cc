package fork

import (
	"context"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// timerOutput holds the records that a subtask's timers and windows emit in one go, and gives them back by key.
//
// Keys that are due together fire in an order that depends on which rows are in memory. A job is promised no order between
// keys, but two sides must have the same one, in case a later operator depends on it.
type timerOutput struct {
	outputs []*graph.Link
	scratch string
	sorter  *savepoint.Sorter // nil while it holds nothing
	held    int64
}

// hold takes a batch for one of the outputs. Those of one key keep their order.
func (t *timerOutput) hold(key []byte, output int, b operator.Batch) error {
	encoded, err := t.outputs[output].Route.Encode(b)
	if err != nil {
		return err
	}
	if t.sorter == nil {
		t.sorter = savepoint.NewSorter(1, t.scratch)
	}
	t.held++
	hash := store.NumberKey(int64(keygroups.Hash(key))) // a key may be too long for an entry that has a subkey
	number := store.NumberKey(t.held)
	entry := store.Entry{Key: store.JoinKey(nil, hash[:], number[:]), Value: encoded}
	return t.sorter.Add(&savepoint.Sorted{Entry: entry, Line: uint64(output)}, store.EntryShape{Nested: true})
}

// release delivers all that is held.
func (t *timerOutput) release(ctx context.Context, deliver func(output int, b operator.Batch)) error {
	if t.sorter == nil {
		return nil
	}
	defer t.discard()
	return t.sorter.Each(ctx, func(e *savepoint.Sorted) error {
		output := int(e.Line)
		b, err := t.outputs[output].Route.Decode(e.Value)
		if err == nil {
			deliver(output, b)
		}
		return err
	})
}

func (t *timerOutput) discard() {
	if t.sorter != nil {
		t.sorter.Close()
		t.sorter = nil
	}
}
