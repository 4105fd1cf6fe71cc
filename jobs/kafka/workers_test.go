package kafka

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/jobs"
)

// In these tests each worker has a source or a sink of its own.

func TestWorkersThatNeverListedReadAndReportTheirOwnPartitions(t *testing.T) {
	f := newFake(t, 2)
	f.produce(0, "old")
	worker := func() jobs.Source[string, Position] { return Read(f.cluster, []string{"t"}, text, StartAt(Latest())) }
	first := worker()
	splits, _, err := first.Splits(f.ctx)
	check(t, err)
	positions, err := first.(jobs.Topical[Position]).Begin(f.ctx, splits)
	check(t, err)
	f.produce(0, "a0 b0")
	f.produce(1, "a1 b1")
	for i, split := range splits {
		r := &reading[string]{f: f, positions: positions}
		r.Reader, err = worker().Open(f.ctx, jobs.Task{JobID: "id", JobName: "job", UID: "in", Subtask: i, Parallelism: 2})
		check(t, err)
		check(t, r.Add(f.ctx, jobs.Split[Position]{ID: split, Position: positions[split], Restored: true}))
		mustBe(t, r.take(1), fmt.Sprint("a", i))
		check(t, errors.Join(r.Reader.(jobs.CheckpointListener[Position]).Checkpointed(f.ctx, positions), r.Close()))
	}
	mustBe(t, sorted(f.read(nil, StartAt(Committed()), Group("weir-job")).take(all)), "b0 b1")
}

func TestAStaleWorkerMayCommitAtTheSameMomentAsTheNextAttempt(t *testing.T) {
	f := newFake(t, 1)
	stale, next := newSink(f.cluster), newSink(f.cluster)
	prepared, err := f.staging(stale, firstAttempt, "a b").Prepare(f.ctx, 1)
	check(t, err)
	again := make(chan error)
	go func() { again <- stale.Commit(f.ctx, prepared) }()
	check(t, errors.Join(next.Commit(f.ctx, prepared), next.Abort(f.ctx, afterFirstAttempt), <-again))
	mustBe(t, f.read(nil).take(all), "a b")
}

// mustBeShutOut checks that a stager can open no transaction, which would hold readers back.
func (f *fake) mustBeShutOut(stale jobs.Stager[string, transaction]) {
	f.t.Helper()
	err := stale.Write(f.ctx, []string{"stale"})
	if err == nil {
		_, err = stale.Prepare(f.ctx, 9)
	}
	mustSay(f.t, err, "PRODUCER")
	f.produce(0, "after")
	mustBe(f.t, f.read(nil).take(all), "after")
}

func TestAStaleWorkerIsShutOutThoughTheAttemptAfterItNeverOpened(t *testing.T) {
	f := newFake(t, 1)
	stale := f.staging(newSink(f.cluster), firstAttempt, "")
	check(t, newSink(f.cluster).Abort(f.ctx, jobs.Start{UID: "out", Abandoned: map[string]uint64{"job": 2}}))
	f.mustBeShutOut(stale)
}

func TestAStaleWorkerIsShutOutThoughItPreparesDuringTheAbort(t *testing.T) {
	f := newFake(t, 1)
	stale := f.staging(newSink(f.cluster), firstAttempt, "x")
	fencing, prepared := make(chan struct{}), make(chan struct{})
	var held atomic.Bool
	f.ControlKey(kmsg.InitProducerID.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if held.CompareAndSwap(false, true) {
			close(fencing)
			f.SleepControl(func() { <-prepared })
		}
		return nil, nil, false
	})
	aborted := make(chan error)
	go func() {
		aborted <- newSink(f.cluster).Abort(f.ctx, afterFirstAttempt)
	}()
	<-fencing
	_, err := stale.Prepare(f.ctx, 1)
	close(prepared)
	check(t, errors.Join(err, <-aborted))
	f.mustBeShutOut(stale)
}
