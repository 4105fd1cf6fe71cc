package actors

import (
	"context"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// Describe returns a job's schema, in the form that snapshots store it.
func Describe(g *graph.Graph, layout *graph.Layout) []*wire.Operator {
	var operators []*wire.Operator
	for _, n := range g.Nodes {
		if !n.Stateful {
			continue
		}
		o := &wire.Operator{Uid: n.UID, Name: n.Name, Parallelism: uint32(layout.Parallelism(n))}
		for _, s := range n.States {
			o.States = append(o.States, &wire.State{
				Name: s.Name, Kind: wire.State_Kind(s.Kind), Setting: s.Setting, Topics: s.Topics,
				Key: savepoint.StoredSchema(s.Key), Sub: savepoint.StoredSchema(s.Sub), Value: savepoint.StoredSchema(s.Value),
			})
		}
		operators = append(operators, o)
	}
	return operators
}

// saved is a snapshot as operators restore from it. With none, it is empty.
type saved struct {
	*savepoint.Snapshot
	ctx context.Context
}

func (s saved) Items(uid, state string) (items []operator.Item, parallelism int) {
	for _, item := range s.State(uid, state).GetItems() {
		items = append(items, operator.Item{
			ID: item.Id, Value: append([]byte{}, item.Value...), Records: item.Records, Watermark: watermarkOf(item.Watermark),
		})
	}
	return items, int(s.Operator(uid).GetParallelism())
}

func (s saved) Watermark(uid string) int64 {
	if o := s.Operator(uid); o != nil {
		return watermarkOf(o.Watermark)
	}
	return operator.StartOfTime
}

func (s saved) Entries(uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	return s.Read(s.ctx, uid, groups, states, visit)
}

func watermarkOf(stored *int64) int64 {
	if stored == nil {
		return operator.StartOfTime
	}
	return *stored
}

func storedWatermark(watermark int64) *int64 {
	if watermark == operator.StartOfTime {
		return nil
	}
	return &watermark
}

func storedItems(items operator.Items) *wire.Operator {
	state := &wire.State{Name: items.State}
	for _, item := range items.Items {
		stored := &wire.Item{Id: item.ID, Value: item.Value, Records: item.Records}
		if items.HaveWatermarks {
			stored.Watermark = storedWatermark(item.Watermark)
		}
		state.Items = append(state.Items, stored)
	}
	return &wire.Operator{Uid: items.UID, States: []*wire.State{state}}
}
