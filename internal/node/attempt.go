package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

// attempt is one run of a job's graph, from a checkpoint to a failure or the end.
type attempt struct {
	job      *Job
	ctx      context.Context
	version  *version
	workers  crew
	declared *wire.Declared
	deploy   *wire.Deploy
	from     *savepoint.Snapshot // the job's own checkpoint, or nil
	source   *savepoint.Snapshot // what that was adopted from, if it was
	passing  *wire.Launch        // set if the version is on probation
	notes    []string            // logged once it runs
	// spared is nil, or the abandoned attempts whose staged work it keeps for now, since a rollback or a refusal would need that.
	spared map[string]uint64

	keyWatch         *keyWatch // or nil
	assumedCommitted bool      // --assume-committed has lifted a refusal

	subtasks    int
	listeners   []string
	reading     atomic.Int32 // workers whose input has not ended
	coordinator *actors.Coordinator
	ended       chan struct{}
	err         error // set before ended is closed

	closed chan struct{}

	// The job's lock guards these three.
	holderWarnings holderWarnings
	readings       []readings // by worker
	profiles       map[string]chan<- *wire.Profiled

	sweepFailing bool
}

func (j *Job) startWorkers(ctx context.Context, count int, others crew) (crew, error) {
	stdout := func() io.Writer {
		if j.stdout != nil {
			return j.stdout
		}
		return &loggedOutput{log: j.log}
	}
	return j.site.startWorkers(ctx, posting{job: j.id, dir: j.dir, settings: j.settings, stdout: stdout, log: j.log}, count, others)
}

func (j *Job) startWorker(ctx context.Context) (*process, error) {
	started, err := j.startWorkers(ctx, 1, nil)
	if err != nil {
		return nil, err
	}
	return started[0], nil
}

// launch returns once an attempt's subtasks run. It starts the first worker unless it is given one. The attempt ends with ctx.
func (j *Job) launch(ctx context.Context, worker *process, c choice) (_ *attempt, err error) {
	if worker == nil {
		if worker, err = j.startWorker(ctx); err != nil {
			return nil, err
		}
	}
	a := &attempt{job: j, ctx: ctx, workers: crew{worker}, ended: make(chan struct{}), closed: make(chan struct{}), profiles: map[string]chan<- *wire.Profiled{}}
	j.note(func(s *Status) {
		a.workers.show(s)
		s.forgetCounts()
	})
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
		if a.declared, err = a.workers[0].declare(a.ctx, a.version, nil); err != nil {
			return err
		}
	}
	a.deploy = j.newDeploy(a.version, number)
	if err := a.recruit(); err != nil {
		return err
	}
	if err := c.choose(a); err != nil {
		return err
	}
	if err := a.unlessHung("restoring its state stood still for", a.restore); err != nil {
		return err
	}
	if a.spared == nil {
		a.discardLeftovers()
	}
	if err := a.unlessHung("opening its operators took longer than", a.open); err != nil {
		return err
	}
	if err := c.announce(a); err != nil {
		return err
	}
	a.run()
	return nil
}

// recruit adds a worker on each other node, as far as the job has subtasks for them.
func (a *attempt) recruit() error {
	widest := uint32(1)
	for _, v := range a.declared.Vertices {
		widest = max(widest, v.Parallelism)
	}
	more, err := a.job.startWorkers(a.ctx, int(widest)-1, a.workers)
	a.workers = append(a.workers, more...)
	if a.watchProgress(); err != nil || len(more) == 0 {
		return err
	}
	graphs, err := more.ask(a.ctx, a.version.declaration(nil))
	if err != nil {
		return err
	}
	for i, graph := range graphs {
		if !proto.Equal(graph.GetDeclared(), a.declared) {
			return fault.Permanent(fmt.Errorf("the job declares one graph on node %s and another on node %s; let only its arguments decide that",
				a.workers[0].node.API, more[i].node.API))
		}
	}
	addresses, err := a.workers.ask(a.ctx, &wire.Command{Command: &wire.Command_Listen{Listen: new(wire.Listen)}})
	for _, address := range addresses {
		a.deploy.Workers = append(a.deploy.Workers, address.GetListening())
	}
	return err
}

