package jobs

import "github.com/weir-io/weir/internal/operator"

// Task says where a piece of job code is running.
type Task struct {
	// JobID is the job's 32 hex digits. A job restored from a snapshot has a new id.
	JobID string
	// JobName is what --name gave, or "". It outlasts the id.
	JobName string
	// Attempt is 1 when the job starts and grows with each restart.
	Attempt uint64
	// UID is the operator's UID, or "" for a stateless operator.
	UID string
	// Subtask counts from 0 to Parallelism-1.
	Subtask, Parallelism int
	// Checked is the Start that a sink's CheckRewind accepted in this attempt, in any worker. With it, Open can check
	// again once it has locked other jobs out. It is nil in a restart, when duplicates are allowed, and for anything
	// but a RewindChecker.
	Checked *Start
	// Aligned says that this is a source whose splits are aligned in event time. See Pauser.
	Aligned bool

	source *operator.Env // set in the Task of a source
}

// IsSkipped reports whether --skip names a record of this source. weir skips such a record itself. A reader needs to
// ask only before it returns an error for a record that SkipMalformed must not skip.
func (t Task) IsSkipped(split, id string) bool {
	return t.source != nil && t.source.IsSkipped(t.UID, split, id)
}
