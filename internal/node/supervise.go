package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// errMoving ends an attempt that has stopped at a checkpoint, so that the next can run on other nodes.
var errMoving = errors.New("a node is stopping")

// outcome is how an attempt has ended.
type outcome struct {
	err      error // nil if it ended in good order
	restored bool  // it got as far as running
	// next is the upgrade that is to follow it, and unsettled the one that it was the failed trial of.
	next, unsettled *upgrade
}

// supervise sees a job through the attempts that follow one.
func (j *Job) supervise(out outcome) {
	for j.ctx.Err() == nil {
		if out.next != nil {
			out = j.try(out.next)
		} else if out.unsettled != nil {
			out = j.rollBack(out.unsettled, out.err)
		} else if errors.Is(out.err, errMoving) {
			j.leaveRunning(func(*Status) {})
			out = j.restart(func(error) {})
		} else if out.err == nil || fault.IsPermanent(out.err) {
			break
		} else if next, err := j.pauseAfter(out.err); err != nil {
			out.err = err
			break
		} else if out.next = next; next == nil {
			out = j.restart(func(error) {})
		}
	}
	if u := cmp.Or(out.next, out.unsettled); u != nil {
		next := "The job is not running. Its checkpoints are kept."
		if out.err = context.Cause(j.ctx); j.passesOn(out.err) {
			next = `The job goes on under the cluster's next leader, and "weir history" says as which version.`
		}
		u.fail(out.err, next)
	}
	j.finish(out.err, out.restored)
}

// restart tells started whether the attempt came to run.
func (j *Job) restart(started func(error)) outcome {
	a, err := j.launch(j.ctx, nil, restart{asksSinks: j.wasSuspended})
	if started(err); err != nil {
		return outcome{err: err}
	}
	return a.wait()
}

func (j *Job) rollBack(u *upgrade, cause error) outcome {
	j.leaveRunning(func(*Status) {})
	return j.restart(func(err error) {
		if err != nil {
			u.fail(cause, fmt.Sprintf("The job has not come back yet: %v", err))
		} else {
			u.fail(cause, fmt.Sprintf("The job is running version %d again, and has lost nothing.", j.current().Number))
		}
	})
}

// leaveRunning says that the job is between two attempts.
func (j *Job) leaveRunning(change func(*Status)) {
	j.record(func(s *Status) {
		if s.State == Running {
			close(j.settled)
		}
		s.State = Restarting
		change(s)
	})
}

// pauseAfter waits until it is time to restart or an upgrade has come, or says why there will be no restart.
func (j *Job) pauseAfter(cause error) (*upgrade, error) {
	j.mu.Lock()
	pause, err := j.restarts.after(cause)
	j.mu.Unlock()
	if err != nil {
		return nil, err
	}
	j.leaveRunning(func(s *Status) { s.Restarts, s.Error = s.Restarts+1, cause.Error() })
	j.log.add(logs.Said(logs.Warn, fmt.Sprintf("restarting in %s: %v", pause, cause)))
	select {
	case <-time.After(pause):
		return nil, nil
	case u := <-j.upgrades:
		return u, nil
	case <-j.ctx.Done():
		return nil, context.Cause(j.ctx)
	}
}

// passesOn reports whether what has ended the job's supervision leaves it to a cluster's next leader.
func (j *Job) passesOn(cause error) bool {
	return errors.Is(cause, errHandedOver) || j.site.lifetime().Err() != nil
}

// finish records the job's end. Restored says that its last attempt got as far as running.
func (j *Job) finish(cause error, restored bool) {
	j.closeToUpgrades()
	damaged := !restored && j.ctx.Err() == nil && j.newestIsDamaged()
	if j.ctx.Err() != nil && cause != nil {
		cause = context.Cause(j.ctx)
	} else if cause == nil && j.cancelling.Load() > 0 {
		cause = ErrCanceled
	}
	if j.passesOn(cause) {
		j.handOver()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	_ = j.ledger.Sweep(ctx)
	j.closeLedger()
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
	if r, _ := j.site.read(j.id); j.site.lifetime().Err() != nil && !r.Status.State.Ended() {
		j.handOver()
		return
	}
	status := j.Status()
	if status.RecordsSkipped > 0 {
		j.log.printf("warning: %d records were skipped", status.RecordsSkipped)
	}
	if status.RecordsLate > 0 {
		j.log.printf("warning: %d records came too late for their windows", status.RecordsLate)
	}
	if status.State == Failed {
		j.log.keep(logs.Said(logs.Error, j.err.Error())) // whoever watches hears it from the caller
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
	return errors.Is(err, objstorage.ErrDamaged)
}

// wayBack is called with the job's lock held.
func (j *Job) wayBack(cause error, damaged bool) string {
	switch s := &j.status; {
	case errors.Is(cause, manifest.ErrDeposed):
		return "A job that was taken over goes on there, from its newest checkpoint."
	case s.LastCheckpoint == nil:
		return "It completed no checkpoint, so it committed no output. Mend the cause and run it again."
	case damaged:
		return wayPastDamage(s)
	case strings.Contains(cause.Error(), operator.ErrCommitLost.Error()): // only its words come from the worker
		return "Output that its newest checkpoint covers may be lost. Restore an earlier savepoint, which repeats output, " +
			fmt.Sprintf("or accept the loss: run it again with --assume-committed -s %s, or use: weir resume --assume-committed %s", s.Checkpoints, s.ID)
	case j.settings.Name != "":
		return fmt.Sprintf("Its newest checkpoint is kept. Mend the cause, and then run it again with --resume, upgrade it, or use: weir resume %s", s.ID)
	}
	return fmt.Sprintf("Its newest checkpoint is kept. Mend the cause, and then run it again with -s %s, upgrade it, or use: weir resume %s", j.status.Checkpoints, j.id)
}

// wayPastDamage says how to go on with a job whose newest checkpoint is damaged.
func wayPastDamage(s *Status) string {
	if s.Savepoint == "" {
		return "Its newest checkpoint cannot be read. Run it again with -s and an earlier snapshot, if you have one."
	}
	return fmt.Sprintf("Its newest checkpoint cannot be read. Go back to its last savepoint with: weir resume -s %s %s", fault.ShellQuoted(s.Savepoint), s.ID)
}
