package monitor

import (
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/wire"
)

func TestAVertexHasTheWatermarkThatTheNextWouldSee(t *testing.T) {
	holding := func(at int64) *wire.Progress_Subtask { return &wire.Progress_Subtask{Watermark: &at} }
	resting := func(at int64) *wire.Progress_Subtask { return &wire.Progress_Subtask{Watermark: &at, Resting: true} }
	for _, c := range []struct {
		subtasks []*wire.Progress_Subtask
		want     int64 // 0 for none
	}{
		{[]*wire.Progress_Subtask{holding(5), holding(3), holding(9)}, 3},
		{[]*wire.Progress_Subtask{holding(5), resting(3), resting(9), {Resting: true}}, 5},
		{[]*wire.Progress_Subtask{resting(3), resting(9), {Resting: true}}, 9},
		{[]*wire.Progress_Subtask{holding(5), {}, resting(9)}, 0},
	} {
		for range 2 {
			var w watermarks
			for _, p := range c.subtasks {
				w.add(p)
			}
			if got := (&wire.Progress_Subtask{Watermark: w.combined}).GetWatermark(); got != c.want {
				t.Errorf("%v amount to %d, want %d", c.subtasks, got, c.want)
			}
			slices.Reverse(c.subtasks)
		}
	}
}
