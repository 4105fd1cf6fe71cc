package node

import (
	"io"
	"os"
	"path/filepath"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// attempt is one run of a job's graph, from a checkpoint to a failure or the end.
type attempt struct {
	job      *Job
	worker   *process
	declared *wire.Declared
	deploy   *wire.Deploy
	from     *savepoint.Snapshot // the job's own checkpoint, or nil
	notes    []string            // logged once it runs

	coordinator *actors.Coordinator
	ended       chan struct{}
	err         error // set before ended is closed

	earlierSavepoint string
	sweepFailing     bool
}

// launch starts a worker and returns once its subtasks run.
func (j *Job) launch(c choice) (*attempt, error) {
	var stdout io.Writer = &loggedOutput{log: j.log}
	if j.stdout != nil {
		stdout = j.stdout
	}
	worker, err := startProcess(stdout, j.log, func(p *wire.Progress) {
		j.note(func(s *Status) {
			s.RecordsIn, s.RecordsSkipped, s.RecordsLate = p.RecordsIn, p.RecordsSkipped, p.RecordsLate
		})
	})
	if err != nil {
		return nil, err
	}
	j.note(func(s *Status) { s.PIDs = []int{worker.cmd.Process.Pid} })
	a := &attempt{job: j, worker: worker, ended: make(chan struct{})}
	if err := a.start(c); err != nil {
		a.close(err)
		return nil, err
	}
	return a, nil
}

func (a *attempt) start(c choice) error {
	j, spec := a.job, &a.job.spec
	a.worker.send(&wire.Command{Command: &wire.Command_Declare{Declare: &wire.Declare{
		Plugin: spec.Plugin, Entry: spec.Entry, Name: spec.Job, Args: spec.Args, Parallelism: uint32(spec.Parallelism),
	}}})
	number, err := j.ledger.NextAttempt(j.ctx)
	if err != nil {
		return err
	}
	event, err := a.worker.next(j.ctx, nil)
	if err != nil {
		return err
	}
	a.declared, a.deploy = event.GetDeclared(), j.newDeploy(number)
	if err := checkSkips(spec.Skips, a.declared.Operators); err != nil {
		return err
	}
	if err := c.choose(a); err != nil {
		return err
	}
	if a.from != nil {
		a.deploy.Restore, a.deploy.Committed = a.from.Checkpoint, a.from.Committed
	}
	if event, err = a.ask(&wire.Command{Command: &wire.Command_Deploy{Deploy: a.deploy}}); err != nil {
		return err
	}
	for _, warning := range event.GetDeployed().GetWarnings() {
		a.notes = append(a.notes, "warning: "+warning)
	}
	if err := c.accept(a); err != nil {
		return err
	}
	if _, err := a.ask(&wire.Command{Command: &wire.Command_Open{Open: new(wire.Empty)}}); err != nil {
		return err
	}
	if err := c.announce(a); err != nil {
		return err
	}
	a.run(event.GetDeployed())
	return nil
}

func (a *attempt) ask(command *wire.Command) (*wire.Event, error) {
	a.worker.send(command)
	return a.worker.next(a.job.ctx, nil)
}

func (j *Job) newDeploy(attempt uint64) *wire.Deploy {
	d := &wire.Deploy{
		JobId: j.ID(), JobName: j.spec.Name, Attempt: attempt, KeyGroups: j.metadata.KeyGroups, Checkpoints: j.ledger.Folder().String(),
		Backend: j.spec.Backend, StateMemory: j.spec.StateMemory, WorkDir: filepath.Join(j.workDir, strconv.FormatUint(attempt, 10)),
		Skips: j.spec.Skips, Covered: map[string]uint64{}, Abandoned: map[string]uint64{},
	}
	for _, ancestor := range j.metadata.Ancestors {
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
	if a.from != nil {
		j.ledger.NoteCommitted(a.from.Checkpoint)
		j.note(func(s *Status) { s.LastCheckpoint = checkpointOf(a.from) })
		if a.from.Drained { // the last attempt failed with only its commits left to do
			a.Ended(nil)
			return
		}
	}
	a.worker.send(&wire.Command{Command: &wire.Command_Start{Start: new(wire.Empty)}})
	metadata := proto.CloneOf(j.metadata)
	metadata.Operators = a.declared.Operators
	for _, o := range metadata.Operators {
		o.DropHints()
	}
	a.coordinator = actors.StartCoordinator(actors.CoordinatorConfig{
		Ledger: j.ledger, Job: metadata, From: a.from, Subtasks: int(deployed.GetSubtasks()), Listeners: deployed.GetListeners(), Send: a.worker.send, Observer: a,
		Interval: j.spec.CheckpointInterval, Timeout: j.spec.CheckpointTimeout,
	})
	j.record(func(s *Status) { s.State, j.coordinator, j.settled = Running, a.coordinator, make(chan struct{}) })
	j.log.printf("job %s is running at parallelism %d", j.ID(), j.spec.Parallelism)
}

// wait returns when the attempt is over and its worker is gone.
func (a *attempt) wait() (err error) {
	for {
		var event *wire.Event
		if event, err = a.worker.next(a.job.ctx, a.ended); event == nil || err != nil {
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
	a.close(err)
	return err
}

func (a *attempt) close(cause error) {
	j := a.job
	if cause == nil {
		a.worker.stop(closeAfterEnd)
	} else {
		a.worker.stop(closeAfterFailure)
	}
	j.note(func(s *Status) { s.PIDs, j.coordinator = []int{}, nil })
	_ = os.RemoveAll(j.workDir)
}
