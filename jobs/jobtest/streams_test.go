package jobtest_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// holding is what one subtask's list holds when an attempt starts.
type holding struct {
	Subtask  int
	Elements []int
}

func listJob(list *jobs.SubtaskList[int], start func(*jobs.Emitter[holding], jobs.Task)) func(*jobs.Job) {
	return func(j *jobs.Job) {
		to(jobs.StatefulFlatMap(from[int](j, "in").Rebalance(), "op", func(_ context.Context, task jobs.Task) (jobs.FlatMapper[int, holding], error) {
			return jobs.FlatMapper[int, holding]{
				FlatMap: func(out *jobs.Emitter[holding], n int) error { list.Append(out, n); return nil },
				Start: func(out *jobs.Emitter[holding]) error {
					out.Emit(holding{task.Subtask, list.Get(out)})
					start(out, task)
					return nil
				},
				End: func(out *jobs.Emitter[holding]) error { out.Emit(holding{task.Subtask, list.Get(out)}); return nil },
			}, nil
		}, list), "out")
	}
}

func TestASplitListIsSharedOutEvenlyOnARescaleAndKeptOtherwise(t *testing.T) {
	trials(t, 10, func(r trial) {
		job := jobtest.Start(r.T, listJob(jobs.SplitList[int]("list"), func(*jobs.Emitter[holding], jobs.Task) {}))
		subtasks := 1
		var all []int
		for range 6 {
			for range r.IntN(15) {
				jobtest.Source[int](job, "in").Feed(len(all))
				all = append(all, len(all))
			}
			snapshot := job.Snapshot()
			take[holding](job, "out")
			job.End()
			before := take[holding](job, "out")
			job.Restore(snapshot)
			inOrder(r, take[holding](job, "out"), before...)

			subtasks = 1 + (subtasks+r.IntN(11))%12
			rescale(job, subtasks)
			var held []int
			for _, h := range take[holding](job, "out") {
				held = append(held, h.Elements...)
				if len(h.Elements) != len(all)/subtasks && len(h.Elements) != len(all)/subtasks+1 {
					r.Errorf("one of %d subtasks has %d of %d elements", subtasks, len(h.Elements), len(all))
				}
			}
			inAnyOrder(r, held, all...)
		}
	})
}

func TestAUnionListIsGivenWholeToEverySubtask(t *testing.T) {
	list := jobs.UnionList[int]("list")
	job := jobtest.Start(t, listJob(list, func(out *jobs.Emitter[holding], task jobs.Task) {
		list.Set(out, slices.DeleteFunc(list.Get(out), func(n int) bool { return n%task.Parallelism != task.Subtask }))
	}), jobtest.Parallelism(3))
	jobtest.Source[int](job, "in").Feed(0, 1, 2, 3, 4)
	take[holding](job, "out")
	for _, subtasks := range []int{3, 7, 2, 1} {
		rescale(job, subtasks)
		held := take[holding](job, "out")
		equal(t, "subtasks", len(held), subtasks)
		for _, h := range held {
			inAnyOrder(t, h.Elements, 0, 1, 2, 3, 4)
		}
	}
}

var rules = jobs.Broadcast[string, map[string]int]("rules")

func rulesJob(process func(*say, event) error) func(*jobs.Job) {
	return func(j *jobs.Job) {
		control := jobs.UpdatedBy(rules, timed(j, "rules", jobs.Watermarks{}), func(all *map[string]int, rule event) error {
			if rule.ID < 0 {
				return errors.New("the limit is negative")
			} else if *all == nil {
				*all = map[string]int{}
			}
			(*all)[rule.Key] = rule.ID
			return nil
		})
		to(jobs.Process(byKey(timed(j, "in", jobs.Watermarks{})), "op", process, control), "out")
	}
}

func TestEverySubtaskHasTheBroadcastStateAndControlHoldsNoWatermark(t *testing.T) {
	trials(t, 10, func(r trial) {
		job := r.start(rulesJob(func(c *say, _ event) error {
			c.Emit(fmt.Sprint(rules.Get(c), c.Watermark()))
			return nil
		}))
		want := map[string]int{}
		in := jobtest.Source[event](job, "in")
		in.Watermark(-1)
		for now := range int64(50) {
			rule := (event{Key: pick(r, keys...), ID: r.IntN(9)})
			if r.IntN(3) == 0 {
				jobtest.Source[event](job, "rules").Split(pick(r, "a", "b")).Feed(rule)
				want[rule.Key] = rule.ID
			}
			r.disturb(job)
			in.Feed(event{Key: pick(r, keys...), Time: now + 1})
			inOrder(r, take[string](job, "out"), fmt.Sprint(want, map[bool]int64{true: -1, false: now - 1}[now == 0]))
		}
	})
}

