package node

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// attempt is one run of a job's graph, from a checkpoint to a failure or the end.
type attempt struct {
	job      *Job
	ctx      context.Context
	version  *version
	worker   *process
	declared *wire.Declared
	deploy   *wire.Deploy
	from     *savepoint.Snapshot // the job's own checkpoint, or nil
	passing  *wire.Launch        // set if the version is on probation
	notes    []string            // logged once it runs
	// spared says that it has discarded nothing, since a rollback would need what earlier attempts have staged.
	spared bool

	coordinator *actors.Coordinator
	ended       chan struct{}
	err         error // set before ended is closed

	sweepFailing bool
}

func (j *Job) startWorker() (*process, error) {
	var stdout io.Writer = &loggedOutput{log: j.log}
	if j.stdout != nil {
		stdout = j.stdout
	}
	return startProcess(j.dir, stdout, j.log)
}

// launch returns once an attempt's subtasks run. It starts a worker unless it is given one. The attempt ends with ctx.
func (j *Job) launch(ctx context.Context, worker *process, c choice) (_ *attempt, err error) {
	if worker == nil {
		if worker, err = j.startWorker(); err != nil {
			return nil, err
		}
	}
	worker.progress.Store(new(func(p *wire.Progress) {
		j.note(func(s *Status) {
			s.RecordsIn, s.RecordsSkipped, s.RecordsLate = p.RecordsIn, p.RecordsSkipped, p.RecordsLate
		})
	}))
	j.note(func(s *Status) { s.PIDs = []int{worker.cmd.Process.Pid} })
	a := &attempt{job: j, ctx: ctx, worker: worker, ended: make(chan struct{})}
	if err := a.start(c); err != nil {
		a.close(err)
		return nil, err
	}
	return a, nil
}

func (a *attempt) start(c choice) error {
	j := a.job
	number, err := j.ledger.NextAttempt(j.ctx)
	if err != nil {
		return err
	}
	j.settleVersion()
	if a.version, a.declared = c.code(j); a.declared == nil {
		if a.declared, err = a.worker.declare(a.ctx, a.version, nil); err != nil {
			return err
		}
	}
	a.deploy = j.newDeploy(a.version, number)
	if err := c.choose(a); err != nil {
		return err
	}
	if a.from != nil {
		a.deploy.Restore, a.deploy.Committed = a.from.Checkpoint, a.from.Committed
	}
	a.worker.send(&wire.Command{Command: &wire.Command_Deploy{Deploy: a.deploy}})
	event, err := a.worker.next(a.ctx, nil)
	if err != nil {
		return err
	}
	for _, warning := range event.GetDeployed().GetWarnings() {
		a.notes = append(a.notes, "warning: "+warning)
	}
	if err := c.accept(a); err != nil {
		return err
	}
	if !a.spared {
		a.discardLeftovers()
	}
	if err := a.open(); err != nil {
		return err
	}
	if err := c.announce(a); err != nil {
		return err
	}
	a.run(event.GetDeployed())
	return nil
}

// open gives up on new code that hangs, since the old code waits meanwhile.
func (a *attempt) open() error {
	ctx := a.ctx
	if limit := a.job.settings.CheckpointTimeout; a.passing != nil && limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("opening its operators took longer than %s, the --checkpoint-timeout", limit))
		defer cancel()
	}
	a.worker.send(&wire.Command{Command: &wire.Command_Open{Open: new(wire.Empty)}})
	_, err := a.worker.next(ctx, nil)
	return err
}

func (j *Job) newDeploy(v *version, attempt uint64) *wire.Deploy {
	d := &wire.Deploy{
		JobId: j.id, JobName: j.settings.Name, Attempt: attempt, KeyGroups: v.KeyGroups, Checkpoints: j.checkpoints.String(),
		StateMemory: v.StateMemory, WorkDir: filepath.Join(j.workDir(), strconv.FormatUint(attempt, 10)),
		Skips: v.skips, Covered: map[string]uint64{}, Abandoned: map[string]uint64{},
	}
	if v.Backend == Memory {
		d.Backend = wire.Backend_MEMORY
	}
	for _, ancestor := range v.ancestors {
		d.Covered[ancestor.JobId] = ancestor.Checkpoint
	}
	if attempt > 1 {
		d.Abandoned[j.ID()] = attempt - 1
	}
	return d
}

// run lets the records flow.
func (a *attempt) run(deployed *wire.Deployed) {
	j := a.job
	for _, note := range a.notes {
		j.log.printf("%s", note)
	}
	if a.from != nil && a.passing == nil {
		j.ledger.NoteCommitted(a.from.Checkpoint)
		j.note(func(s *Status) { s.LastCheckpoint, j.newest = checkpointOf(a.from), a.from })
		if a.from.Drained { // the last attempt failed with only its commits left to do
			a.Ended(nil)
			return
		}
	}
	a.worker.send(&wire.Command{Command: &wire.Command_Start{Start: new(wire.Empty)}})
	metadata := j.metadata(a.version)
	metadata.Operators = a.declared.Operators
	for _, o := range metadata.Operators {
		o.DropHints()
	}
	a.coordinator = actors.StartCoordinator(actors.CoordinatorConfig{
		Ledger: j.ledger, Job: metadata, From: a.from, Subtasks: int(deployed.GetSubtasks()), Listeners: deployed.GetListeners(), Send: a.worker.send, Observer: a,
		Interval: j.settings.CheckpointInterval, Timeout: j.settings.CheckpointTimeout, Passing: a.passing,
	})
	if slices.ContainsFunc(a.deploy.Origins, func(o *wire.Origin) bool { return o.StoredSchema != nil }) {
		a.coordinator.Want() // so that a restart need not migrate again
	}
	j.record(func(s *Status) {
		s.State, j.coordinator, j.settled = Running, a.coordinator, make(chan struct{})
		s.show(a.version, a.passing != nil)
		j.history.noteStaging(a.version.Number, true)
	})
	j.log.printf("job %s is running at parallelism %d", j.id, a.version.parallelism())
}

// wait returns when the attempt is over and its worker is gone.
func (a *attempt) wait() outcome {
	over, successor := make(chan struct{}), make(chan *upgrade)
	go func() { successor <- a.awaitUpgrade(over) }()
	err := a.relay()
	close(over)
	u := <-successor
	if a.close(err); u != nil && err == nil && u.result.Path == "" { // it has ended for another reason
		u.conclude(fault.WrongState.Wrap(fmt.Errorf("job %s ended before its savepoint", a.job.id)))
		u = nil
	}
	return outcome{err: err, restored: true, next: u}
}

// relay passes the worker's events to the coordinator, and returns why there are no more.
func (a *attempt) relay() (err error) {
	for {
		var event *wire.Event
		if event, err = a.worker.next(a.ctx, a.ended); event == nil || err != nil {
			break
		}
		if a.coordinator != nil {
			a.coordinator.Deliver(event)
		}
	}
	if a.coordinator != nil {
		a.coordinator.Close()
	}
	select {
	case <-a.ended:
		// A job that has committed its last checkpoint has ended, whatever happened next.
		if a.err == nil || err == nil {
			err = a.err
		}
	default:
	}
	return err
}

func (a *attempt) close(cause error) {
	j := a.job
	if cause == nil {
		a.worker.stop(closeAfterEnd)
		j.note(func(*Status) { j.history.noteStaging(a.version.Number, false) })
	} else {
		a.worker.stop(closeAfterFailure)
	}
	j.note(func(s *Status) { s.PIDs, j.coordinator = []int{}, nil; s.show(j.version, false) })
	_ = os.RemoveAll(j.workDir())
}
