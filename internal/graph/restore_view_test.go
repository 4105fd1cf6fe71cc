package graph_test

import (
	"testing"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/jobs"
)

// drainedByVersion1 holds the watermarks of each source's splits, and none of its own for any keyed operator, as a plan leaves it.
type drainedByVersion1 struct {
	operator.Saved
	splits map[string][]int64
}

func (drainedByVersion1) Watermark(string) int64 { return wire.WatermarkOfSplits }

func (s drainedByVersion1) Items(uid, _ string) (items []operator.Item, parallelism int) {
	for _, watermark := range s.splits[uid] {
		items = append(items, operator.Item{Watermark: watermark})
	}
	return items, 1
}

type unopened struct{ jobs.Source[int, int] }

func TestTheEndOfTimeInAnOldSnapshotBecomesTheHighestWatermarkOfItsSplits(t *testing.T) {
	g, err := graph.Declare("job", graph.Arguments{}, func(j *graph.Job) {
		timed := func(uid string) jobs.Stream[int] {
			return jobs.From((*jobs.Job)(j), uid, unopened{}).WithEventTime(func(n int) jobs.Time { return jobs.Time(n) }, jobs.Watermarks{})
		}
		keyed := func(in jobs.Stream[int], uid string) jobs.Stream[int] {
			return jobs.Process(jobs.KeyBy(in, func(n int) int { return n }), uid, func(*jobs.Context[int, int], int) error { return nil })
		}
		keyed(keyed(timed("early"), "first").Union(timed("later")), "both")
		keyed(jobs.From((*jobs.Job)(j), "untimed", unopened{}), "timeless")
	})
	if err != nil {
		t.Fatal(err)
	}
	var origins []*wire.Origin
	for _, uid := range []string{"early", "later"} {
		origins = append(origins, &wire.Origin{Uid: uid, StoredUid: uid, State: operator.SplitsState, StoredState: operator.SplitsState})
	}
	from, err := g.RestoreView(drainedByVersion1{splits: map[string][]int64{"early": {30, 10}, "later": {20, 70}}}, origins)
	if err != nil {
		t.Fatal(err)
	}
	for uid, want := range map[string]int64{"first": 30, "both": 70, "timeless": operator.StartOfTime} {
		if got := from.Watermark(uid); got != want {
			t.Errorf("%s goes on from %d, want %d", uid, got, want)
		}
	}
}
