package node

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/gofrs/flock"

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

// Start returns once the job is running, with all of its state restored. A job
// that does not get so far leaves nothing behind. If ctx ends, the start is cancelled.
func (h Home) Start(ctx context.Context, spec Spec, console Console) (*Job, error) {
	from, err := spec.resolve(h)
	if err != nil {
		return nil, err
	}
	j, err := h.newJob(spec, from)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { j.cancel(ErrCanceled) })()
	var first *attempt
	if err = j.create(console); err == nil {
		first, err = j.firstAttempt(from)
	}
	if err != nil {
		j.abandon()
		return nil, fault.Refused.Wrap(err)
	}
	go j.supervise(first)
	return j, nil
}

// resolve fills in the defaults, and opens the snapshot to restore, if there is one.
func (s *Spec) resolve(h Home) (from *savepoint.Snapshot, err error) {
	if s.Restore != "" {
		location, err := savepoint.ParseLocation(s.Restore)
		if err == nil {
			from, err = savepoint.Open(location)
		}
		if err != nil {
			return nil, fault.BadSnapshot.Wrap(err)
		}
		if s.KeyGroups = cmp.Or(s.KeyGroups, int(from.KeyGroups)); s.KeyGroups != int(from.KeyGroups) {
			return nil, fault.Refused.Wrap(fmt.Errorf("the snapshot has %d key groups, and --key-groups asks for %d; leave the flag out", from.KeyGroups, s.KeyGroups))
		}
	}
	s.KeyGroups = cmp.Or(s.KeyGroups, keygroups.DefaultCount)
	s.Parallelism = cmp.Or(s.Parallelism, min(runtime.GOMAXPROCS(0), s.KeyGroups))
	s.WorkDir = cmp.Or(s.WorkDir, filepath.Join(string(h), "work"))
	s.CheckpointDir = cmp.Or(s.CheckpointDir, filepath.Join(string(h), "checkpoints"))
	return from, nil
}

func (h Home) newJob(spec Spec, from *savepoint.Snapshot) (*Job, error) {
	id, backend := newID(), strings.ToLower(spec.Backend.String())
	checkpoints, err := savepoint.ParseLocation(spec.CheckpointDir)
	if err != nil {
		return nil, err
	}
	j := &Job{
		home: h, spec: spec, workDir: filepath.Join(spec.WorkDir, id), savepoints: checkpoints.Join("savepoints"),
		lock: flock.New(h.file(id, "lock")), done: make(chan struct{}),
		metadata: &wire.Metadata{HashVersion: keygroups.HashVersion, KeyGroups: uint32(spec.KeyGroups), JobId: id, JobName: spec.Name, Backend: backend},
		status: Status{
			ID: id, Name: spec.Name, State: Initializing, Parallelism: spec.Parallelism, Backend: backend,
			Checkpoints: checkpoints.Join(id).String(), PIDs: []int{}, Log: h.Log(id), Started: time.Now().UTC(),
		},
	}
	if from != nil {
		j.metadata.Ancestors = from.Lineage()
	}
	if spec.SavepointDir != "" {
		if j.savepoints, err = savepoint.ParseLocation(spec.SavepointDir); err != nil {
			return nil, err
		}
	}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	return j, nil
}

// create makes the job's folder in the home, and its ledger.
func (j *Job) create(console Console) error {
	if err := os.MkdirAll(j.home.file(j.ID(), ""), 0o700); err != nil {
		return err
	}
	if err := j.lock.Lock(); err != nil {
		return err
	}
	file, err := os.OpenFile(j.status.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	j.log, j.stdout = &jobLog{file: file, watcher: console.Log}, cmp.Or(console.Stdout, file)
	_ = debug.SetCrashOutput(file, debug.CrashOptions{})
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
	checkpoints, err := savepoint.ParseLocation(j.status.Checkpoints)
	if err == nil {
		j.ledger, err = savepoint.CreateLedger(checkpoints, j.spec.CheckpointsRetained)
	}
	if err != nil {
		return fmt.Errorf("cannot write checkpoints in %s: %w", j.spec.CheckpointDir, err)
	}
	return j.home.write(record{Status: j.Status(), WorkDir: j.workDir})
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o700)
}

// abandon removes all trace of a job that never ran.
func (j *Job) abandon() {
	if j.ledger != nil {
		j.ledger.Close()
	}
	_ = j.home.remove(record{Status: j.Status(), WorkDir: j.workDir})
	_ = os.RemoveAll(j.home.file(j.ID(), ""))
	j.release()
}

func (j *Job) release() {
	if j.log != nil {
		_ = j.log.file.Close()
	}
	_ = j.lock.Unlock()
	j.cancel(nil)
	close(j.done)
}

// firstAttempt judges the restore, makes the snapshot the job's own, and runs the job from it.
func (j *Job) firstAttempt(from *savepoint.Snapshot) (*attempt, error) {
	return j.launch(func(a *attempt) (err error) {
		a.deploy.CheckRewind, a.deploy.AllowDuplicates, a.deploy.AssumeCommitted = true, j.spec.AllowDuplicates, j.spec.AssumeCommitted
		if from == nil {
			a.notes = []string{"starting with empty state"}
			return savepoint.CheckParallelism(a.declared, j.spec.KeyGroups)
		}
		plan, err := savepoint.NewPlan(from, a.declared, j.spec.Consent)
		if err != nil {
			return fmt.Errorf("cannot restore %s:\n%w", from.Folder, err)
		}
		if a.from, err = j.ledger.Adopt(plan, j.metadata); err != nil {
			return err
		}
		a.deploy.MaybeRewound = !from.Stopped || !from.Committed // a stop that was cut short leaves its job running
		if last, proven := from.EndedAt(); proven {
			a.deploy.Abandoned[from.JobId] = last
		}
		a.notes = []string{"restored from " + from.Folder.String()}
		for _, change := range plan.Changes {
			a.notes = append(a.notes, "  "+change.String())
		}
		for _, warning := range plan.Warnings {
			a.notes = append(a.notes, "warning: "+warning)
		}
		return nil
	})
}