func TestFaultsOfABroadcastStateAreNamed(t *testing.T) {
	job := jobtest.Start(t, rulesJob(func(c *say, _ event) error { rules.Get(c)["a"]++; return nil }), jobtest.Parallelism(2))
	control := jobtest.Source[event](job, "rules")
	control.Feed(event{Key: "a"})
	sound := job.Snapshot()
	jobtest.Source[event](job, "in").Feed(event{})
	mentions(t, job.Try(func() { job.Snapshot() }), `"rules"`, "differs between subtasks")
	job.Restore(sound)
	mentions(t, job.Try(func() { control.Feed(event{ID: -1}) }), `operator "op"`, `state "rules"`, "the limit is negative")
}

func TestSideOutputsCarryTheirOwnTypeAndTime(t *testing.T) {
	odd, names, unread := jobs.Side[event]("odd"), jobs.Side[string]("names"), jobs.Side[int]("unread")
	job := jobtest.Start(t, func(j *jobs.Job) {
		even := jobs.FlatMap(timed(j, "in", jobs.Watermarks{}), func(out *jobs.Emitter[int], e event) error {
			names.Emit(out, e.Key)
			unread.Emit(out, e.ID)
			if e.ID%2 == 1 {
				odd.Emit(out, e)
			} else {
				out.Emit(e.ID)
			}
			return nil
		})
		to(even, "even")
		to(jobs.SideOf(even, names), "names")
		report(collected(jobs.SideOf(even, odd), "windows", jobs.Tumbling(10*ms)))
	}, jobtest.Parallelism(2))
	jobtest.Source[event](job, "in").Feed(event{"a", 1, 5}, event{"b", 2, 10})
	inOrder(t, take[int](job, "even"), 2)
	inOrder(t, take[string](job, "names"), "a", "b")
	inOrder(t, take[firing](job, "out"), firing{"a", 0, 10, []int{1}})
}

func TestARecordThatDoesNotDecodeFailsTheJobUnlessItIsSkippedOrConsumed(t *testing.T) {
	bad := jobs.Rejected{Position: "events:7", Bytes: []byte("\xff{"), Cause: "not JSON"}
	reject := func(entry func(*jobs.Job)) (*jobtest.Job, error) {
		job := jobtest.Start(t, entry)
		return job, job.Try(func() { jobtest.Source[event](job, "in").Split("a").Reject(bad) })
	}
	_, err := reject(func(j *jobs.Job) { from[event](j, "in") })
	mentions(t, err, `operator "in"`, "events:7: not JSON")
	equal(t, "permanent", jobtest.IsPermanent(err), true)
	_, err = reject(func(j *jobs.Job) { from[event](j, "in", jobs.SkipMalformed(true)) })
	equal(t, "the error", err, nil)
	job, err := reject(func(j *jobs.Job) { to(jobs.Rejects(from[event](j, "in")), "out") })
	equal(t, "the error", err, nil)
	bad.Split = "a"
	inOrder(t, take[jobs.Rejected](job, "out"), bad)
}

func TestADiamondAndAStreamUnitedWithItselfGiveEveryCopy(t *testing.T) {
	trials(t, 8, func(r trial) {
		job := r.start(func(j *jobs.Job) {
			in := timed(j, "in", jobs.Watermarks{})
			far := jobs.Process(byKey(in), "far", func(c *jobs.Context[string, event], e event) error { c.Emit(e); return nil })
			report(collected(in.Union(in, far, jobs.Filter(in.Rebalance(), func(event) bool { return true })), "windows", jobs.Tumbling(5*ms)))
		})
		var want []firing
		for id := range 40 {
			jobtest.Source[event](job, "in").Feed(event{"a", id, int64(5 * id)})
			r.disturb(job)
			inOrder(r, take[firing](job, "out"), want...)
			want = []firing{{"a", int64(5 * id), int64(5*id + 5), []int{id, id, id, id}}}
		}
		inOrder(r, take[event](job, "late"))
	})
}

func TestRebalanceSpreadsRecordsEvenly(t *testing.T) {
	for _, batch := range []int{1, 12_000} {
		job := jobtest.Start(t, func(j *jobs.Job) {
			to(jobs.FlatMapWith(timed(j, "in", jobs.Watermarks{}).Rebalance(), func(_ context.Context, task jobs.Task) (jobs.FlatMapper[event, int], error) {
				return jobs.FlatMapper[event, int]{FlatMap: func(out *jobs.Emitter[int], _ event) error { out.Emit(task.Subtask); return nil }}, nil
			}), "out")
		}, jobtest.Parallelism(4), jobtest.Batch(batch))
		jobtest.Source[event](job, "in").Feed(make([]event, 12_000)...)
		shares := map[int]int{}
		for _, subtask := range take[int](job, "out") {
			shares[subtask]++
		}
		if counts := slices.Sorted(maps.Values(shares)); len(counts) != 4 || counts[0] < 2850 || counts[3] > 3150 {
			t.Errorf("the subtasks had %v", shares)
		}
	}
}