func (a *attempt) watchProgress() {
	j := a.job
	j.note(func(s *Status) {
		for _, w := range a.workers {
			a.readings = append(a.readings, readings{node: w.node.API})
		}
		a.workers.show(s)
		j.activity.showProgress(s, a.declared, a.readings)
	})
	for i, w := range a.workers {
		var restored uint64
		w.progress.Store(new(func(p *wire.Progress) {
			if p.RestoredEntries > restored {
				j.log.show(logs.Restoring{Entries: j.log.restored.Add(p.RestoredEntries - restored), Of: p.StoredEntries}.Entry())
				restored = p.RestoredEntries
			}
			var warnings []string
			j.note(func(s *Status) {
				a.readings[i].add(p)
				j.activity.showProgress(s, a.declared, a.readings)
				warnings = a.holderWarnings.due(j.activity.Vertices, time.Now())
			})
			for _, warning := range warnings {
				j.log.printf("warning: %s", warning)
			}
		}))
	}
}

// restore does all that can refuse a restore. The sinks publish nothing until every worker has its state.
func (a *attempt) restore(ctx context.Context) error {
	if a.from != nil {
		a.deploy.Restore, a.deploy.Committed = a.from.Checkpoint, a.from.Committed
		a.deploy.RestoreChecked, a.from.Checked = a.from.Checked, false // a restart may come much later
	}
	dealt, err := a.workers[0].ask(ctx, &wire.Command{Command: &wire.Command_ListSplits{ListSplits: a.deploy}})
	if err != nil {
		return err
	}
	deployed, err := a.workers.askEach(ctx, func(worker int) *wire.Command {
		d := proto.CloneOf(a.deploy)
		d.Worker, d.Splits = uint32(worker), dealt.GetSplits()
		return &wire.Command{Command: &wire.Command_Deploy{Deploy: d}}
	})
	if err != nil {
		return err
	}
	for _, event := range deployed {
		a.subtasks, a.listeners = a.subtasks+int(event.GetDeployed().GetSubtasks()), append(a.listeners, event.GetDeployed().GetListeners()...)
	}
	recovered, err := a.workers[0].ask(ctx, &wire.Command{Command: &wire.Command_Recover{Recover: new(wire.Empty)}})
	a.assumedCommitted = recovered.GetDone().GetAssumedCommitted()
	for _, warning := range recovered.GetDone().GetWarnings() {
		a.notes = append(a.notes, "warning: "+warning)
	}
	return err
}

// unlessHung gives up on a step of new code that hangs, since the old code waits meanwhile.
// A large restore may take any time, as long as it goes on reading entries.
func (a *attempt) unlessHung(symptom string, step func(context.Context) error) error {
	limit, restored := a.job.settings.CheckpointTimeout, &a.job.log.restored
	if a.passing == nil || limit == 0 {
		return step(a.ctx)
	}
	ctx, cancel := context.WithCancelCause(a.ctx)
	defer cancel(nil)
	go func() {
		for entries, moved := restored.Load(), time.Now(); time.Since(moved) < limit; {
			select {
			case <-time.After(min(limit, time.Second)):
			case <-ctx.Done():
				return
			}
			if now := restored.Load(); now != entries {
				entries, moved = now, time.Now()
			}
		}
		cancel(fmt.Errorf("%s %s, the --checkpoint-timeout", symptom, limit))
	}()
	return step(ctx)
}

func (a *attempt) open(ctx context.Context) error {
	_, err := a.workers[0].ask(ctx, &wire.Command{Command: &wire.Command_Discard{Discard: new(wire.Empty)}})
	if err == nil {
		_, err = a.workers.ask(ctx, &wire.Command{Command: &wire.Command_Open{Open: new(wire.Empty)}})
	}
	return err
}

func (j *Job) newDeploy(v *version, attempt uint64) *wire.Deploy {
	d := &wire.Deploy{
		JobId: j.id, JobName: j.settings.Name, Attempt: attempt, KeyGroups: v.KeyGroups, Checkpoints: j.checkpoints.String(),
		StateMemory: v.StateMemory, WorkDir: filepath.Join(j.workDir(), strconv.FormatUint(attempt, 10)),
		Skips: v.skips, Covered: slices.Clone(v.ancestors), Abandoned: map[string]uint64{},
	}
	if v.Backend == inMemory {
		d.Backend = wire.Backend_MEMORY
	}
	if attempt > 1 {
		d.Abandoned[j.ID()] = attempt - 1
	}
	return d
}

