package supervisor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/monitor"
	"github.com/weir-io/weir/internal/wire"
)

// start takes an attempt as far as it can go without reading a record.
func (a *attempt) start() error {
	j := a.job
	c := a.change
	number, err := j.checkpoints.NextAttempt(a.ctx) // which also decides any write whose outcome was unknown
	if err != nil {
		return err
	}
	j.update(func(r *jobstore.Record) { r.Attempt = number })
	j.syncVersion()
	if c != nil {
		a.version = c.version
		a.declared = c.declared
	} else if err := a.declareCurrentVersion(); err != nil {
		return err
	}
	a.deploy = j.newDeploy(a.version, number)
	if err := a.addWorkers(); err != nil {
		return err
	}
	if c != nil {
		err = c.stage(a)
	} else {
		err = a.stageNewest(j.wasSuspended())
	}
	if err != nil {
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
	if c != nil {
		return c.readyToCommit(a)
	}
	a.noteCommitted()
	return nil
}

func (a *attempt) declareCurrentVersion() error {
	a.version = a.job.currentVersion()
	w, err := a.job.startWorker(a.ctx, a.version)
	if err != nil {
		return err
	}
	a.job.update(func(*jobstore.Record) { a.workers = launcher.Workers{w} })
	event, err := w.Ask(a.ctx, a.version.declaration(nil))
	a.declared = event.GetDeclared()
	return err
}

func (j *Job) startWorker(ctx context.Context, v *version) (*launcher.Worker, error) {
	started, err := j.config.Launcher.Start(ctx, j.workerSpec(v), 1, nil)
	if err != nil {
		return nil, err
	}
	return started[0], nil
}

func (j *Job) workerSpec(v *version) launcher.Spec {
	stdout := func() io.Writer {
		if j.stdout != nil {
			return j.stdout
		}
		return &loggedOutput{log: j.log, shown: j.lease == nil}
	}
	return launcher.Spec{
		JobID: j.id, Dir: j.settings.Dir, WorkDir: j.settings.WorkDir, StateMemory: v.StateMemory, Debug: j.settings.LogDebug, Stdout: stdout, Log: j.log,
	}
}

func (j *Job) newDeploy(v *version, attempt uint64) *wire.Deploy {
	d := &wire.Deploy{
		JobId: j.id, JobName: j.settings.Name, Attempt: attempt, KeyGroups: v.KeyGroups, Checkpoints: j.folder.String(),
		StateMemory: v.StateMemory, Skips: v.skips, Covered: slices.Clone(v.ancestors), Abandoned: map[string]uint64{},
	}
	if v.Backend == job.Memory {
		d.Backend = wire.Backend_MEMORY
	}
	if attempt > 1 {
		d.Abandoned[j.id] = attempt - 1
	}
	return d
}

// widthOf returns how many workers a graph has subtasks for.
func widthOf(declared *wire.Declared) int {
	widest := uint32(1)
	for _, v := range declared.Vertices {
		widest = max(widest, v.Parallelism)
	}
	return int(widest)
}

// addWorkers adds one on each other node, as far as the job has subtasks for them.
func (a *attempt) addWorkers() error {
	j := a.job
	more, err := j.config.Launcher.Start(a.ctx, j.workerSpec(a.version), widthOf(a.declared)-1, a.workers)
	a.watchProgress(slices.Concat(a.workers, more))
	if err != nil || len(more) == 0 {
		return err
	}
	graphs, err := more.AskEach(a.ctx, func(int) *wire.Command { return a.version.declaration(nil) })
	if err != nil {
		return err
	}
	for i, graph := range graphs {
		if !proto.Equal(graph.GetDeclared(), a.declared) {
			return fault.Permanent(fmt.Errorf("the job declares one graph on node %s and another on node %s; let only its arguments decide that", a.workers[0].Node, more[i].Node))
		}
	}
	addresses, err := a.workers.AskEach(a.ctx, func(int) *wire.Command { return &wire.Command{Command: &wire.Command_Listen{Listen: new(wire.Listen)}} })
	for _, address := range addresses {
		a.deploy.Workers = append(a.deploy.Workers, address.GetListening())
	}
	return err
}

// watchProgress makes the workers the attempt's, and has their figures shown.
func (a *attempt) watchProgress(workers launcher.Workers) {
	j := a.job
	var nodes []string
	for _, w := range workers {
		nodes = append(nodes, w.Node)
	}
	figures := monitor.New(j.id, a.declared, nodes)
	j.update(func(*jobstore.Record) {
		a.workers = workers
		a.monitor = figures
	})
	for i, w := range workers {
		var restored uint64
		w.OnProgress(func(p *wire.Progress) {
			for _, warning := range figures.Add(i, p) {
				j.log.printf("warning: %s", warning)
			}
			if p.RestoredEntries != restored {
				restored = p.RestoredEntries
				j.log.showRestoring(figures.Restored())
			}
		})
	}
}

// restore does all that can refuse a restore. The sinks publish nothing until every worker has its state.
func (a *attempt) restore(ctx context.Context) error {
	if a.from != nil {
		a.deploy.Restore = a.from.Checkpoint
		a.deploy.Committed = a.from.Committed
		a.deploy.RestoreChecked = a.from.Checked
		a.from.Checked = false // a restart may come much later
	}
	listed, err := a.workers[0].Ask(ctx, &wire.Command{Command: &wire.Command_ListSplits{ListSplits: proto.CloneOf(a.deploy)}})
	if err != nil {
		return err
	}
	deployed, err := a.workers.AskEach(ctx, func(worker int) *wire.Command {
		d := proto.CloneOf(a.deploy)
		d.Worker = uint32(worker)
		d.Splits = listed.GetSplits()
		return &wire.Command{Command: &wire.Command_Deploy{Deploy: d}}
	})
	if err != nil {
		return err
	}
	for _, event := range deployed {
		a.subtasks += int(event.GetDeployed().GetSubtasks())
		a.listeners = append(a.listeners, event.GetDeployed().GetListeners()...)
	}
	recovered, err := a.workers[0].Ask(ctx, &wire.Command{Command: &wire.Command_Recover{Recover: new(wire.Empty)}})
	a.assumedCommitted = recovered.GetDone().GetAssumedCommitted()
	for _, warning := range recovered.GetDone().GetWarnings() {
		a.notes = append(a.notes, "warning: "+warning)
	}
	return err
}

func (a *attempt) open(ctx context.Context) error {
	_, err := a.workers[0].Ask(ctx, &wire.Command{Command: &wire.Command_Discard{Discard: new(wire.Empty)}})
	if err == nil {
		_, err = a.workers.Ask(ctx, &wire.Command{Command: &wire.Command_Open{Open: new(wire.Empty)}})
	}
	return err
}

// unlessHung gives up on a step of new code that hangs, since the old code waits meanwhile.
// A large restore may take any time, as long as it goes on reading entries.
func (a *attempt) unlessHung(symptom string, step func(context.Context) error) error {
	limit := a.job.settings.CheckpointTimeout
	if !a.onProbation() || limit == 0 {
		return step(a.ctx)
	}
	ctx, cancel := context.WithCancelCause(a.ctx)
	defer cancel(nil)
	go func() {
		var entries uint64
		for moved := time.Now(); time.Since(moved) < limit; {
			select {
			case <-time.After(min(limit, time.Second)):
			case <-ctx.Done():
				return
			}
			if now, _ := a.monitor.Restored(); now != entries {
				entries = now
				moved = time.Now()
			}
		}
		cancel(fmt.Errorf("%s %s, the --checkpoint-timeout", symptom, limit))
	}()
	return step(ctx)
}

// noteCommitted records that a restart has published what its checkpoint owed.
func (a *attempt) noteCommitted() {
	j := a.job
	if a.from == nil {
		return
	}
	if !a.from.Committed && a.from.HoldsTransactions() {
		_ = j.checkpoints.SaveCommitted(a.ctx, a.from.Checkpoint) // if it fails, the next write stores that
	}
	j.checkpoints.NoteCommitted(a.from.Checkpoint)
	a.from.Committed = true
	j.setNewest(a.from)
}
