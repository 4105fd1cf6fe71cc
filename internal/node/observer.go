package node

import "github.com/weir-io/weir/savepoint"

// An attempt is its coordinator's actors.Observer.

func checkpointOf(s *savepoint.Snapshot) *Checkpoint {
	return &Checkpoint{Path: s.Folder.String(), Time: s.Time()}
}

func (a *attempt) Completed(checkpoint *savepoint.Snapshot) {
	a.job.note(func(s *Status) {
		s.CheckpointsCompleted++
		s.LastCheckpoint, s.CheckpointError, s.CheckpointBytes = checkpointOf(checkpoint), "", checkpoint.NewBytes()
		a.job.setbacks = 0
	})
}

func (a *attempt) Saved(folder savepoint.Location, exists bool) {
	a.job.record(func(s *Status) {
		if exists {
			a.earlierSavepoint, s.Savepoint = s.Savepoint, folder.String()
		} else {
			s.Savepoint = a.earlierSavepoint
		}
	})
}

func (a *attempt) CheckpointFailed(err error) {
	a.job.note(func(s *Status) { s.CheckpointsFailed, s.CheckpointError = s.CheckpointsFailed+1, err.Error() })
	a.job.log.printf("warning: a checkpoint failed: %v", err)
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
