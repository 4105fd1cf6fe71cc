package jobtest_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// probeJob has the operator "op" behind some shuffles, to show its watermark.
func probeJob(w jobs.Watermarks) func(*jobs.Job) {
	return func(j *jobs.Job) {
		pass := func(c *jobs.Context[string, event], e event) error { c.Emit(e); return nil }
		jobs.Process(byKey(jobs.Process(byKey(timed(j, "in", w)), "before", pass)), "op", pass, total)
	}
}

func watermarkIs(t testing.TB, job *jobtest.Job, want int64) {
	t.Helper()
	for _, key := range keys {
		equal(t, "the watermark", int64(jobtest.State(job, "op", key, func(c jobs.Keyed[string]) jobs.Time {
			return c.(*jobs.Context[string, event]).Watermark()
		})), want)
	}
}

func TestTheWatermarkIsThatOfTheSlowestSplit(t *testing.T) {
	trials(t, 15, func(r trial) {
		delay := r.Int64N(5)
		job := r.start(probeJob(jobs.Watermarks{Delay: time.Duration(delay) * ms}))
		var splits []*jobtest.Input[event]
		var marks []int64
		for i := range 1 + r.IntN(9) {
			splits = append(splits, jobtest.Source[event](job, "in").Split(fmt.Sprint(i)))
			marks = append(marks, math.MinInt64)
		}
		input := arrivals{trial: r}
		for range 60 {
			i := r.IntN(len(splits))
			e := input.next()
			splits[i].Feed(e)
			marks[i] = max(marks[i], e.Time-delay-1)
			r.disturb(job)
			watermarkIs(r, job, slices.Min(marks))
		}
		highest := slices.Max(marks)
		for _, i := range r.Perm(len(splits)) {
			splits[i].Idle()
			marks[i] = highest
			r.disturb(job)
			watermarkIs(r, job, slices.Min(marks))
		}
	})
}

func TestASplitGoesIdleByTheClockAndHoldsTheWatermarkAgainWhenItReturns(t *testing.T) {
	for subtasks := 1; subtasks <= 3; subtasks++ {
		job := jobtest.Start(t, probeJob(jobs.Watermarks{Idle: time.Second}), jobtest.Parallelism(subtasks))
		slow, fast := jobtest.Source[event](job, "in").Split("slow"), jobtest.Source[event](job, "in").Split("fast")
		slow.Feed(event{Time: 21})
		job.Advance(500 * ms)
		fast.Feed(event{Time: 31})
		job.Advance(499 * ms)
		watermarkIs(t, job, 20)
		job.Advance(ms)
		watermarkIs(t, job, 30)
		slow.Feed(event{Time: 22})
		fast.Feed(event{Time: 51})
		watermarkIs(t, job, 30)
		rescale(job, 4-subtasks)
		watermarkIs(t, job, 30)
		slow.Feed(event{Time: 41})
		watermarkIs(t, job, 40)
	}
}

func TestAWindowNeverFiresAgainAfterARestore(t *testing.T) {
	for _, windows := range []jobs.Windows{jobs.Tumbling(10 * ms), jobs.Sliding(10*ms, 5*ms), jobs.Sessions(5 * ms)} {
		job := jobtest.Start(t, windowJob(windows, jobs.Watermarks{}))
		in := jobtest.Source[event](job, "in")
		in.Feed(event{"a", 1, 1}, event{"a", 2, 2}, event{"a", 3, 15})
		if len(take[firing](job, "out")) == 0 {
			t.Fatal("no window fired")
		}
		rescale(job, 3)
		in.Split("new").Feed(event{"a", 4, 3})
		inOrder(t, take[firing](job, "out"))
		inOrder(t, take[event](job, "late"), event{"a", 4, 3})
	}
}

func TestMaxAheadKeepsATimeInTheFarFutureFromTheWatermark(t *testing.T) {
	w := jobs.Watermarks{MaxAhead: time.Second}
	start := func(entry func(*jobs.Job)) (*jobtest.Job, func()) {
		job := jobtest.Start(t, entry, jobtest.Clock(5000), jobtest.Batch(3))
		return job, func() {
			jobtest.Source[event](job, "in").Feed(event{Time: 6000}, event{Time: 6001}, event{Time: math.MaxInt64})
		}
	}
	job, feed := start(probeJob(w))
	err := job.Try(feed)
	mentions(t, err, `operator "in"`, "record 2", "1970-01-01T00:00:06Z", "more than 1s ahead")
	equal(t, "permanent", jobtest.IsPermanent(err), true)

	job, feed = start(func(j *jobs.Job) {
		in := timed(j, "in", w)
		jobs.Process(byKey(in), "op", func(*jobs.Context[string, event], event) error { return nil })
		to(jobs.Rejects(in), "rejects")
	})
	feed()
	watermarkIs(t, job, 5999)
	equal(t, "records rejected", len(take[jobs.Rejected](job, "rejects")), 2)
}

