package jobtest

import (
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/store"
)

// Batch has Feed offer so many records at a time.
func Batch(records int) Option { return Option{func(s *settings) { s.batch = records }} }

// Backend keeps state above a backing, within so many bytes. With nil it is in memory.
func Backend(backing store.Backing, bytes int64) Option {
	return Option{func(s *settings) {
		s.newBacking = nil
		s.budget = nil
		if backing != nil {
			s.newBacking = func() store.Backing { return backing }
			s.budget = store.NewBudget(bytes)
		}
	}}
}

// ResetWatermarks does to a snapshot what --reset-watermarks does.
func (s *Snapshot) ResetWatermarks() *Snapshot {
	for _, o := range s.operators {
		o.watermark = operator.StartOfTime
		for i := range o.state(operator.SplitsState).items {
			o.state(operator.SplitsState).items[i].Watermark = operator.StartOfTime
		}
	}
	return s
}

// Loaded has a restore load a snapshot entry by entry, as it would after a change of schema.
func (s *Snapshot) Loaded() *Snapshot {
	for _, o := range s.operators {
		o.mustLoad = true
	}
	return s
}
