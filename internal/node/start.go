package node

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Console is how a job is attached to whoever started it.
type Console struct {
	// Stdout is the job's standard output. If it is nil, that goes to the job's log.
	Stdout *os.File
	// Log receives a copy of the log: as entries if it has a method Show(logs.Entry), and otherwise as text.
	Log io.Writer
	// Created is called once the job has a folder in the home, and before it has a record.
	Created func(*Job) error
}

// Start returns once the job is running, with all of its state restored. A new job
// that does not get so far leaves nothing behind, and a resumed one stays as it
// was. If ctx ends, the start is cancelled.
func (h Home) Start(ctx context.Context, spec Spec, console Console) (*Job, error) {
	return h.supervisor().start(ctx, spec, console)
}

func (s *Supervisor) start(ctx context.Context, spec Spec, console Console) (*Job, error) {
	checkpoints, err := s.site.locate(&spec.Settings)
	if err != nil {
		return nil, err
	}
	claim := s.newClaim(spec.Settings, console.Log)
	if claim.Cluster != "" && spec.CheckpointDir != "" { // a node has checked the cluster's own storage
		if err := (objstorage.Blobs{Folder: checkpoints}).CheckFencing(ctx); err != nil {
			return nil, fault.Refused.Wrap(fmt.Errorf("a cluster cannot keep checkpoints in %s: %w; choose another --checkpoint-dir, or none", checkpoints, err))
		}
	}
	b, err := begin(ctx, s.site, &spec, checkpoints, claim)
	if err != nil {
		return nil, err
	}
	if !b.resumed {
		defer closeLedger(b.holder)
	}
	j := s.newJob(spec.Settings, versionOf(spec, b, s.site.cpus()), b, checkpoints, claim)
	j.duplicatesAllowed.Store(spec.AllowDuplicates)
	defer context.AfterFunc(ctx, func() { j.cancel(ErrCanceled) })()
	switch err = j.start(firstAttempt{b, &spec}, console); {
	case err == nil:
		return j, nil
	case b.mayHaveName: // the name must not be left to a job that is gone
		j.finish(err, true)
	default:
		j.abandon(b)
	}
	return nil, fault.Refused.Wrap(err)
}

func (s *Supervisor) newClaim(settings Settings, log io.Writer) manifest.Claim {
	claim := manifest.Claim{Owner: newID(), Name: settings.Name, Retain: settings.CheckpointsRetained, Waiting: func() {
		fmt.Fprintln(log, "the job did not end in good order; watching its lease to see whether it is still running")
	}}
	s.site.sign(&claim)
	return claim
}

func (s *Supervisor) newJob(settings Settings, v *version, b *beginning, checkpoints objstorage.Location, claim manifest.Claim) *Job {
	id, h := b.id, s.home
	j := &Job{
		home: h, site: s.site, id: id, name: cmp.Or(settings.Name, v.Job), settings: settings, version: v, claim: claim,
		restarts:    restartPolicy{limit: settings.Restarts},
		checkpoints: checkpoints.Join(id), savepoints: checkpoints.Join("savepoints"),
		lock: flock.New(h.file(id, "lock")), done: make(chan struct{}), upgrades: make(chan *upgrade),
		status: Status{ID: id, State: Initializing, Checkpoints: checkpoints.Join(id).String(), Log: h.LogFile(id), Started: time.Now().UTC()},
	}
	if b.resumed {
		j.ledger = savepoint.NewCheckpoints(b.holder)
		if earlier, err := s.site.read(id); err == nil {
			j.earlier, j.name, j.status.Savepoint, j.history = &earlier, earlier.Status.Name, earlier.Status.Savepoint, earlier.History.clone()
			last := j.ledger.Launch().GetVersion()
			if last != nil {
				j.history.learn(&version{Version: last, file: s.site.plugin(id, last.Plugin)})
			}
			j.history.settle(last.GetNumber(), earlier.Status.Error)
			j.duplicatesAllowed.Store(earlier.DuplicatesAllowed)
		}
	}
	j.status.Name = j.name
	j.activity.enter(Initializing)
	crew{}.show(&j.status)
	j.status.show(v, false)
	j.ctx, j.cancel = context.WithCancelCause(s.site.lifetime())
	return j
}

