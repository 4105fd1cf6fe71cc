package main

import (
	"math"
	"slices"
	"testing"

	"github.com/weir-io/weir/jobs/jobtest"
)

// start runs the job with the test in place of its source and its sink, so no file is touched.
func start(t *testing.T) (*jobtest.Job, *jobtest.Input[Event]) {
	job := jobtest.Start(t, Job, jobtest.Args("--input", "unused"))
	return job, jobtest.Source[Event](job, "events")
}

func TestTotalsSurviveARescale(t *testing.T) {
	job, events := start(t)
	events.Feed(Event{User: "u1", Amount: 15}, Event{User: "u2", Amount: 4})
	job.Restore(job.Snapshot(), jobtest.Parallelism(3))
	events.Feed(Event{User: "u1", Amount: -3})

	want := []Result{{User: "u1", Count: 1, Total: 15}, {User: "u2", Count: 1, Total: 4}, {User: "u1", Count: 2, Total: 12}}
	if got := jobtest.Sink[Result](job, "output").Take(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, want := jobtest.State(job, "totals-per-user", "u2", totals.Get), (Totals{Count: 1, Total: 4}); got != want {
		t.Errorf("the state of u2 is %+v, want %+v", got, want)
	}
}

func TestATotalNeverWrapsAround(t *testing.T) {
	job, events := start(t)
	events.Feed(Event{User: "u1", Amount: math.MaxInt64})
	if err := job.Try(func() { events.Feed(Event{User: "u1", Amount: 1}) }); !jobtest.IsPermanent(err) {
		t.Errorf("got %v, want an error that fails the job", err)
	}
}
