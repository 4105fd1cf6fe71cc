package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

// UpgradeRequest asks a job to change its version. What it leaves at zero stays as it is.
type UpgradeRequest struct {
	// Cause says what is asked for. Only an upgrade names code, only a rollback names a version, and a rescale has no probation.
	Cause Cause
	// Job and Plugin are as in a Spec.
	Job, Plugin, Entry string
	// Args override the job's by name, or with ResetArgs replace them all.
	Args      []string
	ResetArgs bool
	// To is the version to go back to, and Rewind takes the state back to its end.
	To     int
	Rewind bool
	Sizing
	Restoration
	Probation time.Duration
	// ExpectNewKeys lets new code pass its probation although it no longer finds the restored entries.
	ExpectNewKeys bool
	// DryRun asks only for the plan.
	DryRun bool
}

// Upgraded is the outcome of an upgrade or a rescale.
type Upgraded struct {
	ID string `json:"id"`
	// Path is the savepoint that was taken, or else the checkpoint that the job went on from.
	Path    string     `json:"path"`
	Version uint32     `json:"version"`
	Plan    *plan.Plan `json:"plan"`
}

// upgrade is a request on its way. It is prepared beside the running job, and then handed to the job's supervision.
type upgrade struct {
	UpgradeRequest
	reviving bool // the job had ended
	job      *Job
	tell     func(line string)
	ctx      context.Context // of the new version's first attempt
	version  *version
	worker   *process            // has declared that version's graph
	rewind   *savepoint.Snapshot // what -s names, or nil
	result   Upgraded

	declared *wire.Declared
	launch   *wire.Launch // what the ledger says once the version is the job's

	mu     sync.Mutex
	cancel context.CancelCauseFunc // nil once it is concluded
	passed bool                    // it is too late to abort
	err    error
	done   chan struct{}
}

// ErrEnded answers an upgrade that its job did not live to begin.
var ErrEnded = fault.WrongState.Wrap(errors.New("the job has ended"))

var errAbandoned = errors.New("the command that asked for it was interrupted")

// Upgrade returns once the new version is the job's, or the old one runs on. If
// ctx ends before that, it is given up. Tell hears of each step, one at a time.
func (j *Job) Upgrade(ctx context.Context, request UpgradeRequest, tell func(line string)) (Upgraded, error) {
	return j.upgradeBy(ctx, &upgrade{UpgradeRequest: request, tell: tell}, func(u *upgrade) error {
		select {
		case j.upgrades <- u:
			return nil
		case <-u.ctx.Done():
			return context.Cause(u.ctx)
		}
	})
}

// upgradeBy leaves all that follows the preparation to whoever takes the upgrade over.
func (j *Job) upgradeBy(ctx context.Context, u *upgrade, handOver func(*upgrade) error) (Upgraded, error) {
	u.job, u.done, u.result.ID = j, make(chan struct{}), j.id
	u.Consent.DropFields = u.Cause == ByRollback
	if err := j.admit(u); err != nil {
		return u.result, err
	}
	defer context.AfterFunc(ctx, func() { u.abort(errAbandoned) })()
	err := u.prepare()
	if err == nil && !u.DryRun {
		if err = handOver(u); err == nil {
			<-u.done
			return u.result, u.err
		}
	}
	u.conclude(fault.Refused.Wrap(err))
	return u.result, u.err
}

// closeToUpgrades returns once none is under way, and none can begin.
func (j *Job) closeToUpgrades() {
	j.mu.Lock()
	u := j.upgrade
	j.ending = true
	j.mu.Unlock()
	if u != nil {
		u.abort(ErrEnded)
		<-u.done
	}
}

func (j *Job) admit(u *upgrade) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.ending:
		return ErrEnded
	case u.Cause == ByResume && !u.reviving && j.restarts.consecutive == 0 && len(u.Skips) == 0:
		return fault.WrongState.Wrap(fmt.Errorf("job %s is %s, and only one that has ended or keeps restarting can be resumed", j.id, j.status.State))
	case j.upgrade != nil:
		return j.upgrade.inTheWay()
	case j.status.State == Initializing:
		return fault.WrongState.Wrap(fmt.Errorf("job %s is still starting", j.id))
	}
	u.ctx, u.cancel = context.WithCancelCause(j.ctx)
	old := j.version
	v := &version{Version: proto.CloneOf(old.Version), file: old.file, skips: slices.Concat(old.skips, u.Skips), lineage: old.lineage}
	v.Number, v.Backend, v.StateMemory = j.history.nextNumber(old.Version), cmp.Or(u.Backend, v.Backend), cmp.Or(u.StateMemory, v.StateMemory)
	v.Parallelism, v.KeyGroups = cmp.Or(uint32(u.Parallelism), v.Parallelism), cmp.Or(uint32(u.KeyGroups), v.KeyGroups)
	j.upgrade, u.version, u.result.Version = u, v, v.Number
	return nil
}

func (u *upgrade) inTheWay() error {
	return fault.WrongState.Wrap(fmt.Errorf("job %s is in the middle of its %s to version %d; wait for that to end, or stop the job, which rolls it back",
		u.job.id, u.Cause, u.version.Number))
}

