package jobs

import (
	"context"
	"time"
)

// Source is an input of records of type T, divided into splits: files,
// partitions, shards. Each split has a stable id and is read by one subtask at
// a time. P is a position in a split. Snapshots store it, so it follows the
// rules of a state type.
//
// Every worker of a job runs its entry function, and so has a Source of its own.
// Only the first calls Splits and Begin, and each opens the readers of its own
// subtasks. So a reader must work from the job's arguments, its Task, a split's id
// and position, and what a CheckpointListener hears. Memory that it shares with
// Splits, Begin or another reader may serve only as a cache.
//
// A reader of an attempt that has failed may run on for a while beside the next.
// What it reads then is discarded.
type Source[T, P any] interface {
	// Splits lists the ids of the splits that exist now. It is called when an
	// attempt starts and, for as long as it reports more, at least twice a second,
	// unless it is slow.
	// A reader on another host may be given a split before it can see it.
	Splits(ctx context.Context) (ids []string, more bool, err error)

	// Open returns the reader of one subtask.
	Open(ctx context.Context, task Task) (Reader[T, P], error)
}

// Topical is a Source whose splits belong to topics, or streams, that the job names. The id of each split begins with
// its topic and a slash. A restore reports which topics are new, and refuses to drop the positions in a topic that the
// job no longer names.
type Topical[P any] interface {
	// Topics returns the names of the topics. It must do no I/O.
	Topics() []string

	// Begin returns the start positions of the given splits, which belong to topics that the job has not read before.
	// weir checkpoints the result at once. It is not called for a split that appears later in a known topic.
	Begin(ctx context.Context, splits []string) (map[string]P, error)
}

// Clocked is a Source of records that are written as they happen, so that a time
// far ahead of the clock is a mistake.
type Clocked interface {
	// MaxAhead is the default for Watermarks.MaxAhead.
	MaxAhead() time.Duration
}

// Reader reads the splits of one subtask. Its methods are never called at the
// same time, and run beside the subtask, so waiting in them delays no checkpoint.
type Reader[T, P any] interface {
	// Add hands over a split. The splits known at the start of an attempt, and
	// every split in the restored snapshot even if Splits no longer lists it,
	// are added before any subtask reads; an error then refuses the restore.
	Add(ctx context.Context, split Split[P]) error

	// Read fills b from one split. With nothing to read just now it leaves
	// b.Split empty, and is called again after a pause, which grows to half a second
	// (two seconds for a Tracked source) if it keeps returning at once. It may instead block, even until
	// ctx ends, but no split is added meanwhile. It returns io.EOF once every
	// split added so far has ended. With any error, io.EOF too, b is ignored.
	Read(ctx context.Context, b *Batch[T, P]) error

	// Close releases what the reader holds.
	Close() error
}

// CheckpointListener is a Reader that is told its source's positions in each completed checkpoint.
type CheckpointListener[P any] interface {
	// Checkpointed receives the positions of all the source's splits, including those of other readers, in a completed
	// checkpoint. The first call is for the checkpoint from which the attempt began, if any. It may be called during
	// Add or Read. It has five seconds, and its error is only logged.
	Checkpointed(ctx context.Context, positions map[string]P) error
}

// Pauser is a Reader that can pause single splits, so that each can be aligned in event time. Any other Reader is
// aligned as a whole: Read is not called while all its splits are ahead.
//
// A Pauser must set Batch.More. Each of its splits is assumed to have more records until its first batch, so it should
// soon return a batch of each, even an empty one. Its Read must not block while a split is paused.
type Pauser interface {
	// Pause pauses a split that is ahead in event time, or resumes it. It is only a request: a batch of a paused split
	// is still accepted. A paused split has not ended, so Read must not return io.EOF. Pause may be called for a split
	// that has finished.
	Pause(split string, paused bool)
}

// LagReporter is a Reader that knows how far it is behind, for the dashboard and the metrics.
type LagReporter interface {
	// Lag returns what is left to read in the reader's splits. It is called about once
	// a second, or less often while there is nothing to read, never during Add or Read, and should be quick.
	Lag() (behind int64, unit LagUnit)
}

// LagUnit is the unit of a lag. Records and bytes are summed over a source's readers. For milliseconds, the highest
// value counts.
type LagUnit int

// The units of a lag.
const (
	LagRecords LagUnit = iota
	LagBytes
	LagMilliseconds
)

// Split is a part of a source, as handed to its reader.
type Split[P any] struct {
	ID string
	// Position is where to go on reading. It is the zero value unless Restored.
	Position P
	// Restored says that a snapshot, or Topical.Begin, gave this split a position.
	Restored bool
}

// Batch is a run of consecutive records of one split. Read receives it empty.
type Batch[T, P any] struct {
	// Limit is the most records that Read may append.
	Limit int
	// Split is the id of the split that was read.
	Split string
	// Records belong to the job once Read returns: they must share no memory
	// that the reader goes on changing. There may be none, if only the position moves.
	Records []T
	// Offsets, if set, gives each record a number that is unique within the split, such as its line. Errors and --skip
	// use these. Without them, records are counted from 1.
	Offsets []int64
	// Position is the place just after these records, where a restore resumes.
	Position P
	// Rejected are the records before Position that could not be decoded. They
	// fail the job, unless it skips or consumes them: see SkipMalformed and Rejects.
	Rejected []Rejected
	// Finished says that the split has no more records, so that it stops holding back the watermark. Otherwise that
	// happens when Read returns io.EOF.
	Finished bool
	// Forget says that the split is finished and gone for good. Its position leaves the
	// snapshots, and the reader need keep nothing of it. If its id is listed again, that is a new split.
	Forget bool
	// Backlog says that other splits have records waiting to be read. The time of this Read then does not count towards
	// any split's idle timeout.
	Backlog bool
	// More says that this split has more records to read now, so that splits which are ahead of it in event time wait.
	// For a reader that is not a Pauser, weir also assumes this after a batch that was full or was returned at once.
	More bool
	// Checkpoint asks for a checkpoint that covers this batch, without waiting for the interval.
	Checkpoint bool
}

// Rejected is a record that a source could not use.
type Rejected struct {
	// Split is filled in by weir. Position tells a person where the record is, split included.
	Split    string `json:"split"`
	Position string `json:"position"`
	Bytes    []byte `json:"bytes"`
	Cause    string `json:"cause"`
	// ID identifies the record within its split, as an offset would. Without it, --skip cannot name the record.
	ID string `json:"id,omitempty"`
}
