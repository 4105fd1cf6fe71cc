package node

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
)

// Console is how a job is attached to whoever started it.
type Console struct {
	// Stdout is the job's standard output. If it is nil, that goes to the job's log.
	Stdout *os.File
	// Log receives a copy of the log.
	Log io.Writer
	// Created is called once the job has a folder in the home, and before it has a record.
	Created func(*Job) error
}

// Start returns once the job is running, with all of its state restored. A new job
// that does not get so far leaves nothing behind, and a resumed one stays as it
// was. If ctx ends, the start is cancelled.
func (h Home) Start(ctx context.Context, spec Spec, console Console) (*Job, error) {
	spec.WorkDir = cmp.Or(spec.WorkDir, filepath.Join(string(h), "work"))
	checkpoints, err := savepoint.ParseLocation(cmp.Or(spec.CheckpointDir, filepath.Join(string(h), "checkpoints")))
	if err != nil {
		return nil, err
	}
	claim := savepoint.Claim{Owner: newID(), Retain: spec.CheckpointsRetained, Waiting: func() {
		fmt.Fprintf(console.Log, "the job named %q did not end in good order; watching its lease to see whether it is still running\n", spec.Name)
	}}
	b, err := h.begin(ctx, &spec, checkpoints, claim)
	if err != nil {
		return nil, err
	}
	if !b.resumed {
		defer closeLedger(b.holder)
	}
	j := h.newJob(spec, b, checkpoints, claim)
	defer context.AfterFunc(ctx, func() { j.cancel(ErrCanceled) })()
	switch err = j.start(b, console); {
	case err == nil:
		return j, nil
	case b.mayHaveName: // the name must not be left to a job that is gone
		j.finish(err, true)
	default:
		j.abandon(b)
	}
	return nil, fault.Refused.Wrap(err)
}

func (h Home) newJob(spec Spec, b *beginning, checkpoints savepoint.Location, claim savepoint.Claim) *Job {
	groups := cmp.Or(spec.KeyGroups, keygroups.DefaultCount)
	if b.from != nil {
		groups = int(b.from.KeyGroups)
	}
	spec.Parallelism = cmp.Or(spec.Parallelism, min(runtime.GOMAXPROCS(0), groups))
	id, name, backend := b.id, cmp.Or(spec.Name, spec.Job), strings.ToLower(spec.Backend.String())
	j := &Job{
		home: h, spec: spec, claim: claim, workDir: filepath.Join(spec.WorkDir, id),
		checkpoints: checkpoints.Join(id), savepoints: checkpoints.Join("savepoints"),
		lock: flock.New(h.file(id, "lock")), done: make(chan struct{}),
		metadata: &wire.Metadata{
			HashVersion: keygroups.HashVersion, KeyGroups: uint32(groups), JobId: id, JobName: name, Backend: backend, Ancestors: b.ancestors(),
		},
		status: Status{
			ID: id, Name: name, State: Initializing, Parallelism: spec.Parallelism, Backend: backend,
			Checkpoints: checkpoints.Join(id).String(), PIDs: []int{}, Log: h.Log(id), Started: time.Now().UTC(),
		},
	}
	if b.resumed {
		j.ledger = b.holder
		if earlier, err := h.read(id); err == nil {
			j.earlier, j.status.Savepoint = &earlier, earlier.Status.Savepoint
		}
	}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	return j
}

func (j *Job) start(b *beginning, console Console) error {
	if asked := j.spec.KeyGroups; asked != 0 && asked != int(j.metadata.KeyGroups) {
		return fmt.Errorf("the snapshot has %d key groups, and --key-groups asks for %d; leave the flag out", j.metadata.KeyGroups, asked)
	}
	if err := j.create(console); err != nil {
		return err
	}
	if b.atEnd(&j.spec) {
		b.notes = append(b.notes, "its input had ended, so it has nothing more to do; --allow-drained would go on reading")
	}
	for _, note := range b.notes {
		j.log.printf("%s", note)
	}
	if b.atEnd(&j.spec) && b.from.Committed {
		j.note(func(s *Status) { s.LastCheckpoint = checkpointOf(b.from) })
		j.finish(nil, true)
		return nil
	}
	if err := j.chooseSavepoints(); err != nil {
		return err
	}
	go func() {
		select {
		case <-j.ledger.Deposed():
			j.cancel(savepoint.ErrDeposed)
		case <-j.ctx.Done():
		}
	}()
	first, err := j.launch(firstAttempt{b})
	if err == nil {
		go j.supervise(first)
	}
	return err
}

// chooseSavepoints tries --savepoint-dir now, and not when the job has to stop.
func (j *Job) chooseSavepoints() (err error) {
	if j.spec.SavepointDir == "" {
		return nil
	}
	if j.savepoints, err = savepoint.ParseLocation(j.spec.SavepointDir); err != nil {
		return err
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
		_, _ = os.Remove(j.home.Socket(j.ID())), os.RemoveAll(j.earlier.WorkDir)
	}
	if j.spec.Plugin != "" {
		// Restarts must run the same code, whatever becomes of the user's file.
		own := j.home.file(j.ID(), "job.so")
		if err := copyFile(j.spec.Plugin, own); err != nil {
			return err
		}
		j.spec.Plugin = own
	}
	if err := console.Created(j); err != nil {
		return err
	}
	// The record comes first, so that "weir rm" can find whatever a crash leaves.
	if err := j.home.write(j.asRecord()); err != nil || j.ledger != nil {
		return err
	}
	if j.ledger, err = savepoint.CreateLedger(j.ctx, j.checkpoints, j.claim); err != nil {
		return fmt.Errorf("cannot write checkpoints in %s: %w", strings.TrimSuffix(j.status.Checkpoints, "/"+j.ID()), err)
	}
	return nil
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return renameio.WriteFile(to, content, 0o700, renameio.WithTempDir(filepath.Dir(to)))
}

// abandon undoes the start of a job that never ran.
func (j *Job) abandon(b *beginning) {
	defer j.release()
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	if b.resumed {
		_ = j.ledger.Sweep(ctx, nil)
	}
	if closeLedger(j.ledger); j.ledger != nil && !b.resumed {
		_ = savepoint.RemoveLedger(ctx, j.checkpoints, "", savepoint.Claim{Dead: j.claim.Owner})
	}
	if j.earlier != nil {
		j.earlier.Owner = j.claim.Owner
		_ = j.home.write(*j.earlier)
	} else {
		_ = os.RemoveAll(j.home.file(j.ID(), ""))
	}
}

// A job's end waits no longer than this for a storage that is down.
const (
	sweepTimeout = 10 * time.Second
	closeTimeout = 5 * time.Second
)

func closeLedger(l *savepoint.Ledger) {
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
	j.cancel(nil)
	close(j.done)
}
