package node

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// An attempt is its coordinator's actors.Observer.

func checkpointOf(s *savepoint.Snapshot) *Checkpoint {
	return &Checkpoint{Path: s.Folder.String(), Time: s.Time()}
}

func (a *attempt) Triggered(b barrier.Barrier, export *savepoint.Export) {
	begun := Snapshot{ID: b.ID, Stop: b.Kind != barrier.Continue, Began: time.Now().UTC(), Subtasks: a.subtasks}
	if export != nil {
		begun.Path, begun.Format = export.Folder.String(), map[bool]string{false: "canonical", true: "native"}[export.Native()]
	}
	a.job.note(func(*Status) { a.job.activity.begin(begun) })
}

func (a *attempt) Completed(checkpoint *savepoint.Snapshot) {
	a.job.settleVersion()
	retained := a.job.ledger.Retained()
	a.job.note(func(s *Status) {
		s.CheckpointsCompleted++
		s.LastCheckpoint, s.CheckpointError, s.CheckpointBytes = checkpointOf(checkpoint), "", checkpoint.NewBytes()
		a.job.newest = checkpoint
		a.job.restarts.checkpointCompleted()
		a.job.activity.retain(retained)
		a.job.activity.change(checkpoint.Checkpoint, func(c *Snapshot) {
			c.Ended, c.Bytes, c.NewBytes, c.Path = time.Now().UTC(), checkpoint.Bytes(), s.CheckpointBytes, cmp.Or(c.Path, s.LastCheckpoint.Path)
		})
	})
}

func (a *attempt) Saved(folder objstorage.Location, exists bool) {
	a.job.noteSavepoint(folder, a.version.Number, exists)
}

func (j *Job) noteSavepoint(folder objstorage.Location, version uint32, exists bool) {
	j.record(func(s *Status) {
		h := &j.history
		if exists {
			h.Savepoints = append(h.Savepoints[max(len(h.Savepoints)+1-savepointsKept, 0):], Savepoint{folder.String(), time.Now().UTC(), version})
		} else {
			h.Savepoints = slices.DeleteFunc(h.Savepoints, func(s Savepoint) bool { return s.Path == folder.String() })
		}
		if s.Savepoint = ""; len(h.Savepoints) > 0 {
			s.Savepoint = h.Savepoints[len(h.Savepoints)-1].Path
		}
	})
}

func (a *attempt) CheckpointFailed(id uint64, err error) {
	a.job.note(func(s *Status) {
		s.CheckpointsFailed, s.CheckpointError = s.CheckpointsFailed+1, err.Error()
		a.job.activity.change(id, func(c *Snapshot) { c.Ended, c.Error = time.Now().UTC(), err.Error() })
	})
	a.job.log.printf("warning: a checkpoint failed: %v", err)
}

func (a *attempt) CheckpointSkipped(id uint64) {
	a.job.note(func(s *Status) {
		s.CheckpointError = ""
		a.job.activity.Snapshots = slices.DeleteFunc(a.job.activity.Snapshots, func(c Snapshot) bool { return c.ID == id })
	})
}

func (a *attempt) CheckpointStalled(err error) {
	a.job.note(func(s *Status) { s.CheckpointError = err.Error() })
	a.job.log.printf("warning: a checkpoint waits for its storage: %v", err)
}

// Swept logs only the first of several failures in a row.
func (a *attempt) Swept(err error) {
	if err != nil && !a.sweepFailing {
		a.job.log.printf("warning: old checkpoints could not be deleted: %v", err)
	}
	a.sweepFailing = err != nil
}

func (a *attempt) Warn(err error) { a.job.log.printf("warning: %v", err) }

func (a *attempt) Ended(err error) {
	a.err = err
	close(a.ended)
}
