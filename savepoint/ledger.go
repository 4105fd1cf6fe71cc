package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
)

const (
	ledgerFolder     = "_job"
	checkpointPrefix = "chk-"
)

// Ledger is the folder of one job's checkpoints, and the record in it that says
// which are complete. It has one owner, and one goroutine at a time may use it.
type Ledger struct {
	folder     Location
	record     *wire.Ledger
	generation uint64
	unsettled  bool // the stored record may be newer than this one
	retain     int
	name       string // the job's, or ""
	tenure     *tenure
	fence      func(context.Context) error // or nil
	needs      map[uint64][]string         // the runs of some retained checkpoints
	untidy     bool                        // a write may have been cut short since the last sweep
}

// ErrDeposed says that the ledger has another owner now, or has been removed.
var ErrDeposed = fault.Permanent(errors.New("another supervisor has taken the job over, or its checkpoints have been deleted"))

func ledgerOf(job Location) register { return register{job.Join(ledgerFolder), ledgerMagic} }

func readLedger(ctx context.Context, job Location) (*wire.Ledger, uint64, error) {
	record := new(wire.Ledger)
	generation, err := ledgerOf(job).read(ctx, record)
	return record, generation, err
}

// Folder returns the location of the job's checkpoints.
func (l *Ledger) Folder() Location { return l.folder }

// update writes a changed record. Change may be applied twice: if an earlier
// write turns out to have taken effect, this one builds on it.
func (l *Ledger) update(ctx context.Context, change func(*wire.Ledger)) error {
	for l.tenure.holds() {
		next := proto.CloneOf(l.record)
		change(next)
		switch err := l.write(ctx, next); {
		case errors.Is(err, errRemoved) && l.tenure.lock == nil:
			// With no lock to prevent it, another may have taken the job over, ended it and removed it.
			l.tenure.lose()
			_ = ledgerOf(l.folder).file(l.generation + 1).remove(context.WithoutCancel(ctx))
			return ErrDeposed
		case err == nil, errors.Is(err, errRemoved):
			l.record, l.generation, l.unsettled = next, l.generation+1, false
			return nil
		case !errors.Is(err, errOvertaken):
			l.unsettled = l.unsettled || errors.Is(err, ErrUnknownOutcome)
			return err
		}
		l.unsettled = true
		stored, generation, err := readLedger(ctx, l.folder)
		if err != nil {
			return unknownOutcome{err}
		}
		if stored.Owner != l.record.Owner {
			l.tenure.lose()
			break
		}
		stored.Committed = max(stored.Committed, l.record.Committed)
		stored.Checkpoint = max(stored.Checkpoint, l.record.Checkpoint)
		l.record, l.generation = stored, generation
	}
	return ErrDeposed
}

// write passes the fence twice. The first time keeps a deposed leader from writing. The second proves that
// no successor had read the record yet, however stale a view of the folder the writer's host has.
func (l *Ledger) write(ctx context.Context, next *wire.Ledger) error {
	if l.fence == nil {
		return ledgerOf(l.folder).write(ctx, l.generation, next)
	}
	if err := cmp.Or(l.fence(ctx), l.checkMounted(ctx)); err != nil {
		return err
	}
	if err := ledgerOf(l.folder).write(ctx, l.generation, next); err != nil {
		return err
	}
	if err := l.fence(ctx); err != nil {
		return unknownOutcome{err}
	}
	return nil
}

// checkMounted fails while a folder that has held the ledger is not there. A write would make the folder
// anew, and its checkpoints would then seem damaged or taken over, when they may only be out of reach.
func (l *Ledger) checkMounted(ctx context.Context) error {
	if l.generation == 0 || !l.folder.onDisk() {
		return nil
	}
	if _, err := l.folder.list(ctx); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the job's checkpoints in %s are not there; if their storage is unmounted, mount it again", l.folder)
	}
	return nil
}

// NextAttempt returns an attempt number that the job has never used. It also
// settles any earlier write whose outcome was unknown.
func (l *Ledger) NextAttempt(ctx context.Context) (uint64, error) {
	if err := l.checkMounted(ctx); err != nil {
		return 0, err
	}
	l.untidy = true
	err := l.update(ctx, func(r *wire.Ledger) { r.Attempt++ })
	return l.record.Attempt, err
}

// Attempt returns the last attempt number that was given out.
func (l *Ledger) Attempt() uint64 { return l.record.Attempt }

// LastBegun returns the highest checkpoint number that has been given out.
func (l *Ledger) LastBegun() uint64 { return l.record.Checkpoint }

// begin returns a checkpoint number that the job has never used, and makes room
// for its files. It notes the export that will be made of it, if any, for Sweep.
func (l *Ledger) begin(ctx context.Context, export *Export) (uint64, error) {
	err := l.update(ctx, func(r *wire.Ledger) {
		if r.Checkpoint++; export != nil {
			r.Exports = append(r.Exports, export.Folder.String())
		}
	})
	if err != nil {
		return 0, err
	}
	return l.record.Checkpoint, l.folder.Join(runsFolder).makeDir()
}

