package jobtest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

var total = jobs.Value[string, int]("total")

func totalsJob(j *jobs.Job) {
	scale := j.Flags.Int("scale", 1, "")
	j.Parse()
	to(jobs.Process(byKey(from[event](j, "in")), "op", func(c *jobs.Context[string, int], e event) error {
		if e.ID < 0 {
			return errors.New("negative")
		}
		total.Set(c, total.Get(c)+e.ID**scale)
		c.Emit(total.Get(c))
		return nil
	}, total), "out")
}

func TestARestoreRewindsStateButNeitherInputNorOutput(t *testing.T) {
	job := jobtest.Start(t, totalsJob, jobtest.Args("--scale", "10"))
	in := jobtest.Source[event](job, "in")
	out := jobtest.Sink[int](job, "out")
	in.Feed(event{ID: 1})
	snapshot := job.Snapshot()
	for range 2 {
		in.Feed(event{ID: 2})
		job.Restore(snapshot, jobtest.Parallelism(128))
	}
	job.Restore(snapshot, jobtest.Args("--scale", "100"))
	in.Feed(event{ID: 1})
	inOrder(t, out.Take(), 10, 30, 30, 110)
	inOrder(t, out.Take())

	other := jobtest.Start(t, totalsJob)
	other.Restore(snapshot)
	equal(t, "the total in another job", jobtest.State(other, "op", "", total.Get), 10)
}

func TestAFailedJobDoesNothingUntilItIsRestored(t *testing.T) {
	job := jobtest.Start(t, totalsJob)
	in := jobtest.Source[event](job, "in")
	before := job.Snapshot()
	for _, step := range []func(){func() { in.Feed(event{Key: "a", ID: -1}) }, func() { in.Feed(event{ID: 1}) }, func() { job.Snapshot() }, job.End} {
		err := job.Try(step)
		mentions(t, err, `operator "op", key "a": negative`)
		equal(t, "permanent", jobtest.IsPermanent(err), false)
	}
	job.Restore(before)
	in.Feed(event{ID: 2})
	inOrder(t, take[int](job, "out"), 2)
}

func TestAJobRunsOnAfterARefusedRestore(t *testing.T) {
	job := jobtest.Start(t, totalsJob)
	in := jobtest.Source[event](job, "in")
	in.Feed(event{ID: 1})
	for cause, option := range map[string]jobtest.Option{
		"no place": jobtest.Upgrade(holds().job), "128 key groups": jobtest.Parallelism(129), "not positive": jobtest.Parallelism(0), "-size": jobtest.Args("--size", "1"),
	} {
		mentions(t, job.Try(func() { job.Restore(job.Snapshot(), option) }), cause)
	}
	in.Feed(event{ID: 1})
	job.Restore(job.Snapshot(), jobtest.Drop("op/total"))
	in.Feed(event{ID: 5})
	rescale(job, 2) // which drops nothing
	job.End()
	inOrder(t, take[int](job, "out"), 1, 2, 5)
	equal(t, "the total after the end", jobtest.State(job, "op", "", total.Get), 5)
	mentions(t, job.Try(func() { job.Restore(job.Snapshot()) }), "after the end")
}

func TestAdvanceStopsAtEachTimer(t *testing.T) {
	s := startScript(t, byClock)
	equal(t, "the clock", s.Now().UTC(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	s.onTimer = func(c *say, _ jobs.Timer) {
		c.Emit(c.Now().UTC().Format(time.TimeOnly))
		byClock.Set(c, c.Now().Add(time.Minute))
	}
	s.at("a", 0, func(c *say) { byClock.Set(c, c.Now().Add(time.Second)) })
	s.Advance(3 * time.Minute)
	inOrder(t, take[string](s.Job, "out"), "00:00:01", "00:01:01", "00:02:01")
	equal(t, "the clock", s.Now().UTC().Format(time.TimeOnly), "00:03:00")
}

func TestFeedLeavesTheTestsRecordsAlone(t *testing.T) {
	job := jobtest.Start(t, func(j *jobs.Job) { jobs.Filter(from[[]int](j, "in"), func(r []int) bool { r[0]++; return true }) })
	record := []int{1}
	jobtest.Source[[]int](job, "in").Feed(record)
	inOrder(t, record, 1)
}

func TestEverySubtaskIsOpenedAndClosedInEachAttempt(t *testing.T) {
	var calls []string
	t.Run("job", func(t *testing.T) {
		job := jobtest.Start(t, func(j *jobs.Job) {
			jobs.FlatMapWith(from[int](j, "in"), func(_ context.Context, task jobs.Task) (jobs.FlatMapper[int, int], error) {
				name := fmt.Sprintf("%d:%d/%d", task.Attempt, task.Subtask, task.Parallelism)
				calls = append(calls, "open "+name)
				return jobs.FlatMapper[int, int]{
					FlatMap: func(*jobs.Emitter[int], int) error { return nil },
					Close:   func() error { calls = append(calls, "close "+name); return nil },
				}, nil
			})
		})
		rescale(job, 2)
	})
	inOrder(t, calls, "open 1:0/1", "close 1:0/1", "open 2:0/2", "open 2:1/2", "close 2:0/2", "close 2:1/2")
}

// doomed stands in for a test that is expected to fail.
type doomed struct {
	testing.TB
	cause error
}

func (d *doomed) Fatal(args ...any) { d.Fatalf("%s", fmt.Sprint(args...)) }

func (d *doomed) Fatalf(format string, args ...any) {
	d.cause = fmt.Errorf(format, args...)
	runtime.Goexit()
}

func TestAMistakeFailsTheTestAndSaysWhy(t *testing.T) {
	in := func(job *jobtest.Job) *jobtest.Input[event] { return jobtest.Source[event](job, "in") }
	for cause, mistake := range map[string]func(*jobtest.Job){
		`no source with UID "events"; it has ["in"]`: func(job *jobtest.Job) { jobtest.Source[event](job, "events") },
		`source "in" are not of type int`:            func(job *jobtest.Job) { jobtest.Source[int](job, "in") },
		`sink "out" are not of type string`:          func(job *jobtest.Job) { jobtest.Sink[string](job, "out") },
		`operator "op" are not of type int`:          func(job *jobtest.Job) { jobtest.State(job, "op", 0, jobs.Value[int, int]("total").Get) },
		`"other" is used but not declared`:           func(job *jobtest.Job) { jobtest.State(job, "op", "", jobs.Value[string, int]("other").Get) },
		`has no state "other"`:                       func(job *jobtest.Job) { job.Entries("op", "other") },
		"does not call WithEventTime":                func(job *jobtest.Job) { in(job).Watermark(1) },
		"cannot advance by -1s":                      func(job *jobtest.Job) { job.Advance(-time.Second) },
		"input has ended":                            func(job *jobtest.Job) { job.End(); in(job).Feed(event{}) },
		`operator "op", key "": negative`:            func(job *jobtest.Job) { in(job).Feed(event{ID: -1}) },
	} {
		d := &doomed{TB: t}
		done := make(chan struct{})
		go func() {
			defer close(done)
			mistake(jobtest.Start(d, totalsJob))
		}()
		<-done
		mentions(t, d.cause, cause)
	}
}
