package jobtest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// version is the stateful operator of one version of a job.
type version func(in jobs.Stream[event])

func (v version) job(j *jobs.Job) { v(timed(j, "in", jobs.Watermarks{})) }

func keeping[K any](uid string, states ...jobs.State[K]) version {
	return func(in jobs.Stream[event]) {
		jobs.Process(jobs.KeyBy(in, func(event) (key K) { return key }), uid, func(*jobs.Context[K, int], event) error { return nil }, states...)
	}
}

func holds(states ...jobs.State[string]) version { return keeping("op", states...) }

func windowed(windows jobs.Windows) version {
	return func(in jobs.Stream[event]) { collected(in, "op", windows) }
}

func joining(lower, upper time.Duration) version {
	return func(in jobs.Stream[event]) { jobs.IntervalJoin(byKey(in), byKey(in), "op", lower, upper, joinPair) }
}

func listing(list jobs.OperatorState) version {
	return func(in jobs.Stream[event]) {
		jobs.StatefulFlatMap(in, "op", jobs.FlatMapper[event, int]{FlatMap: func(*jobs.Emitter[int], event) error { return nil }}.Open, list)
	}
}

func TestWhatARestoreRefuses(t *testing.T) {
	type total struct{ Sum int64 }
	type renamed struct{ Total int64 }
	const second = time.Second
	value := holds(jobs.Value[string, total]("s"))
	tumbling := windowed(jobs.Tumbling(second))
	expiring := holds(jobs.Value[string, total]("s", jobs.TTL(second)))
	for i, c := range []struct {
		was, now version
		drop     []string
		refusal  string
	}{
		{was: value, now: value},
		{was: value, now: holds(jobs.Value[string, total]("s"), jobs.ListOf[string, int]("new"))},
		{was: value, now: holds(jobs.Value[string, renamed]("s")), refusal: "Sum"},
		{was: value, now: holds(jobs.Value[string, renamed]("s")), drop: []string{"op/s"}},
		{was: value, now: holds(jobs.Value[string, total]("t")), refusal: "no place"},
		{was: value, now: keeping("other", jobs.Value[string, total]("s")), refusal: "no place"},
		{was: value, now: keeping("other", jobs.Value[string, total]("s")), drop: []string{"op"}},
		{was: value, now: keeping("op", jobs.Value[int, total]("s")), refusal: "key type"},
		{was: value, now: value, drop: []string{"op/t"}, refusal: "names nothing"},
		{was: value, now: holds(jobs.ListOf[string, total]("s")), refusal: "kind"},
		{was: value, now: holds(jobs.Reducing[string]("s", func(a, _ total) total { return a })), refusal: "kind"},
		{was: value, now: expiring},
		{was: expiring, now: value},
		{was: expiring, now: holds(), drop: []string{"op/s"}},
		{was: expiring, now: holds(jobs.Value[string, total]("s", jobs.EventTimeTTL(second))), refusal: "was in processing time and is now in event time"},
		{was: holds(jobs.MapOf[string, int, int]("s")), now: holds(jobs.MapOf[string, string, int]("s")), refusal: "key type of its map"},
		{was: holds(jobs.EventTimers[string]("s")), now: holds(jobs.ProcessingTimers[string]("s")), refusal: "saved for event time"},
		{was: listing(jobs.SplitList[int]("s")), now: listing(jobs.UnionList[int]("s")), refusal: "kind"},
		{was: tumbling, now: windowed(jobs.Tumbling(second).AllowLateness(second))},
		{was: tumbling, now: windowed(jobs.Sliding(second, second).Offset(-second))},
		{was: tumbling, now: windowed(jobs.Tumbling(2 * second))},
		{was: tumbling, now: windowed(jobs.Tumbling(2 * second)), drop: []string{"op/windows"}},
		{was: tumbling, now: windowed(jobs.Sliding(second, ms))},
		{was: tumbling, now: windowed(jobs.Tumbling(second).Offset(ms))},
		{was: tumbling, now: windowed(jobs.Tumbling(second).InProcessingTime()), refusal: "in processing time"},
		{was: tumbling, now: windowed(jobs.Sessions(second)), refusal: "tumbling windows of 1s in event time, and the job now has sessions"},
		{was: tumbling, now: func(in jobs.Stream[event]) { aggregated(in, "op", jobs.Tumbling(second)) }, refusal: "Acc"},
		{was: windowed(jobs.Sessions(second)), now: windowed(jobs.Sessions(ms))},
		{was: windowed(jobs.Counting(3)), now: windowed(jobs.Counting(2))},
		{was: joining(0, second), now: joining(-ms, second)},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			job := jobtest.Start(t, c.was.job)
			err := job.Try(func() { job.Restore(job.Snapshot(), jobtest.Upgrade(c.now.job), jobtest.Drop(c.drop...)) })
			if c.refusal == "" {
				equal(t, "the error", err, nil)
			} else {
				mentions(t, err, c.refusal, `"op`)
				equal(t, "permanent", jobtest.IsPermanent(err), true)
			}
		})
	}
}

func TestALifeInEventTimeCannotStartWithoutAWatermark(t *testing.T) {
	value := jobs.Value[string, int]("s")
	job := jobtest.Start(t, func(j *jobs.Job) {
		jobs.Process(byKey(from[event](j, "in")), "op", func(c *say, _ event) error { value.Set(c, 1); return nil }, value)
	})
	jobtest.Source[event](job, "in").Feed(event{})
	next := holds(jobs.Value[string, int]("s", jobs.EventTimeTTL(time.Hour)))
	mentions(t, job.Try(func() { job.Restore(job.Snapshot(), jobtest.Upgrade(next.job)) }), `state "s"`, "no watermark")
}
