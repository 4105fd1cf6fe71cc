package jobtest_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// This file runs one input through every kind of state, in many layouts and with restores on the way. Each run must give one output.

// digest stands for some numbers in their order.
func digest(numbers ...int) (d struct{ Count, Sum int }) {
	for _, n := range numbers {
		d.Count++
		d.Sum = d.Sum*31 + n
	}
	return d
}

func digestOf(events []event) string {
	return fmt.Sprint(digest(idsAsTheyCame(events, func(e event) int { return e.ID })...))
}

// noteCrossing reports a collection that has just left its key's row, or returned to it.
func noteCrossing(c *say, name string, before, after int) {
	const large, small = 257, 63
	if before < large && after >= large {
		c.Emit(name + " becomes large")
	}
	if before >= large && after <= small {
		c.Emit(name + " becomes small")
	}
}

// collections grows a key's list, map and timers by hundreds of elements at a time, and shrinks them again.
func collections(in jobs.Stream[event], rules jobs.Stream[int], uid string, options ...jobs.StateOption) jobs.Stream[string] {
	value := jobs.Value[string, []int]("value", options...)
	rule := jobs.Broadcast[string, []int]("rule")
	control := jobs.UpdatedBy(rule, rules, func(all *[]int, n int) error { *all = append(*all, n); return nil })
	list := jobs.ListOf[string, int]("list", options...)
	table := jobs.MapOf[string, string, int]("map", options...)
	sum := jobs.Reducing[string]("sum", func(a, b int) int { return a + b }, options...)
	count := jobs.Aggregating[string]("count", func(n int, _ event) int { return n + 1 }, options...)
	timers := jobs.EventTimers[string]("timers")
	alarms := jobs.ProcessingTimers[string]("alarms")
	describe := func(c *say) string {
		var entries int
		for name, n := range table.All(c) {
			entries += n * int(crc32.ChecksumIEEE([]byte(name)))
		}
		return fmt.Sprint(uid, c.Key(), digest(value.Get(c)...), digest(rule.Get(c)...), sum.Get(c), count.Get(c),
			list.Len(c), digest(slices.Collect(list.All(c))...), table.Len(c), entries)
	}
	return jobs.ProcessWith(byKey(in), uid, jobs.Processor[string, event, string]{
		Process: func(c *say, e event) error {
			random := rand.New(rand.NewPCG(uint64(e.ID), 2))
			value.Set(c, append(value.Get(c), e.ID))
			sum.Add(c, e.ID)
			count.Add(c, e)
			listLen, tableLen := list.Len(c), table.Len(c)
			size := []int{1, 1, 1, 5, 5, 700}[random.IntN(6)]
			switch random.IntN(12) {
			case 0, 1:
				for i := range size {
					list.Append(c, e.ID+i)
				}
			case 2, 3, 4:
				list.DropFirst(c, 2*size)
			case 5, 6:
				for range size {
					table.Put(c, fmt.Sprint("entry ", random.IntN(1000)), e.ID)
				}
			case 7:
				for name, n := range table.All(c) {
					if size > 1 || n%2 == 0 {
						table.Delete(c, name)
					}
				}
			case 8:
				for range size {
					timers.Set(c, jobs.Time(e.Time+random.Int64N(600)))
				}
			case 9:
				for i := range size {
					timers.Delete(c, jobs.Time(e.Time+int64(i)))
				}
			case 10:
				value.Clear(c)
			case 11:
				alarms.Set(c, c.Now()+jobs.Time(25*(1+random.Int64N(20))))
			}
			noteCrossing(c, uid+" list", listLen, list.Len(c))
			noteCrossing(c, uid+" map", tableLen, table.Len(c))
			c.Emit(fmt.Sprint(e.ID, describe(c)))
			return nil
		},
		OnTimer: func(c *say, timer jobs.Timer) error {
			c.Emit(fmt.Sprint(uid, c.Key(), " at ", timer.Time, list.Len(c), table.Len(c)))
			return nil
		},
		End: func(c *say) error {
			c.Emit(describe(c))
			return nil
		},
	}.Open, value, list, table, sum, count, timers, alarms, control)
}

// subtaskLists holds each record's id in both kinds of list, until the input ends.
func subtaskLists(in jobs.Stream[event]) jobs.Stream[string] {
	split := jobs.SplitList[int]("split")
	union := jobs.UnionList[int]("union")
	return jobs.StatefulFlatMap(in.Rebalance(), "lists", func(_ context.Context, task jobs.Task) (jobs.FlatMapper[event, string], error) {
		return jobs.FlatMapper[event, string]{
			Start: func(e *jobs.Emitter[string]) error {
				union.Set(e, slices.DeleteFunc(union.Get(e), func(id int) bool { return id%task.Parallelism != task.Subtask }))
				return nil
			},
			FlatMap: func(e *jobs.Emitter[string], record event) error {
				split.Append(e, record.ID)
				union.Append(e, record.ID)
				return nil
			},
			End: func(e *jobs.Emitter[string]) error {
				for _, id := range slices.Concat(split.Get(e), union.Get(e)) {
					e.Emit(fmt.Sprint("lists ", id))
				}
				return nil
			},
		}, nil
	}, split, union)
}

