package jobtest_test

import (
	"fmt"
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
		d.Count, d.Sum = d.Count+1, d.Sum*31+n
	}
	return d
}

// collections grows a key's list, map and timers by hundreds of elements at a time, and shrinks them again.
// The spare state is there to be dropped, which makes a restore load each entry.
func collections(in jobs.Stream[event], uid string, options ...jobs.StateOption) jobs.Stream[string] {
	value, spare := jobs.Value[string, []int]("value", options...), jobs.Value[string, int]("spare")
	list, table := jobs.ListOf[string, int]("list", options...), jobs.MapOf[string, string, int]("map", options...)
	sum := jobs.Reducing[string]("sum", func(a, b int) int { return a + b }, options...)
	timers := jobs.EventTimers[string]("timers")
	describe := func(c *say) string {
		var entries int
		for name, n := range table.All(c) {
			entries += n * len(name)
		}
		return fmt.Sprint(uid, c.Key(), digest(value.Get(c)...), sum.Get(c), list.Len(c), digest(slices.Collect(list.All(c))...), table.Len(c), entries)
	}
	return jobs.ProcessWith(byKey(in), uid, jobs.Processor[string, event, string]{
		Process: func(c *say, e event) error {
			random := rand.New(rand.NewPCG(uint64(e.ID), 2))
			value.Set(c, append(value.Get(c), e.ID))
			sum.Add(c, e.ID)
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
			}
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
	}.Open, value, spare, list, table, sum, timers)
}

func everyKindOfState(j *jobs.Job) {
	in := timed(j, "in", jobs.Watermarks{Delay: 20 * time.Millisecond})
	out := collections(in, "lasting").Union(
		collections(in, "by-clock", jobs.TTL(400*time.Millisecond)), collections(in, "by-event", jobs.EventTimeTTL(400*time.Millisecond)))
	for uid, windows := range map[string]jobs.Windows{
		"tumbling": jobs.Tumbling(2 * time.Second).AllowLateness(10 * time.Millisecond),
		"sliding":  jobs.Sliding(1500*time.Millisecond, 400*time.Millisecond),
		"sessions": jobs.Sessions(15 * time.Millisecond),
		"counting": jobs.Counting(600),
	} {
		out = out.Union(jobs.Collect(byKey(in), uid, windows, func(c *say, w jobs.Window, all []event) error {
			c.Emit(fmt.Sprint(uid, c.Key(), w, digest(idsOf(all)...)))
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
				job.Restore(job.Snapshot(), append(layout(), jobtest.Drop("lasting/spare", "by-clock/spare", "by-event/spare"))...)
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
