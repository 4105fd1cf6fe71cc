// Package jobtest runs a job inside a Go test, with no files, servers or sleep.
//
// The job's own operators run, on the test's goroutine. The test takes the place
// of its sources, its sinks and the clock. Each call returns once the job has
// done all that follows from it, so a test gives the same result every time.
//
//	job := jobtest.Start(t, Job, jobtest.Args("--input", "unused"))
//	events, results := jobtest.Source[Event](job, "events"), jobtest.Sink[Result](job, "output")
//	events.Feed(Event{User: "u1", Amount: 5})
//	job.Restore(job.Snapshot(), jobtest.Parallelism(3))
//	events.Feed(Event{User: "u1", Amount: 7})
//	got := results.Take()
//
// An error of the job fails the test, unless it happens inside Try.
package jobtest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/jobs"
)

// Job is a job under test. It is for one goroutine.
type Job struct {
	t        testing.TB
	settings settings
	attempt  *attempt
	trying   bool

	// These model the world outside the job, so they survive a restore.
	now     int64
	splits  map[string][]*split // by source
	written map[string][]any    // by sink
}

// Start starts the job that entry declares. It stops when the test ends.
func Start(t testing.TB, entry func(*jobs.Job), options ...Option) *Job {
	t.Helper()
	j := &Job{t: t, settings: defaults(entry), now: defaultClock.UnixMilli(), splits: map[string][]*split{}, written: map[string][]any{}}
	t.Cleanup(func() {
		if err := j.attempt.close(); err != nil {
			t.Error(err)
		}
	})
	j.Restore(new(Snapshot), options...)
	return j
}

// Check returns the error that weir would refuse a job or its arguments with, or nil. It runs no operator.
func Check(entry func(*jobs.Job), options ...Option) error {
	_, _, err := defaults(entry).with(options).declare()
	return err
}

// Now returns the time by the job's clock.
func (j *Job) Now() jobs.Time { return jobs.Time(j.now) }

// Advance moves the job's clock on. It stops at each timer, window and time to
// live on the way, so that their code sees the time that it asked for.
func (j *Job) Advance(d time.Duration) {
	j.t.Helper()
	if d < 0 {
		j.t.Fatalf("jobtest: the clock cannot advance by %s", d)
	}
	a := j.running()
	until := int64(j.Now().Add(d))
	for more := true; more; more = j.now < until {
		j.now = max(j.now, min(until, a.nextTimer()))
		j.check(a.passTime())
	}
}

// End ends the input of every source: all windows and timers fire, and the End functions run. The job's output and
// state can still be read.
func (j *Job) End() {
	j.t.Helper()
	j.check(j.running().drain())
}

// failure is the panic that ends a Try.
type failure struct{ error }

// Try runs steps until the job fails or refuses a restore, and returns that error,
// or nil. A job that has failed does nothing more until it is restored.
func (j *Job) Try(steps func()) (err error) {
	defer func(outer bool) {
		j.trying = outer
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}(j.trying)
	j.trying = true
	steps()
	return nil
}

// IsPermanent reports whether an error from Try would fail a real job, where any other would restart it.
func IsPermanent(err error) bool { return fault.IsPermanent(err) }

// check reports an error of the job's, and then does not return.
func (j *Job) check(err error) {
	j.t.Helper()
	if err != nil && j.trying {
		panic(failure{err})
	} else if err != nil {
		j.t.Fatal(err)
	}
}

// running returns the attempt, which must be able to take input.
func (j *Job) running() *attempt {
	j.t.Helper()
	j.check(j.attempt.err)
	if j.attempt.drained {
		j.t.Fatal("jobtest: the job's input has ended")
	}
	return j.attempt
}

// node returns an operator that the test has named.
func (j *Job) node(what, uid string, fits func(*graph.Node) bool) *graph.Node {
	j.t.Helper()
	var others []string
	for _, n := range j.attempt.graph.Nodes {
		if fits(n) && n.UID == uid {
			return n
		} else if fits(n) {
			others = append(others, n.UID)
		}
	}
	j.t.Fatalf("jobtest: the job has no %s with UID %q; it has %q", what, uid, others)
	return nil
}

func hasRole(role graph.Role) func(*graph.Node) bool {
	return func(n *graph.Node) bool { return n.Role == role }
}

// Restore stops the job and starts it again from a snapshot. The options change
// those that it had. Its Inputs and Outputs stay valid, and records that were fed
// after the snapshot are not fed again.
//
// A restore that weir would refuse is refused, and the job then runs on as it was.
func (j *Job) Restore(from *Snapshot, options ...Option) {
	j.t.Helper()
	s := j.settings.with(options)
	g, layout, err := s.declare()
	j.check(err)
	kept, err := from.plan(g, layout, s.drop)
	j.check(err)
	if err := j.attempt.close(); err != nil {
		j.check(fmt.Errorf("stopping the job: %w", err))
	}
	if s.clock != nil {
		j.now = int64(*s.clock)
	}
	s.clock = nil
	s.drop = nil
	j.settings = s
	j.attempt = newAttempt(j, g)
	j.check(j.attempt.open(layout, kept))
}

var errStopped = errors.New("the job has stopped")
