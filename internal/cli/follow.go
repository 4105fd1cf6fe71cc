package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/logs"
)

const (
	followPause = 200 * time.Millisecond
	// followPatience is how long a cluster may be silent. It covers a restart of every node.
	followPatience = 2 * time.Minute
	cancelPatience = 30 * time.Second
)

// followed is a job on a cluster that a foreground "weir run" waits for.
type followed struct {
	id  string
	ctx context.Context // its cause is what became of the job, or of the following
	end context.CancelCauseFunc
	// stopLog returns once the log is shown to its end, or at once if the job has not ended.
	stopLog func(jobEnded bool)

	mu     sync.Mutex
	ways   []*api.Remote // the first is in use
	status job.Status
}

var errFinished = errors.New("the job has finished")

// follow turns to the next of the nodes whenever one fails to answer.
func follow(id string, ways []*api.Remote, start *startLog, show func(logs.Entry)) *followed {
	f := &followed{id: id, ways: ways, status: job.Status{ID: id, State: job.Running}}
	f.ctx, f.end = context.WithCancelCause(context.Background())
	go func() { f.end(f.watch()) }()
	f.relayLog(start, show)
	return f
}

func (f *followed) watch() error {
	for heard, silent := time.Now(), false; f.ctx.Err() == nil; f.pause() {
		status, err := f.client().Status(f.ctx)
		switch {
		case err == nil:
			heard = time.Now()
			silent = false
			if f.update(status) {
				return endOf(status)
			}
		case f.ctx.Err() != nil:
		case fault.CodeOf(err) == fault.NotFound, time.Since(heard) > followPatience:
			return fmt.Errorf("cannot follow job %s, which may still be running: %w", f.id, err)
		default:
			if !silent {
				sayWaiting(err)
			}
			silent = true
			f.mu.Lock()
			f.ways = append(f.ways[1:], f.ways[0])
			f.mu.Unlock()
		}
	}
	return nil
}

// update reports whether the job has ended.
func (f *followed) update(now job.Status) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.status = now
	return now.State.Ended()
}

func endOf(j job.Status) error {
	switch j.State {
	case job.Finished:
		return errFinished
	case job.Canceled:
		return job.ErrCanceled
	case job.Suspended:
		return fault.JobFailed.Wrap(fmt.Errorf("job %s is suspended: %s\n\"weir upgrade\" resumes it", j.ID, j.Error))
	}
	return fault.JobFailed.Wrap(fmt.Errorf("job %s failed: %s\nAny checkpoints are kept in %s", j.ID, j.Error, j.Checkpoints))
}

func (f *followed) client() *api.Client {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ways[0].Job(f.id)
}

func (f *followed) pause() {
	select {
	case <-time.After(followPause):
	case <-f.ctx.Done():
	}
}

func (f *followed) Done() <-chan struct{} { return f.ctx.Done() }

func (f *followed) Err() error {
	if err := context.Cause(f.ctx); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

func (f *followed) Status() job.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

// Savepoint stops the job, and asks again for as long as the cluster or the job is between two states.
func (f *followed) Savepoint(request job.SavepointRequest) (string, error) {
	before := f.Status().Savepoint
	unanswered := false
	for ; f.ctx.Err() == nil; f.pause() {
		saved, err := f.client().Savepoint(f.ctx, request)
		if code := fault.CodeOf(err); code == fault.Unavailable {
			unanswered = true
		} else if code != fault.WrongState {
			return saved.Path, err
		}
	}
	if j := f.Status(); unanswered && j.State == job.Finished && j.Savepoint != before {
		return j.Savepoint, nil // only the answer was lost
	}
	return "", errors.New("the job has ended with no savepoint")
}

// Cancel returns once the job has ended, or is given up.
func (f *followed) Cancel() {
	defer time.AfterFunc(cancelPatience, func() {
		f.end(fault.Unavailable.Wrap(fmt.Errorf("job %s could not be cancelled, and may still be running; \"weir cancel\" tries again", f.id)))
	}).Stop()
	for ; f.ctx.Err() == nil; f.pause() {
		_ = f.client().Cancel(f.ctx) // the job's state says whether it worked
	}
}

func (f *followed) detail(ctx context.Context) (job.Detail, error) { return f.client().Detail(ctx) }

// leave gives a job that has just been stopped the time to say so.
func (f *followed) leave() {
	defer time.AfterFunc(lastWords, func() { f.end(nil) }).Stop()
	<-f.ctx.Done()
	f.stopLog(f.Status().State.Ended())
}