func everyKindOfState(j *jobs.Job) {
	in := timed(j, "in", jobs.Watermarks{Delay: 20 * time.Millisecond})
	rules := from[int](j, "rules")
	out := collections(in, rules, "lasting").Union(subtaskLists(in),
		collections(in, rules, "by-clock", jobs.TTL(400*time.Millisecond)), collections(in, rules, "by-event", jobs.EventTimeTTL(400*time.Millisecond)))
	for i, windows := range []jobs.Windows{
		jobs.Tumbling(2 * time.Second).AllowLateness(10 * time.Millisecond),
		jobs.Sliding(1500*time.Millisecond, 400*time.Millisecond),
		jobs.Sessions(15 * time.Millisecond),
		jobs.Counting(600),
	} {
		uid := fmt.Sprint("windows-", i)
		out = out.Union(jobs.Collect(byKey(in), uid, windows, func(c *say, w jobs.Window, all []event) error {
			c.Emit(fmt.Sprint(uid, c.Key(), w, digestOf(all)))
			return nil
		}))
	}
	ids := jobs.Aggregator[event, []int]{
		Add:   func(acc *[]int, e event) error { *acc = append(*acc, e.ID); return nil },
		Merge: func(acc *[]int, later []int) error { *acc = append(*acc, later...); return nil },
	}
	out = out.Union(jobs.Aggregate(byKey(in), "slices", jobs.Sliding(70*time.Millisecond, 20*time.Millisecond), ids, func(c *say, w jobs.Window, all []int) error {
		c.Emit(fmt.Sprint("slices", c.Key(), w, digest(all...)))
		return nil
	}))
	// The join has no late records, since which those are depends on how its inputs interleave.
	onTime := timed(j, "join", jobs.Watermarks{Delay: 300 * time.Millisecond})
	rare := jobs.Filter(onTime, func(e event) bool { return e.ID%100 == 0 })
	to(out.Union(jobs.IntervalJoin(byKey(onTime), byKey(rare), "interval", -time.Second, time.Second, func(c *say, left, right event) error {
		c.Emit(fmt.Sprint("interval ", left.ID, right.ID))
		return nil
	})), "out")
}

// busyInput has one key with most of the records, some that are too long to lie in a row, and some records that are late.
func busyInput(random *rand.Rand) (events []event) {
	for id := range 2500 {
		key := "busy"
		if random.IntN(3) == 0 {
			n := random.IntN(60)
			key = fmt.Sprint(strings.Repeat("k", n), n)
		}
		events = append(events, event{Key: key, ID: id, Time: int64(1000 + id - random.IntN(30))})
	}
	return events
}

// outputOf calls between after each portion of the input.
func outputOf(job *jobtest.Job, events []event, between func()) []string {
	for portion := range slices.Chunk(events, 50) {
		jobtest.Source[int](job, "rules").Feed(portion[0].ID)
		jobtest.Source[event](job, "in").Feed(portion...)
		jobtest.Source[event](job, "join").Feed(portion...)
		job.Advance(50 * time.Millisecond)
		between()
	}
	job.End()
	return slices.Sorted(slices.Values(take[string](job, "out")))
}

func TestEveryKindOfStateGivesOneOutputWhateverItsLayoutAndItsRestores(t *testing.T) {
	trials(t, 4, func(r trial) {
		events := busyInput(r.Rand)
		want := outputOf(jobtest.Start(r.T, everyKindOfState, jobtest.Parallelism(1)), events, func() {})
		for _, crossing := range []string{"list becomes large", "list becomes small", "map becomes large", "map becomes small"} {
			equal(r, crossing, slices.Contains(want, "lasting "+crossing), true)
		}
		layout := func() []jobtest.Option {
			backend := pick(r, jobtest.Backend(nil, 0), jobtest.Backend(r.db, 1<<30), jobtest.Backend(r.db, 600<<10), jobtest.Backend(r.db, 100<<10))
			return []jobtest.Option{jobtest.Parallelism(pick(r, 1, 2, 3)), jobtest.Batch(pick(r, 1, 100)), backend}
		}
		job := jobtest.Start(r.T, everyKindOfState, layout()...)
		got := outputOf(job, events, func() {
			switch r.IntN(8) {
			case 0, 1:
				job.Snapshot()
			case 2:
				job.Restore(job.Snapshot(), layout()...)
			case 3:
				job.Restore(job.Snapshot().Loaded(), layout()...)
			}
		})
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				r.Fatalf("result %d is %q, want %q", i, got[i], want[i])
			}
		}
		equal(r, "the number of results", len(got), len(want))
	})
}
