package actors

import (
	"context"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// saved is a snapshot as operators restore from it. With none, it is empty.
type saved struct {
	*savepoint.Snapshot
	ctx      context.Context
	progress *restoreProgress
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

func (s saved) Tables(uid string, groups keygroups.Range) (store.Tables, bool) {
	tables, ok := s.Snapshot.Tables(s.ctx, uid, groups)
	if !ok {
		return tables, false
	}
	entriesPerByte := float64(s.progress.stored) / float64(max(s.RunBytes(), 1))
	open := tables.Open
	tables.Open = func() ([]store.SavedRun, error) {
		runs, err := open()
		for i := range runs {
			runs[i].File = countedFile{runs[i].File, s.progress, entriesPerByte}
		}
		return runs, err
	}
	return tables, true
}

func (s saved) Entries(uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	const batch = 256 // so that subtasks do not contend for the counter
	var visited uint64
	defer func() { s.progress.add(visited % batch) }()
	return s.Read(s.ctx, uid, groups, states, func(e *store.Entry) error {
		visited++
		if visited%batch == 0 {
			s.progress.add(batch)
		}
		return visit(e)
	})
}

// Uncounted implements operator.ProgressCounter.
func (s saved) Uncounted() (_ operator.Saved, count func(entries uint64)) {
	count = s.progress.add
	s.progress = new(restoreProgress)
	return s, count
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
