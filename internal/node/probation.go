package node

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// A new version takes no checkpoint until its probation is over, and so commits
// nothing. The write that completes its first checkpoint also names it in the ledger.
// Until then the ledger has the old version and its last checkpoint, so a rollback
// is an ordinary restart, and so is the recovery from a crash at any step.

// awaitChange returns an upgrade that the attempt has ended for, or says that it has ended so as to move, or returns neither once over is closed.
func (a *attempt) awaitChange(over <-chan struct{}) (_ *upgrade, moving bool) {
	for j, leaving := a.job, a.workers.leaving(over); a.coordinator != nil; {
		var u *upgrade
		select {
		case <-over:
			return nil, false
		case <-leaving:
			if a.move(over) {
				return nil, true
			}
			continue
		case u = <-j.upgrades:
		}
		export, err := savepoint.NewExport(j.ctx, j.savepoints, j.id, wire.Metadata_NATIVE, false)
		if err == nil {
			err = a.coordinator.Savepoint(export, barrier.Stop)
		}
		switch {
		case err == nil:
			u.result.Path = export.Folder.String()
			return u, false
		case errors.Is(err, actors.ErrInterrupted), errors.Is(err, barrier.ErrEnded):
			return u, false
		}
		u.conclude(fault.SavepointFailed.Wrap(fmt.Errorf("the savepoint failed, and the job runs on as it was: %w", err)))
	}
	return nil, false
}

// move reports whether it has ended the attempt. Its checkpoint would end a probation early, so one is rolled back instead.
func (a *attempt) move(over <-chan struct{}) bool {
	j := a.job
	j.mu.Lock()
	u, onProbation := j.upgrade, j.version != a.version
	j.mu.Unlock()
	if onProbation && u != nil {
		u.abort(errors.New("one of its nodes is stopping"))
		select {
		case <-over:
			return false
		case <-u.done: // it had just passed
		}
	}
	j.note(func(*Status) { j.moving = a.coordinator })
	j.log.printf("%v, so the job moves", errMoving)
	switch err := a.coordinator.Savepoint(nil, barrier.Stop); {
	case errors.Is(err, actors.ErrInterrupted), errors.Is(err, barrier.ErrEnded):
		return false
	case err != nil:
		j.log.printf("warning: it moves without a checkpoint, and will read again what came after its last")
		for _, w := range a.workers {
			w.kill()
		}
		<-over
		select {
		case <-a.ended: // a stop that was next in line may have been quicker
			return a.err != nil
		default:
		}
	}
	return true
}

// try runs a new version. If that fails before the upgrade is concluded, the outcome holds the upgrade.
func (j *Job) try(u *upgrade) outcome {
	j.leaveRunning(func(*Status) {})
	u.mu.Lock()
	worker := u.worker
	u.worker = nil
	u.mu.Unlock()
	a, err := j.launch(u.ctx, worker, u)
	if err != nil {
		return outcome{err: err, unsettled: u}
	}
	if u.Cause == ByRescale {
		u.pass()
	} else {
		go a.watch(u)
	}
	out := a.wait()
	if out.err == nil || errors.Is(out.err, errMoving) { // neither cuts a probation short
		u.succeed()
	} else if !u.concluded() {
		out.unsettled = u
	}
	return out
}

// watch asks for the checkpoint that ends the probation.
func (a *attempt) watch(u *upgrade) {
	withheld := "its output is withheld"
	if len(u.declared.PlainSinks) > 0 {
		withheld = "only exactly-once sinks withhold its output"
	}
	if u.watched() {
		u.say("version %d is on probation for %s, and %s", u.version.Number, u.Probation, withheld)
	}
	select {
	case <-time.After(u.Probation):
	case <-u.done:
		return
	}
	switch err := a.coordinator.Checkpoint(); {
	case err == nil:
		u.pass()
		a.discardSpared()
	case !errors.Is(err, actors.ErrInterrupted) && !errors.Is(err, barrier.ErrEnded):
		u.abort(fmt.Errorf("its first checkpoint failed: %w", err))
	}
}

