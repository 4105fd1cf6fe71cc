package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/savepoint"
)

// The pause before a restart doubles from the first to the longest.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 10 * time.Second
)

// supervise sees a job through its attempts.
func (j *Job) supervise(first *attempt) {
	err, restored := first.wait(), true
	for err != nil && j.ctx.Err() == nil && !fault.IsPermanent(err) {
		if err = j.pauseAfter(err); err != nil {
			break
		}
		var next *attempt
		next, err = j.launch(restart{})
		if restored = err == nil; restored {
			err = next.wait()
		}
	}
	j.finish(err, restored)
}

// pauseAfter waits until it is time to restart, or says why there will be no restart.
func (j *Job) pauseAfter(cause error) error {
	if j.spec.Restarts != Unlimited && j.setbacks >= j.spec.Restarts {
		if j.setbacks == 0 {
			return cause
		}
		return fmt.Errorf("after %d restarts with no checkpoint between them: %w", j.setbacks, cause)
	}
	pause := min(firstPause<<min(j.setbacks, 16), longestPause)
	j.setbacks++
	j.record(func(s *Status) {
		if s.State == Running {
			close(j.settled)
		}
		s.State, s.Restarts, s.Error = Restarting, s.Restarts+1, cause.Error()
	})
	j.log.printf("restarting in %s: %v", pause, cause)
	select {
	case <-time.After(pause):
		return nil
	case <-j.ctx.Done():
		return context.Cause(j.ctx)
	}
}

// finish records the job's end. Restored says that its last attempt got as far as running.
func (j *Job) finish(cause error, restored bool) {
	damaged := !restored && j.ctx.Err() == nil && j.newestIsDamaged()
	if j.ctx.Err() != nil && cause != nil {
		cause = context.Cause(j.ctx)
	}
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	_ = j.ledger.Sweep(ctx, nil)
	closeLedger(j.ledger)
	j.record(func(s *Status) {
		switch s.Ended = time.Now().UTC(); {
		case cause == nil:
			s.State, s.Error = Finished, ""
		case errors.Is(cause, ErrCanceled):
			s.State, j.err = Canceled, cause
		default:
			s.State, s.Error = Failed, cause.Error()
			j.err = fault.JobFailed.Wrap(fmt.Errorf("job %s failed: %w\n%s", s.ID, cause, j.wayBack(cause, damaged)))
		}
	})
	status := j.Status()
	if status.RecordsSkipped > 0 {
		j.log.printf("warning: %d records were skipped", status.RecordsSkipped)
	}
	if status.RecordsLate > 0 {
		j.log.printf("warning: %d records came too late for their windows", status.RecordsLate)
	}
	if status.State == Failed {
		j.log.write(nil, fmt.Appendln(nil, j.err)) // whoever watches hears it from the caller
	} else {
		j.log.printf("job %s is %s", status.ID, status.State)
	}
	j.release()
}

func (j *Job) newestIsDamaged() bool {
	newest, err := j.ledger.Newest(j.ctx)
	if err == nil && newest != nil {
		err = newest.Verify(j.ctx)
	}
	return errors.Is(err, savepoint.ErrDamaged)
}

// wayBack is called with the job's lock held.
func (j *Job) wayBack(cause error, damaged bool) string {
	switch s := &j.status; {
	case errors.Is(cause, savepoint.ErrDeposed):
		return "A job that was taken over goes on there, from its newest checkpoint."
	case s.LastCheckpoint == nil:
		return "It completed no checkpoint, so it committed no output. Mend the cause and run it again."
	case damaged && s.Savepoint != "":
		return "Its newest checkpoint cannot be read. Its last savepoint is " + s.Savepoint
	case damaged:
		return "Its newest checkpoint cannot be read. Run it again with -s and an earlier snapshot, if you have one."
	case strings.Contains(cause.Error(), operator.ErrCommitLost.Error()): // only its words come from the worker
		return "Output that its newest checkpoint covers may be lost. Restore an earlier savepoint, which repeats output, " +
			"or accept the loss with --assume-committed -s " + s.Checkpoints
	case j.spec.Name != "":
		return "Nothing is lost. Mend the cause and run it again with --resume."
	}
	return "Nothing is lost. Mend the cause and run it again with -s " + j.status.Checkpoints
}