// prepare finds all that can be found wrong while the old version runs.
func (u *upgrade) prepare() (err error) {
	j, v := u.job, u.version
	old := j.current()
	carried, err := u.chooseCode()
	if err != nil {
		return err
	}
	if u.Restore != "" {
		if u.rewind, err = savepoint.OpenPath(u.ctx, u.Restore); err == nil {
			err = u.rewind.Verify(u.ctx)
		}
		if err != nil {
			return fault.BadSnapshot.Wrap(err)
		}
		if u.rewind.Kind == wire.Metadata_CHECKPOINT && u.rewind.JobId == j.id && j.Status().State == Running {
			return fmt.Errorf("%s is one of the job's own checkpoints, which its next ones would delete; cancel the job, and then upgrade it", u.rewind.Folder)
		}
		v.ancestors = u.rewind.Lineage()
	}
	if u.worker, err = j.startWorker(u.ctx); err != nil {
		return err
	}
	if u.declared, err = u.worker.declare(u.ctx, v, carried); err != nil {
		return err
	}
	if err := checkSkips(u.Skips, u.declared.Operators); err != nil {
		return err
	}
	var newest *savepoint.Snapshot
	if u.DryRun {
		newest = j.outlineOfState()
	} else {
		newest = j.freshCheckpoint(u.ctx)
	}
	if newest != nil && newest.Drained && u.Cause == ByRescale {
		return fault.WrongState.Wrap(fmt.Errorf("the input of job %s has ended, so there is nothing to rescale; \"weir upgrade --allow-drained\" would go on from there", j.id))
	}
	p := v.plan(u.declared, cmp.Or(u.rewind, newest), u.Consent)
	if u.result.Plan = p; u.rewind != nil && newest != nil {
		p.ComparePositions(newest.Metadata)
	}
	compareVersions(p, old.Version, v.Version)
	// Consent was given for one destination as it was then. Other arguments may name another, and once the job has ended another job may write there.
	u.AllowDuplicates = u.AllowDuplicates || !u.reviving && u.rewind == nil && sameArgs(old.Version, v.Version) && j.duplicatesAllowed.Load()
	if u.asksSinks() && p.OK {
		err = u.rehearse(p)
	}
	if err != nil || u.DryRun {
		return err
	}
	if err := p.Err(); err != nil {
		if u.Cause == ByRescale && u.reviving {
			err = fmt.Errorf("%w\n\"weir resume\" takes the flags that lift a refusal, and a job that runs is rescaled without them", err)
		}
		return fmt.Errorf("the %s is refused, and the job is as it was:\n%w", u.Cause, err)
	}
	u.say("the plan for version %d:", v.Number)
	for _, line := range p.Lines() {
		u.say("%s", line)
	}
	return nil
}

// freshCheckpoint returns the newest, after asking for one. That makes the plan's
// counts recent, and leaves little for the savepoint to write while the job is paused.
func (j *Job) freshCheckpoint(ctx context.Context) *savepoint.Snapshot {
	j.mu.Lock()
	coordinator := j.coordinator
	j.mu.Unlock()
	if coordinator != nil {
		taken := make(chan error, 1) // a failure is in the job's status, and will be the savepoint's too
		go func() { taken <- coordinator.Checkpoint() }()
		select {
		case <-taken:
		case <-ctx.Done():
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if coordinator == nil || j.newest == nil {
		return j.newest
	}
	newest := *j.newest
	newest.Committed = true // as the savepoint will be, which the new version starts from
	return &newest
}

// watched reports whether the version has a probation. That of a resume is only its first checkpoint.
func (u *upgrade) watched() bool { return u.Cause == ByUpgrade || u.Cause == ByRollback }

// asksSinks is false only if the job goes on writing just where it has been all along.
func (u *upgrade) asksSinks() bool { return u.Cause != ByRescale || u.reviving }

// rehearse asks the new version's sinks whether they would refuse it.
func (u *upgrade) rehearse(p *plan.Plan) error {
	if u.watched() {
		for _, uid := range u.declared.PlainSinks {
			p.Warn("sink %q cannot withhold output, so it gets the new code's during probation, and a rollback takes none of that back", uid)
		}
	}
	d := u.job.newDeploy(u.version, 0)
	u.checkSinks(d)
	event, err := u.worker.ask(u.ctx, &wire.Command{Command: &wire.Command_ValidateSinks{ValidateSinks: d}})
	if err != nil && u.ctx.Err() == nil {
		p.Refuse("%v", err)
		return nil
	}
	p.Warnings = append(p.Warnings, event.GetDone().GetWarnings()...)
	return err
}

// checkSinks has a deployment refuse output that the new version would write again. What
// the job has written itself counts only if a rewind, this one or an earlier, goes back behind it.
func (u *upgrade) checkSinks(d *wire.Deploy) {
	u.job.checkRewind(d, u.AllowDuplicates)
	if u.rewind == nil {
		u.version.coverOwn(d, math.MaxUint64)
	} else {
		d.MaybeRewound = !u.reviving || !u.job.stoppedWith(u.rewind)
	}
}

func (u *upgrade) say(format string, args ...any) {
	u.job.log.printf(format, args...)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cancel != nil {
		u.tell(fmt.Sprintf(format, args...))
	}
}

// abort gives the upgrade up, unless it is over.
func (u *upgrade) abort(cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cancel != nil && !u.passed {
		u.cancel(cause)
	}
}

// conclude answers the request, unless that has been done.
func (u *upgrade) conclude(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cancel == nil {
		return
	}
	if u.worker != nil {
		u.worker.stop(closeAfterFailure)
	}
	if err != nil || u.DryRun {
		u.cancel(err)
	}
	u.job.record(func(*Status) {
		u.job.upgrade = nil
		u.job.prunePlugins()
	})
	u.cancel, u.err = nil, err
	close(u.done)
}

func (u *upgrade) concluded() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}