// pass leaves an upgrade that was aborted just too late to its attempt's end, which then costs the job no restart.
func (u *upgrade) pass() {
	u.mu.Lock()
	passed := u.ctx.Err() == nil
	u.passed = passed
	u.mu.Unlock()
	if passed {
		u.succeed()
	}
}

func (u *upgrade) succeed() {
	if !u.concluded() {
		u.say("job %s is now at version %d", u.job.id, u.version.Number)
		u.conclude(nil)
	}
}

// fail answers an upgrade whose attempt has failed, once the job knows what it goes on with. Next says how that went.
func (u *upgrade) fail(cause error, next string) {
	j := u.job
	err := fmt.Errorf("the %s to version %d failed: %w\n%s", u.Cause, u.version.Number, cause, next)
	if j.current() == u.version {
		err = fmt.Errorf("version %d passed, and is the job's now, but it has since failed: %w\n%s", u.version.Number, cause, next)
	} else if j.candidate == nil {
		j.note(func(s *Status) { j.history.settle(s.Version, cause.Error()) })
	}
	j.log.keep(logs.FromText(err.Error())) // whoever watches the log is about to get the error
	u.conclude(fault.JobFailed.Wrap(err))
}

// An upgrade is the choice of its version's first attempt.

func (u *upgrade) code(*Job) (*version, *wire.Declared) { return u.version, u.declared }

func (u *upgrade) choose(a *attempt) error {
	j := a.job
	pinned, err := j.ledger.Newest(a.ctx)
	if errors.Is(err, objstorage.ErrDamaged) && u.rewind != nil {
		err = nil // a rewind is the way past a damaged checkpoint
	}
	if err != nil {
		return err
	}
	saved := u.result.Path
	if saved == "" && (u.rewind != nil || u.Cause == ByRollback) {
		if saved, err = a.saveNewestCheckpoint(u.rewind); err != nil {
			return err
		}
	}
	if from := cmp.Or(u.rewind, pinned); from != nil {
		u.result.Path = cmp.Or(saved, from.Folder.String())
	}
	if u.rewind != nil {
		u.version.rewind(j.ledger.Manifest, u.AllowDuplicates)
	}
	u.launch = succession(j.ledger.Launch(), u.version)
	j.record(func(*Status) {
		j.history.endCurrent(saved)
		j.history.add(u.version, u.Cause, cmp.Or(u.Restore, u.result.Path))
	})
	if a.deploy.AssumeCommitted = u.AssumeCommitted; u.Cause != ByRescale {
		a.passing = u.launch
	}
	if u.asksSinks() {
		u.checkSinks(a.deploy)
	}
	p, err := a.adopt(cmp.Or(u.rewind, pinned), u.Consent)
	if err != nil {
		return err
	}
	a.spareWhatIsOwed(p, u.rewind != nil)
	if u.Cause == ByUpgrade && !u.ExpectNewKeys {
		a.watchKeys(u)
	}
	u.say("version %d starts from %s", u.version.Number, cmp.Or(u.Restore, u.result.Path, "empty state, since the job has no checkpoint"))
	return nil
}

func (u *upgrade) announce(a *attempt) (err error) {
	j := a.job
	if j.candidate = u; u.Cause != ByRescale {
		return nil
	}
	if err = j.ledger.Complete(a.ctx, a.from, u.launch); err == nil {
		j.settleVersion()
	}
	return err
}

// settleVersion takes the ledger's word on whether the candidate has become the job's version. No write to it may be in doubt.
func (j *Job) settleVersion() {
	u := j.candidate
	if u == nil {
		return
	}
	if j.candidate = nil; j.ledger.Launch().GetVersion().GetNumber() != u.version.Number {
		return
	}
	j.duplicatesAllowed.Store(u.AllowDuplicates)
	j.record(func(s *Status) {
		j.version, j.established = u.version, true
		j.history.settle(u.version.Number, "")
		s.show(u.version, false)
	})
}
