package jobtest_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// splitInput is the events of one split of the source "left" or "right".
type splitInput struct {
	source, id string
	events     []event
}

// splitsWithinDelay makes splits whose events are at most joinDelay out of order. Their times are
// even and the sessions' gap is odd, since a session that ends just where another begins may or may not take that in.
func splitsWithinDelay(r trial) (splits []splitInput) {
	for i := range 2 + r.IntN(5) {
		s := splitInput{source: []string{"left", "right"}[i%2], id: fmt.Sprint(i)}
		front := 2 * r.Int64N(40)
		for n := range r.IntN(30) {
			front += 2 * r.Int64N(5)
			s.events = append(s.events, event{pick(r, keys[:3]...), 100*i + n, front - 2*r.Int64N(joinDelay/2+1)})
		}
		splits = append(splits, s)
	}
	return splits
}

// everyUseOfTime has each kind of window and join, and windows of the results of windows.
func everyUseOfTime(j *jobs.Job) {
	w := jobs.Watermarks{Delay: joinDelay * ms}
	left, right := timed(j, "left", w), timed(j, "right", w)
	both := left.Union(right)
	tumbling := collected(left, "tumbling", jobs.Tumbling(10*ms).AllowLateness(4*ms))
	firsts := jobs.FlatMap(tumbling, func(out *jobs.Emitter[event], f firing) error {
		out.Emit(event{ID: f.IDs[0]})
		return nil
	})
	to(tumbling.Union(
		collected(both, "sliding", jobs.Sliding(12*ms, 5*ms)),
		aggregated(both.Rebalance(), "sessions", jobs.Sessions(7*ms).AllowLateness(3*ms)),
		collected(firsts.Union(right), "again", jobs.Tumbling(25*ms)),
	), "windows")
	to(jobs.IntervalJoin(byKey(left), byKey(right), "interval", -4*ms, 9*ms, joinPair).Union(
		jobs.WindowJoin(byKey(left), byKey(right), "joined", jobs.Tumbling(20*ms), joinPair),
	), "pairs")
}

// interleave feeds the splits in a random order and layout, and returns the sorted results.
func interleave(r trial, splits []splitInput) []string {
	job := r.start(everyUseOfTime)
	input := func(s splitInput) *jobtest.Input[event] { return jobtest.Source[event](job, s.source).Split(s.id) }
	for _, s := range splits {
		input(s)
	}
	for unread := slices.Clone(splits); len(unread) > 0; r.disturb(job) {
		i := r.IntN(len(unread))
		s := &unread[i]
		count := min(pick(r, 1, 3, 100), len(s.events))
		input(*s).Feed(s.events[:count]...)
		s.events = s.events[count:]
		if len(s.events) == 0 {
			input(*s).Idle()
			unread = slices.Delete(unread, i, i+1)
		}
	}
	job.End()
	return slices.Sorted(slices.Values(slices.Concat(printed(take[firing](job, "windows")), printed(take[pair](job, "pairs")))))
}

func TestInputWithinTheDelayGivesOneResultHoweverItsSplitsInterleave(t *testing.T) {
	trials(t, 15, func(r trial) {
		splits := splitsWithinDelay(r)
		want := interleave(r, splits)
		if len(want) == 0 {
			r.Fatal("there are no results")
		}
		for range 3 {
			inOrder(r, interleave(r, splits), want...)
		}
	})
}

func TestANewSplitHoldsTheWatermarkWhicheverSubtaskReadsIt(t *testing.T) {
	for subtasks := 1; subtasks <= 4; subtasks++ {
		job := jobtest.Start(t, windowJob(jobs.Tumbling(10*time.Millisecond), jobs.Watermarks{}), jobtest.Parallelism(subtasks))
		in := jobtest.Source[event](job, "in")
		ahead, behind := in.Split("ahead"), in.Split("behind")
		ahead.Feed(event{"a", 1, 1000})
		behind.Feed(event{"a", 2, 10})
		added := in.Split("added")
		behind.Feed(event{"a", 3, 1000})
		added.Feed(event{"a", 4, 20})
		inOrder(t, take[event](job, "late"))
	}
}
