package bench

import (
	"context"
	"errors"
	"os"
	"runtime/pprof"
	"time"

	"github.com/weir-io/weir/jobs"
)

type result struct {
	Key, Value uint64
}

func (r result) hash() uint64 { return splitmix64(r.Key*31 + r.Value) }

// partialSum is a transaction: what one subtask received between two checkpoints. FirstResult is the first of its attempt.
type partialSum struct {
	Attempt, Checkpoint     uint64
	Subtask                 int
	Sum                     uint64
	FirstResult, LastResult time.Time
}

// checksumSink adds up a hash of every result, exactly once. A transaction is
// whole in the checkpoint that covers it, so there is nothing to stage or abort.
type checksumSink struct {
	results results
	profile string
}

func (s checksumSink) Open(_ context.Context, task jobs.Task) (jobs.Stager[result, partialSum], error) {
	return s.newAdder(task)
}

func (s checksumSink) newAdder(task jobs.Task) (*adder, error) {
	a := &adder{open: partialSum{Attempt: task.Attempt, Subtask: task.Subtask}}
	if s.profile == "" || task.Subtask > 0 {
		return a, nil
	}
	// A sink is open for as long as records flow, so its first subtask runs the CPU profile.
	var err error
	if a.profile, err = os.Create(s.profile); err != nil {
		return nil, jobs.Permanent(err)
	}
	if err := pprof.StartCPUProfile(a.profile); err != nil {
		return nil, jobs.Permanent(errors.Join(err, a.profile.Close()))
	}
	return a, nil
}

func (s checksumSink) Commit(_ context.Context, sum partialSum) error { return s.results.commit(sum) }

func (checksumSink) Abort(context.Context, jobs.Start) error { return nil }

type adder struct {
	open    partialSum
	profile *os.File
}

func (a *adder) Write(_ context.Context, records []result) error {
	var sum uint64
	for _, r := range records {
		sum += r.hash()
	}
	a.add(sum)
	return nil
}

func (a *adder) add(sum uint64) {
	a.open.Sum += sum
	a.open.LastResult = time.Now()
	if a.open.FirstResult.IsZero() {
		a.open.FirstResult = a.open.LastResult
	}
}

func (a *adder) Prepare(_ context.Context, checkpoint uint64) (partialSum, error) {
	prepared := a.open
	prepared.Checkpoint = checkpoint
	a.open.Sum = 0
	return prepared, nil
}

func (a *adder) Close() error {
	if a.profile == nil {
		return nil
	}
	pprof.StopCPUProfile()
	return a.profile.Close()
}
