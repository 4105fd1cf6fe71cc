package savepoint

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
)

const (
	ledgerFile       = "_job"
	lockFile         = "_lock"
	checkpointPrefix = "chk-"
)

// Ledger is the folder of one job's checkpoints, and the record in it that says
// which are complete. A lock makes one process its only writer, and one
// goroutine at a time may use it.
type Ledger struct {
	folder  Location
	record  *wire.Ledger
	retain  int
	release func()
}

// CreateLedger starts the ledger of a new job, which will keep its newest retain checkpoints.
func CreateLedger(folder Location, retain int) (*Ledger, error) {
	if err := folder.storage.makeDir(folder.path); err != nil {
		return nil, err
	}
	release, err := folder.storage.lock(folder.Join(lockFile).path)
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", folder, err)
	}
	return &Ledger{folder: folder, record: new(wire.Ledger), retain: retain, release: release}, nil
}

// Close gives up the lock.
func (l *Ledger) Close() { l.release() }

// Folder returns the location of the job's checkpoints.
func (l *Ledger) Folder() Location { return l.folder }

// update writes a changed record. If the outcome is unknown the old record stays
// in force here, but for the numbers given out, and the next write settles it.
func (l *Ledger) update(change func(*wire.Ledger)) error {
	next := proto.CloneOf(l.record)
	change(next)
	l.record.Attempt, l.record.Checkpoint = next.Attempt, next.Checkpoint
	if _, err := writeEnvelope(l.folder.Join(ledgerFile), ledgerMagic, next); err != nil {
		return err
	}
	l.record = next
	return nil
}

// NextAttempt returns an attempt number that the job has never used.
func (l *Ledger) NextAttempt() (uint64, error) {
	err := l.update(func(r *wire.Ledger) { r.Attempt++ })
	return l.record.Attempt, err
}

// Begin returns a checkpoint number that the job has never used, and makes its folder.
func (l *Ledger) Begin() (uint64, error) {
	if err := l.update(func(r *wire.Ledger) { r.Checkpoint++ }); err != nil {
		return 0, err
	}
	folder := CheckpointFolder(l.folder, l.record.Checkpoint)
	return l.record.Checkpoint, folder.storage.makeDir(folder.path)
}

// CheckpointFolder returns where one checkpoint lies in the folder of its job.
func CheckpointFolder(job Location, id uint64) Location {
	return job.Join(checkpointPrefix + strconv.FormatUint(id, 10))
}

// Complete writes the metadata of a checkpoint whose runs are durable, and then
// names it in the record. After an error that wraps ErrUnknownOutcome the
// attempt must fail; after any other the checkpoint is certainly not complete.
func (l *Ledger) Complete(m *wire.Metadata) (*Snapshot, error) {
	m.Ledger = l.folder.String()
	if err := checkMetadata(m); err != nil {
		return nil, fmt.Errorf("checkpoint %d is inconsistent: %w", m.Checkpoint, err)
	}
	s := &Snapshot{Metadata: m, Folder: CheckpointFolder(l.folder, m.Checkpoint)}
	if _, err := writeEnvelope(s.Folder.Join(metadataFile), metadataMagic, m); err != nil {
		return nil, err
	}
	return s, l.update(func(r *wire.Ledger) {
		r.Completed = append(r.Completed, m.Checkpoint)
		r.Completed = r.Completed[max(len(r.Completed)-l.retain, 0):]
	})
}

// Newest returns the newest complete checkpoint, or nil if there is none.
func (l *Ledger) Newest() (*Snapshot, error) {
	if len(l.record.Completed) == 0 {
		return nil, nil
	}
	return Open(CheckpointFolder(l.folder, slices.Max(l.record.Completed)))
}

// Sweep deletes the checkpoints that failed or are no longer retained. None may
// be in flight. It goes by the stored record too, which an unknown outcome may have changed.
func (l *Ledger) Sweep() error {
	stored, err := readLedger(l.folder)
	if err != nil {
		return err
	}
	return sweep(l.folder, slices.Concat(l.record.Completed, stored.Completed))
}

func sweep(job Location, keep []uint64) error {
	names, err := job.storage.list(job.path)
	for _, name := range names {
		digits, isCheckpoint := strings.CutPrefix(name, checkpointPrefix)
		if id, bad := strconv.ParseUint(digits, 10, 64); isCheckpoint && bad == nil && !slices.Contains(keep, id) {
			// The metadata goes first, so that what is left never passes for a snapshot.
			_ = job.storage.remove(job.Join(name).Join(metadataFile).path)
			err = errors.Join(err, job.Join(name).removeFolder())
		}
	}
	return err
}

func readLedger(job Location) (*wire.Ledger, error) {
	record := new(wire.Ledger)
	_, err := readEnvelope(job.Join(ledgerFile), ledgerMagic, record)
	return record, err
}

// ErrNoCheckpoint says that a job has completed no checkpoint.
var ErrNoCheckpoint = errors.New("has no complete checkpoint")

func openNewest(job Location) (*Snapshot, error) {
	record, err := readLedger(job)
	if err != nil {
		return nil, err
	}
	if len(record.Completed) == 0 {
		return nil, fault.Permanent(fmt.Errorf("the job in %s %w, so it committed no output; run it again without -s", job, ErrNoCheckpoint))
	}
	return Open(CheckpointFolder(job, slices.Max(record.Completed)))
}

// EndedAt reports whether the job that took s is proven to have ended with no
// later checkpoint, and if so its last attempt.
func (s *Snapshot) EndedAt() (attempt uint64, proven bool) {
	job, err := ParseLocation(s.Ledger)
	if err != nil {
		return 0, false
	}
	if _, err := readLedger(job); err != nil {
		return 0, false
	}
	release, err := job.storage.lock(job.Join(lockFile).path)
	if err != nil {
		return 0, false
	}
	defer release()
	record, err := readLedger(job)
	return record.Attempt, err == nil && len(record.Completed) > 0 && slices.Max(record.Completed) == s.Checkpoint
}

// RemoveLedger deletes the record and the checkpoints of a job that has ended.
// It leaves anything else in the folder, such as a savepoint.
func RemoveLedger(job Location) error {
	names, err := job.storage.list(job.path)
	if len(names) == 0 {
		return ignoreMissing(err)
	}
	release, err := job.storage.lock(job.Join(lockFile).path)
	if err != nil {
		return fmt.Errorf("the checkpoints in %s are in use: %w", job, err)
	}
	defer release()
	if err := ignoreMissing(job.storage.remove(job.Join(ledgerFile).path)); err != nil {
		return err
	}
	if err := errors.Join(sweep(job, nil), job.storage.remove(job.Join(lockFile).path)); err != nil {
		return err
	}
	_ = job.storage.remove(job.path) // it stays if it is not empty
	return nil
}