func (j *Job) start(first firstAttempt, console Console) error {
	b := first.beginning
	if err := j.create(console); err != nil {
		return err
	}
	if err := j.keepPlugin(j.ctx, j.version); err != nil {
		return err
	}
	if b.atEnd(first.spec) {
		b.notes = append(b.notes, "its input had ended, so it has nothing more to do; --allow-drained would go on reading")
	}
	for _, note := range b.notes {
		j.log.printf("%s", note)
	}
	if b.atEnd(first.spec) && b.from.Committed {
		j.note(func(s *Status) { s.LastCheckpoint = checkpointOf(b.from) })
		j.finish(nil, true)
		return nil
	}
	if err := j.settleIn(); err != nil {
		return err
	}
	a, err := j.launch(j.ctx, nil, first)
	if err == nil {
		go func() { j.supervise(a.wait()) }()
	}
	return err
}

// settleIn readies a job that is about to run.
func (j *Job) settleIn() error {
	go func() {
		select {
		case <-j.ledger.Deposed():
			j.cancel(manifest.ErrDeposed)
		case <-j.ctx.Done():
		}
	}()
	return j.chooseSavepoints()
}

// chooseSavepoints tries --savepoint-dir now, and not when the job has to stop.
func (j *Job) chooseSavepoints() (err error) {
	if j.settings.SavepointDir == "" {
		return nil
	}
	if j.savepoints, err = objstorage.Parse(j.settings.SavepointDir); err != nil {
		return err
	}
	if j.established { // it has only changed leaders, and need not wait for that folder
		return nil
	}
	trial, err := j.newExport(SavepointRequest{})
	if err == nil {
		trial.Discard(j.ctx)
	}
	return err
}

// create makes the job's folder in the home, and its ledger.
func (j *Job) create(console Console) (err error) {
	if err := os.MkdirAll(j.home.file(j.ID(), ""), 0o700); err != nil {
		return err
	}
	if err := j.lock.Lock(); err != nil {
		return err
	}
	if j.log, err = openLog(j.status.Log, console.Log); err != nil {
		return err
	}
	if j.stdout = console.Stdout; j.earlier != nil { // its supervisor may have been killed
		_, _ = os.Remove(j.home.Socket(j.ID())), os.RemoveAll(j.home.workDir(j.earlier.Settings, j.id))
	}
	if err := console.Created(j); err != nil {
		return err
	}
	// The record comes first, so that "weir rm" can find whatever a crash leaves.
	if err := j.site.write(j.asRecord()); err != nil || j.ledger != nil {
		return err
	}
	created, err := manifest.Create(j.ctx, j.checkpoints, j.claim)
	if err != nil {
		return fmt.Errorf("cannot write checkpoints in %s: %w", strings.TrimSuffix(j.status.Checkpoints, "/"+j.ID()), err)
	}
	j.ledger = savepoint.NewCheckpoints(created)
	return nil
}

// abandon undoes the start of a job that never ran.
func (j *Job) abandon(b *beginning) {
	defer j.release()
	j.closeToUpgrades()
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	if b.resumed {
		_ = j.ledger.Sweep(ctx)
	}
	if j.closeLedger(); j.ledger != nil && !b.resumed {
		_ = savepoint.RemoveJob(ctx, j.checkpoints, "", manifest.Claim{Dead: j.claim.Owner, Fence: j.claim.Fence})
	}
	if j.earlier != nil {
		j.earlier.Owner, j.earlier.History = j.claim.Owner, j.history
		_ = j.site.write(*j.earlier)
	} else {
		_ = j.site.forget(j.id)
	}
}

// A job's end waits no longer than this for a storage that is down.
const (
	sweepTimeout = 10 * time.Second
	closeTimeout = 5 * time.Second
)

func closeLedger(l *manifest.Manifest) {
	if l != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		l.Close(ctx)
	}
}

func (j *Job) release() {
	if j.log != nil {
		j.log.close()
	}
	if j.lock.Locked() {
		_, _ = os.Remove(j.home.Socket(j.ID())), j.lock.Unlock()
	}
	if j.cancel(nil); j.released != nil {
		j.released()
	}
	close(j.done)
}

func (j *Job) closeLedger() {
	if j.ledger != nil {
		closeLedger(j.ledger.Manifest)
	}
}