// run lets the records flow.
func (a *attempt) run() {
	j := a.job
	for _, note := range a.notes {
		j.log.printf("%s", note)
	}
	if a.from != nil && a.passing == nil {
		a.noteCommitted()
		j.note(func(s *Status) { s.LastCheckpoint, j.newest = checkpointOf(a.from), a.from })
		if a.from.Drained { // the last attempt failed with only its commits left to do
			a.Ended(nil)
			return
		}
	}
	a.reading.Store(int32(len(a.workers)))
	a.workers.send(&wire.Command{Command: &wire.Command_Start{Start: new(wire.Empty)}})
	metadata := j.metadata(a.version)
	metadata.Operators = a.declared.Operators
	for _, o := range metadata.Operators {
		o.DropHints()
	}
	if a.from != nil {
		plan.CarryKeySamples(a.from.Metadata, a.deploy.Origins, metadata.Operators)
	}
	a.coordinator = actors.StartCoordinator(actors.CoordinatorConfig{
		System: actors.NewSystem(), Checkpoints: j.ledger, Job: metadata, From: a.from, Subtasks: a.subtasks, Listeners: a.listeners, Send: a.workers.send, Observer: a,
		Interval: j.settings.CheckpointInterval, Timeout: j.settings.CheckpointTimeout, Launch: a.passing,
	})
	if slices.ContainsFunc(a.deploy.Origins, func(o *wire.Origin) bool { return o.StoredSchema != nil }) {
		a.coordinator.Want() // so that a restart need not migrate again
	}
	j.record(func(s *Status) {
		s.State, j.coordinator, j.settled = Running, a.coordinator, make(chan struct{})
		s.show(a.version, a.passing != nil)
		j.activity.attempt = a
		j.history.noteStaging(a.version.Number, true)
		j.established, j.activity.KeyGroups = j.established || a.passing == nil, int(a.version.KeyGroups)
		if from := cmp.Or(a.source, a.from); from != nil {
			j.activity.Restores++
			j.activity.Restored = &Restored{from.Checkpoint, time.Now().UTC(), from.Kind != wire.Metadata_CHECKPOINT, from.Folder.String()}
		}
	})
	var where string
	if nodes := j.Status().Nodes; len(nodes) > 0 {
		where = ", on " + strings.Join(nodes, ", ")
	}
	j.log.printf("job %s is running at parallelism %d%s", j.id, a.version.parallelism(), where)
}

// noteCommitted records that the attempt has published what its checkpoint owed.
func (a *attempt) noteCommitted() {
	j := a.job
	if !a.from.Committed && a.from.HoldsTransactions() {
		_ = j.ledger.SaveCommitted(a.ctx, a.from.Checkpoint) // if it fails, the next write stores that
	}
	j.ledger.NoteCommitted(a.from.Checkpoint)
}

// wait returns when the attempt is over and its workers are gone.
func (a *attempt) wait() outcome {
	over, successor := make(chan struct{}), make(chan *upgrade)
	var moving bool
	go func() {
		var u *upgrade
		u, moving = a.awaitChange(over)
		successor <- u
	}()
	err := a.relay()
	close(over)
	u := <-successor
	if a.close(err); u != nil && err == nil && u.result.Path == "" { // it has ended for another reason
		u.conclude(fault.WrongState.Wrap(fmt.Errorf("job %s ended before its savepoint", a.job.id)))
		u = nil
	}
	if moving {
		err = errMoving
	}
	return outcome{err: err, restored: true, next: u}
}

// hear passes a worker's event to the coordinator.
func (a *attempt) hear(event *wire.Event) {
	if ack := event.GetAcknowledged(); ack != nil {
		if !a.keyWatch.admits(ack, a.subtasks) {
			return
		}
		a.job.note(func(*Status) {
			a.job.activity.change(ack.Checkpoint, func(c *Snapshot) {
				c.Acknowledged, c.Alignment = c.Acknowledged+1, max(c.Alignment, time.Duration(ack.AlignmentNanos))
			})
		})
	} else if profiled := event.GetProfiled(); profiled != nil {
		a.job.note(func(*Status) {
			if asker := a.profiles[profiled.Request]; asker != nil {
				asker <- profiled
			}
		})
	}
	if a.coordinator != nil && (event.GetExhausted() == nil || a.reading.Add(-1) == 0) {
		a.coordinator.Deliver(event)
	}
}

// relay hears the workers' events, and returns why there are no more.
func (a *attempt) relay() error {
	err := a.workers.listen(a.ctx, a.ended, a.hear)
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
		a.workers.stop(closeAfterEnd)
		j.note(func(*Status) { j.history.noteStaging(a.version.Number, false) })
	} else {
		a.workers.stop(closeAfterFailure)
	}
	j.note(func(s *Status) {
		j.coordinator = nil
		crew{}.show(s)
		s.show(j.version, false)
		if j.activity.interrupt(); cause != nil && j.ctx.Err() == nil && !errors.Is(cause, errHandedOver) {
			j.activity.fail(cause.Error())
		}
	})
	close(a.closed)
	_ = os.RemoveAll(j.workDir())
}
