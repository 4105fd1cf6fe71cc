package jobtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

func TestAJobThatCannotWorkIsRefusedWithItsCause(t *testing.T) {
	const second = time.Second
	untimed := func(v version) func(*jobs.Job) { return func(j *jobs.Job) { v(from[event](j, "in")) } }
	same := func(_ context.Context, e event) (event, error) { return e, nil }
	var unfed jobs.Stream[event]
	for _, c := range []struct {
		cause string
		entry func(*jobs.Job)
	}{
		{`operator "op": the window's size, 0s, is not positive`, windowed(jobs.Tumbling(0)).job},
		{"size, -1s, is not positive", windowed(jobs.Sliding(-second, second).Offset(ms)).job},
		{"slide, 0s, is not positive", windowed(jobs.Sliding(second, 0)).job},
		{"gap, -1s, is not positive", windowed(jobs.Sessions(-second)).job},
		{"0 records, is not positive", windowed(jobs.Counting(0)).job},
		{"1.5ms, is not a whole number", windowed(jobs.Tumbling(1500 * time.Microsecond)).job},
		{"in 3600000 windows", windowed(jobs.Sliding(time.Hour, ms)).job},
		{"lateness, -1s, is negative", windowed(jobs.Tumbling(second).AllowLateness(-second)).job},
		{"only windows in event time", windowed(jobs.Tumbling(second).InProcessingTime().AllowLateness(second)).job},
		{"only windows in event time", windowed(jobs.Counting(2).AllowLateness(second)).job},
		{"only tumbling and sliding", windowed(jobs.Sessions(second).Offset(ms)).job},
		{"do not go by the clock", windowed(jobs.Counting(2).InProcessingTime()).job},
		{"not made by Tumbling", windowed(jobs.Windows{}).job},
		{"Merge", version(func(in jobs.Stream[event]) {
			jobs.Aggregate(byKey(in), "op", jobs.Sessions(second), jobs.Aggregator[event, int]{Add: func(*int, event) error { return nil }},
				func(*say, jobs.Window, int) error { return nil })
		}).job},
		{"lower bound, 1s, is above", joining(second, 0).job},
		{"upper bound", joining(0, time.Microsecond).job},

		{"WithEventTime", untimed(windowed(jobs.Tumbling(second)))},
		{"WithEventTime", untimed(joining(0, second))},
		{"WithEventTime", untimed(holds(byEvent))},
		{"WithEventTime", untimed(holds(jobs.Value[string, int]("s", jobs.EventTimeTTL(second))))},
		{"WithEventTime", func(j *jobs.Job) {
			windowed(jobs.Tumbling(second))(timed(j, "in", jobs.Watermarks{}).Union(from[event](j, "other")))
		}},
		{`operator "op" works in event time`, version(func(in jobs.Stream[event]) {
			windowed(jobs.Tumbling(second))(jobs.Collect(byKey(in), "clocked", jobs.Tumbling(second).InProcessingTime(),
				func(*jobs.Context[string, event], jobs.Window, []event) error { return nil }))
		}).job},
		{"is no source", version(func(in jobs.Stream[event]) { jobs.Map(in, same).WithEventTime(nil, jobs.Watermarks{}) }).job},
		{"delay, -1s, is negative", func(j *jobs.Job) { timed(j, "in", jobs.Watermarks{Delay: -second}) }},
		{"idle timeout, -1s", func(j *jobs.Job) { timed(j, "in", jobs.Watermarks{Idle: -second}) }},

		{`state "s" of operator "op": its time to live, 0s`, holds(jobs.ListOf[string, int]("s", jobs.TTL(0))).job},
		{"time to live, -1s", holds(jobs.MapOf[string, int, int]("s", jobs.EventTimeTTL(-second))).job},
		{"the map's key", holds(jobs.MapOf[string, float64, int]("s", jobs.TTL(second))).job},
		{"chan int", holds(jobs.ListOf[string, chan int]("s", jobs.TTL(second))).job},
		{`declares state "s" twice`, holds(jobs.Value[string, int]("s"), jobs.ProcessingTimers[string]("s")).job},
		{"has a slash", holds(jobs.Value[string, int]("s/written")).job},
		{"given to two operators", keeping[string]("in").job},

		{"is no window or join", version(func(in jobs.Stream[event]) { jobs.Late[event](in) }).job},
		{"records of type int", version(func(in jobs.Stream[event]) { jobs.Late[int](collected(in, "op", jobs.Tumbling(second))) }).job},
		{"is no source", version(func(in jobs.Stream[event]) { jobs.Rejects(jobs.Map(in, same)) }).job},
		{"not a union", version(func(in jobs.Stream[event]) { jobs.SideOf(in.Union(in), jobs.Side[int]("s")) }).job},
		{"begins with a slash", version(func(in jobs.Stream[event]) { jobs.SideOf(in, jobs.Side[int]("/late")) }).job},
		{"negative option", version(func(in jobs.Stream[event]) { jobs.AsyncMap(in, jobs.Async{Retries: -1}, same) }).job},
		{"no source", func(*jobs.Job) {}},
		{"the UID of a source is empty", func(j *jobs.Job) { from[event](j, "") }},
		{`the UID of what follows operator "in" is empty`, version(func(in jobs.Stream[event]) { to(in, "") }).job},

		{"a stream of jobtest_test.event is used, but no operator feeds it", func(*jobs.Job) { to(unfed, "out") }},
		{"no operator feeds it", func(*jobs.Job) { jobs.Map(unfed, same) }},
		{"no operator feeds it", func(*jobs.Job) { jobs.AsyncMap(unfed, jobs.Async{}, same) }},
		{"no operator feeds it", func(*jobs.Job) { unfed.Union(unfed).Name("none") }},
		{"no operator feeds it", func(*jobs.Job) { windowed(jobs.Tumbling(second))(unfed) }},
		{"no operator feeds it", func(*jobs.Job) { holds(byEvent)(unfed) }},
		{`"out" is given the zero Sink`, version(func(in jobs.Stream[event]) { in.To("out", jobs.Sink[event]{}) }).job},
	} {
		t.Run(c.cause, func(t *testing.T) { mentions(t, jobtest.Check(c.entry), c.cause) })
	}
}

func TestAnOperatorThatLacksAFunctionFailsBeforeItsFirstRecord(t *testing.T) {
	type both = jobs.CoProcessor[string, event, event, string]
	nothing := func(*say, event) error { return nil }
	for cause, lacking := range map[string]version{
		"its Process function is nil": func(in jobs.Stream[event]) {
			jobs.ProcessWith(byKey(in), "lacking", jobs.Processor[string, event, string]{}.Open)
		},
		"its FlatMap function is nil": func(in jobs.Stream[event]) { jobs.StatefulFlatMap(in, "lacking", jobs.FlatMapper[event, event]{}.Open) },
		"Left": func(in jobs.Stream[event]) {
			jobs.CoProcess(byKey(in), byKey(in), "lacking", both{Right: nothing}.Open)
		},
		"Right": func(in jobs.Stream[event]) { jobs.CoProcess(byKey(in), byKey(in), "lacking", both{Left: nothing}.Open) },
	} {
		job := jobtest.Start(t, version(func(jobs.Stream[event]) {}).job)
		err := job.Try(func() { job.Restore(job.Snapshot(), jobtest.Upgrade(lacking.job)) })
		mentions(t, err, `operator "lacking"`, cause)
		equal(t, "permanent", jobtest.IsPermanent(err), true)
	}
}