// Each of these makes a record with id 7 that has no event time, on its way to a window that has a watermark.
func TestARecordWithNoTimeIsNeverLate(t *testing.T) {
	type emitter = jobs.Emitter[event]
	drop := func(*emitter, event) error { return nil }
	emit := func(out *emitter) error { out.Emit(event{ID: 7}); return nil }
	feedUntimed := func(job *jobtest.Job) { jobtest.Source[event](job, "untimed").Feed(event{ID: 7}) }
	for name, c := range map[string]struct {
		make  func(j *jobs.Job, in jobs.Stream[event]) jobs.Stream[event]
		cause func(*jobtest.Job)
		want  int
	}{
		"a timer that fell due during a stop": {func(_ *jobs.Job, in jobs.Stream[event]) jobs.Stream[event] {
			return jobs.ProcessWith(byKey(in), "op", jobs.Processor[string, event, event]{
				Process: func(c *jobs.Context[string, event], _ event) error { byClock.Set(c, c.Now()+1); return nil },
				OnTimer: func(c *jobs.Context[string, event], _ jobs.Timer) error { return emit(&c.Emitter) },
			}.Open, byClock)
		}, func(job *jobtest.Job) { job.Restore(job.Snapshot(), jobtest.Clock(job.Now()+1)) }, 1},
		"Start after a restore": {func(_ *jobs.Job, in jobs.Stream[event]) jobs.Stream[event] {
			return jobs.FlatMapWith(in.Rebalance(), func(_ context.Context, task jobs.Task) (jobs.FlatMapper[event, event], error) {
				return jobs.FlatMapper[event, event]{FlatMap: drop, Start: map[uint64]func(*emitter) error{2: emit}[task.Attempt]}, nil
			})
		}, func(job *jobtest.Job) { rescale(job, 1) }, 1},
		"End in a subtask with no split": {func(_ *jobs.Job, in jobs.Stream[event]) jobs.Stream[event] {
			return jobs.FlatMapWith(in, jobs.FlatMapper[event, event]{FlatMap: drop, End: emit}.Open)
		}, func(*jobtest.Job) {}, 2},
		"the untimed part of a union": {func(j *jobs.Job, in jobs.Stream[event]) jobs.Stream[event] {
			return jobs.Filter(in.Union(from[event](j, "untimed")), func(e event) bool { return e.ID == 7 })
		}, feedUntimed, 1},
		"the untimed input of CoProcess": {func(j *jobs.Job, in jobs.Stream[event]) jobs.Stream[event] {
			return jobs.CoProcess(byKey(in), byKey(from[event](j, "untimed")), "op", jobs.CoProcessor[string, event, event, event]{
				Left:  func(*jobs.Context[string, event], event) error { return nil },
				Right: func(c *jobs.Context[string, event], _ event) error { return emit(&c.Emitter) },
			}.Open)
		}, feedUntimed, 1},
	} {
		t.Run(name, func(t *testing.T) {
			job := jobtest.Start(t, func(j *jobs.Job) {
				report(collected(c.make(j, timed(j, "in", jobs.Watermarks{})), "windows", jobs.Tumbling(10*ms)))
			}, jobtest.Parallelism(2))
			jobtest.Source[event](job, "in").Feed(event{Time: 100})
			c.cause(job)
			job.End()
			inOrder(t, take[event](job, "late"))
			inOrder(t, take[firing](job, "out"), firing{"", 100, 110, slices.Repeat([]int{7}, c.want)})
		})
	}
}

func TestAJobWithNoEventTimeShowsNone(t *testing.T) {
	show := func(c *say) { c.Emit(fmt.Sprint(c.Time(), c.Watermark() == jobs.EndOfTime)) }
	job := jobtest.Start(t, func(j *jobs.Job) {
		to(jobs.ProcessWith(byKey(from[event](j, "in")), "op", jobs.Processor[string, event, string]{
			Process: func(c *say, _ event) error { byClock.Set(c, c.Now()); byClock.Set(c, c.Now()+1); show(c); return nil },
			OnTimer: func(c *say, _ jobs.Timer) error { show(c); return nil },
		}.Open, byClock), "out")
	})
	jobtest.Source[event](job, "in").Feed(event{})
	job.End()
	none := fmt.Sprint(jobs.StartOfTime)
	inOrder(t, take[string](job, "out"), none+" false", none+" false", none+" true")
}