// beginTentatively returns a checkpoint number with no write. Call save before anything is stored under that number
// alone. Until then a successor may give it out again, which is safe, since the names of runs and parts have the attempt.
func (l *Ledger) beginTentatively() uint64 {
	l.record.Checkpoint++
	return l.record.Checkpoint
}

// save writes the record as it is.
func (l *Ledger) save(ctx context.Context) error { return l.update(ctx, func(*wire.Ledger) {}) }

// CheckpointFolder returns where one checkpoint's metadata lies in the folder of its job.
func CheckpointFolder(job Location, id uint64) Location {
	return job.Join(checkpointPrefix + strconv.FormatUint(id, 10))
}

// Stage writes the metadata of a checkpoint whose runs are durable. The checkpoint is not yet complete.
func (l *Ledger) Stage(ctx context.Context, s *Snapshot) error {
	if err := checkMetadata(s.Metadata); err != nil {
		return fmt.Errorf("checkpoint %d is inconsistent: %w", s.Checkpoint, err)
	}
	if err := s.Folder.makeDir(); err != nil {
		return err
	}
	_, err := writeEnvelope(ctx, s.Folder.Join(metadataFile), metadataMagic, s.Metadata)
	return err
}

// checkpoint returns a snapshot that is to be the job's.
func (l *Ledger) checkpoint(m *wire.Metadata) *Snapshot {
	m.Ledger = l.folder.String()
	return &Snapshot{Metadata: m, Folder: CheckpointFolder(l.folder, m.Checkpoint)}
}

// Complete names a staged checkpoint in the record, and says there if it is committed. After an error that wraps
// ErrUnknownOutcome the attempt must call it again until it succeeds, or fail.
// Launch, unless it is nil, takes effect in the same write, and then s may be nil.
func (l *Ledger) Complete(ctx context.Context, s *Snapshot, launch *wire.Launch) error {
	if s != nil {
		l.needs[s.Checkpoint] = s.runNames()
	}
	return l.update(ctx, func(r *wire.Ledger) {
		if s != nil && !slices.Contains(r.Completed, s.Checkpoint) {
			r.Completed = append(r.Completed, s.Checkpoint)
		}
		if s != nil && s.Committed {
			r.Committed = s.Checkpoint
		}
		if r.Completed = r.Completed[max(len(r.Completed)-l.retain, 0):]; launch != nil {
			r.Launch = launch
		}
	})
}

// Launch returns what the job was last asked to start from, or nil.
func (l *Ledger) Launch() *wire.Launch { return l.record.Launch }

// NoteLaunch replaces that record, from the next write on.
func (l *Ledger) NoteLaunch(launch *wire.Launch) { l.record.Launch = launch }

// NoteCommitted says that the sinks have published all that a checkpoint covers. The next write stores that.
func (l *Ledger) NoteCommitted(id uint64) { l.record.Committed = id }

// SaveCommitted is NoteCommitted with a write of its own. A restore then needs no trace of that output at its destination.
func (l *Ledger) SaveCommitted(ctx context.Context, id uint64) error {
	l.NoteCommitted(id)
	return l.save(ctx)
}

// Retained returns the numbers of the complete checkpoints that are kept.
func (l *Ledger) Retained() []uint64 { return slices.Clone(l.record.Completed) }

// MayOweCommits reports whether the newest checkpoint covers output that is not known to be published.
func (l *Ledger) MayOweCommits() bool { return l.NewestID() != 0 && l.NewestID() != l.record.Committed }

// NewestID returns the number of the newest complete checkpoint, or 0.
func (l *Ledger) NewestID() uint64 { return slices.Max(append([]uint64{0}, l.record.Completed...)) }

// Newest returns the newest complete checkpoint, or nil if there is none.
func (l *Ledger) Newest(ctx context.Context) (*Snapshot, error) {
	if l.NewestID() == 0 {
		return nil, nil
	}
	s, err := openCheckpoint(ctx, l.folder, l.NewestID())
	if err == nil {
		s.Committed = s.Checkpoint == l.record.Committed
	}
	return s, err
}

func openCheckpoint(ctx context.Context, job Location, id uint64) (*Snapshot, error) {
	folder := CheckpointFolder(job, id)
	s, err := openFolder(ctx, folder, false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(folder.Join(metadataFile), "it is missing")
	}
	return s, err
}

// ErrNoCheckpoint says that a job has completed no checkpoint.
var ErrNoCheckpoint = errors.New("has no complete checkpoint")

func openNewest(ctx context.Context, job Location) (*Snapshot, error) {
	record, _, err := readLedger(ctx, job)
	if err != nil {
		return nil, err
	}
	if len(record.Completed) == 0 {
		return nil, fault.Permanent(fmt.Errorf("the job in %s %w, so it committed no output; run it again without -s", job, ErrNoCheckpoint))
	}
	s, err := openCheckpoint(ctx, job, slices.Max(record.Completed))
	if err == nil {
		s.Committed = s.Checkpoint == record.Committed
	}
	return s, err
}
