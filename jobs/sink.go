package jobs

import "context"

// Writer is one subtask of an at-least-once sink. The others may be in other
// processes, and one of a failed attempt may still be writing beside them.
type Writer[T any] interface {
	// Write takes the next records. The slice is reused after it returns. See Unencodable.
	Write(ctx context.Context, records []T) error
	// Flush returns once all that was written is safe. A checkpoint waits for it.
	Flush(ctx context.Context) error
	// Close releases what the writer holds.
	Close() error
}

// Transactional is a destination that hides records until they are committed. C describes one prepared transaction.
// Snapshots store it, so it must be a valid state type. It must also say where the transaction is, since a restored job
// may have been given another destination.
//
// When an attempt starts, weir calls CheckRewind (see RewindChecker), then Commit for each transaction in its snapshot
// that may be uncommitted, then Abort, and only then Open. Subtasks call Open and Commit concurrently.
//
// Every worker of a job runs the job's entry function, and so has its own Transactional. Only the first worker makes
// the calls that come before Open. Each worker opens, writes to, prepares and commits the stagers of its own subtasks.
// So Open must work from the job's arguments and its Task alone, and Commit from the transaction alone. Memory that the
// calls share may serve only as a cache.
//
// A worker of a failed attempt may keep running for a while beside the next attempt. It may hold its locks, stage more
// output after Abort, and repeat a Commit at the same moment as another worker. It is never told to commit a
// transaction that no completed checkpoint covers.
type Transactional[T, C any] interface {
	// Open returns the stager of one subtask.
	Open(ctx context.Context, task Task) (Stager[T, C], error)

	// Commit publishes a transaction, durably, once a completed checkpoint
	// covers it. It may be called again for the same transaction, by another
	// process or job, and must then succeed without publishing twice. See
	// ErrCommitLost.
	Commit(ctx context.Context, transaction C) error

	// Abort discards the uncommitted work of start.Abandoned, and no other.
	Abort(ctx context.Context, start Start) error
}

// Stager is one subtask of an exactly-once sink. Name what it stages after the
// whole Task and the checkpoint, so that no two jobs or attempts ever collide.
type Stager[T, C any] interface {
	// Write adds records to the open transaction. The slice is reused after it returns. See Unencodable.
	Write(ctx context.Context, records []T) error
	// Prepare makes the open transaction durable, so that Commit can publish it
	// after a crash. The next Write begins a new one. It is not called when
	// nothing has been written since the last time.
	Prepare(ctx context.Context, checkpoint uint64) (C, error)
	// Close discards the open transaction and leaves prepared ones alone.
	Close() error
}

// Perishable is a Stager whose prepared transactions can expire or be lost.
type Perishable interface {
	// Recheck is called before a checkpoint takes over the transactions of an earlier checkpoint that failed. An error
	// restarts the job, which then writes their records again.
	Recheck(ctx context.Context) error
}

// CheckpointRequester is a Stager that cannot always wait for the next periodic
// checkpoint, because its transaction grows too old or too large.
type CheckpointRequester interface {
	// SetCheckpointRequest is called once, before the first Write. Any goroutine may call request,
	// which has a checkpoint begin soon. It has no effect while an upgrade is on probation.
	SetCheckpointRequest(request func())
}

// DestinationChecker is a Transactional that can tell in advance whether Commit would work. Implement it if Commit is
// the first call that touches the destination. New code commits nothing while an upgrade is on probation, so without
// this check an upgrade with a mistyped table name would succeed, and fail later.
type DestinationChecker interface {
	// CheckDestination is called before each Open, and must change nothing. An error refuses a first start, rolls an
	// upgrade back, and makes a restart try again.
	CheckDestination(ctx context.Context) error
}

// RewindChecker is a Transactional that can tell whether its destination holds
// output that the job would write again. Other sinks get a warning on restore.
type RewindChecker interface {
	// CheckRewind is called in one worker when a job first starts, and must change nothing. It returns an error that
	// wraps ErrDuplicates if it finds output for which start.Covers is false, or another job that is writing there.
	// Open learns that the check has passed through Task.Checked.
	CheckRewind(ctx context.Context, start Start) error
}

// Start tells a sink where an attempt begins.
type Start struct {
	// JobID and Attempt are those of the attempt, and UID is the sink's.
	JobID   string
	Attempt uint64
	UID     string
	// Covers reports whether the restored state already accounts for the output that a job prepared at one of its
	// checkpoints. That is true of this job and its ancestors, up to the restored snapshot. It is false for output that
	// a rewind has undone.
	Covers func(jobID string, checkpoint uint64) bool
	// Abandoned maps each job id to the highest attempt that is known to be dead, and whose uncommitted transactions
	// nobody may commit any more.
	Abandoned map[string]uint64
	// Restored says that the job begins from a snapshot, and not with empty state. It is set for CheckRewind.
	Restored bool
	// Restarting lists other jobs that are between two attempts. They hold no lock, but will write again. It is set for CheckRewind.
	Restarting []string
}
