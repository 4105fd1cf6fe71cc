package savepoint

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// longestIdle is how old an idle job lets its newest checkpoint get, so that its age still shows whether checkpoints work.
const longestIdle = 5 * time.Minute

// ErrUnchanged says that a checkpoint need not be stored, since it equals the one before.
var ErrUnchanged = errors.New("nothing has changed since the last checkpoint")

// Purpose says what a checkpoint is taken for.
type Purpose struct {
	// Export is the savepoint that will be made of it, or nil.
	Export *Export
	// Final says that the attempt is to end with it, and so to give up its live state.
	Final bool
	// Periodic says that nothing but the interval has asked for it.
	Periodic bool
}

func (p Purpose) canonical() bool {
	return p.Export != nil && p.Export.kind == wire.Metadata_CANONICAL
}

// checksRuns reports whether the series must read every byte of the runs. A canonical savepoint does so as it copies them.
func (p Purpose) checksRuns() bool { return (p.Final || p.Export != nil) && !p.canonical() }

// Series is the checkpoints of one attempt, each of which builds on the one
// before. One goroutine at a time may use it. Its steps are Begin, Assemble, Stage,
// Checkpoints.Complete, Advance, and Tidy, which also follows a failure.
type Series struct {
	checkpoints *Checkpoints
	job         *wire.Metadata
	base        *Snapshot // the newest complete checkpoint, or nil
	warn        func(error)
	// unsound says that the base has lost a run, so that the next checkpoint must stand alone.
	unsound bool
	// idle says that the base is in a bucket, and equals the checkpoint before it.
	idle bool

	// These describe the checkpoint under way. The storage has not yet heard of a tentative one.
	purpose         Purpose
	full, tentative bool

	// The scrub reads the base from newest, and leaves what it finds in rot.
	newest atomic.Pointer[Snapshot]
	rot    atomic.Pointer[damagedRun]

	background sync.WaitGroup
}

// NewSeries starts after base, which may be nil. Job is the metadata that all its checkpoints
// share, with the declared operators. Warn hears of trouble that it gets over, from any goroutine.
func NewSeries(checkpoints *Checkpoints, job *wire.Metadata, base *Snapshot, warn func(error)) *Series {
	s := &Series{checkpoints: checkpoints, job: job, base: base, warn: warn}
	s.newest.Store(base)
	return s
}

// Begin returns the number of a new checkpoint, and whether it must hold all of the state.
// It reads the runs that a savepoint or a final checkpoint would build on now, while records still flow.
func (s *Series) Begin(ctx context.Context, purpose Purpose) (id uint64, full bool, err error) {
	if rot := s.rot.Swap(nil); rot != nil && slices.Contains(s.base.runNames(), rot.name) {
		s.distrust(rot.cause)
	}
	s.purpose, s.full = purpose, s.unsound || purpose.canonical()
	s.tentative = purpose.Periodic && s.idle && !s.full && time.Since(s.base.Time()) < longestIdle
	if s.tentative {
		return s.checkpoints.NextCheckpointUnsaved(), false, nil
	}
	if id, err = s.checkpoints.begin(ctx, purpose.Export); err != nil {
		return 0, false, err
	}
	if err := s.checkBase(ctx); errors.Is(err, objstorage.ErrDamaged) {
		s.distrust(err)
		s.full = true
	} else if err != nil {
		return 0, false, err
	}
	return id, s.full, nil
}

// checkBase looks for damage in the runs that the checkpoint under way builds on.
func (s *Series) checkBase(ctx context.Context) error {
	if s.full || len(s.base.runs()) == 0 {
		return nil
	}
	if s.purpose.checksRuns() {
		return s.base.checkRuns(ctx, s.base.runs())
	}
	folder := s.checkpoints.Folder().Join(runsFolder)
	present, err := folder.List(ctx)
	if objstorage.IgnoreMissing(err) != nil {
		return err
	}
	for _, name := range s.base.runNames() {
		if _, found := slices.BinarySearch(present, name); !found {
			return folder.Join(name).Damaged("it is missing")
		}
	}
	return nil
}

func (s *Series) distrust(cause error) {
	if !s.unsound {
		s.unsound = true
		s.warn(fmt.Errorf("the job's newest checkpoint cannot be restored, so the next will hold all of its state: %w", cause))
	}
}

// Assemble joins the subtasks' parts into a checkpoint.
func (s *Series) Assemble(id uint64, timeMillis int64, drained bool, parts []*wire.Operator) (*Snapshot, error) {
	m := proto.CloneOf(s.job)
	m.Checkpoint, m.TimeMillis, m.Drained = id, timeMillis, drained
	return s.checkpoints.newSnapshot(m), assemble(m, parts)
}

// Stage does all that comes before an assembled checkpoint is named in the manifest: it copies the runs into any savepoint, and
// writes the metadata. Of a final checkpoint it has then read back every byte. It returns ErrUnchanged if there is nothing to store.
func (s *Series) Stage(ctx context.Context, checkpoint *Snapshot) error {
	if s.tentative && checkpoint.repeats(s.base) {
		return ErrUnchanged
	}
	err := s.secureRuns(ctx, checkpoint)
	if errors.Is(err, objstorage.ErrDamaged) {
		s.distrust(err)
	}
	if err == nil {
		err = s.checkpoints.stage(ctx, checkpoint)
	}
	if err == nil && s.purpose.Final {
		_, err = openCheckpoint(ctx, s.checkpoints.Folder(), checkpoint.Checkpoint)
		checkpoint.Checked = err == nil
	}
	return err
}

func (s *Series) secureRuns(ctx context.Context, checkpoint *Snapshot) error {
	if err := s.checkKeptRuns(checkpoint); err != nil {
		return err
	}
	if s.tentative {
		if err := s.checkpoints.Save(ctx); err != nil {
			return err
		}
		return s.checkBase(ctx)
	}
	if s.purpose.checksRuns() {
		checked := s.base.runNames()
		fresh := slices.DeleteFunc(checkpoint.runs(), func(run *wire.Run) bool { return slices.Contains(checked, path.Base(run.File)) })
		if err := checkpoint.checkRuns(ctx, fresh); err != nil {
			return err
		}
	}
	if s.purpose.Export == nil {
		return nil
	}
	return s.purpose.Export.copyRuns(ctx, checkpoint)
}

// checkKeptRuns refuses an older run that the base lacks, since a sweep may have deleted it. A full checkpoint may keep none.
func (s *Series) checkKeptRuns(checkpoint *Snapshot) error {
	kept := map[string]bool{}
	for _, name := range s.base.runNames() {
		kept[name] = !s.full
	}
	for _, run := range checkpoint.runs() {
		if !checkpoint.wrote(run) && !kept[path.Base(run.File)] {
			return checkpoint.Folder.Damaged("a subtask lists %s, which this checkpoint cannot build on", path.Base(run.File))
		}
	}
	return nil
}

// repeats reports whether a checkpoint holds just what an earlier one does, and has no output to commit.
func (s *Snapshot) repeats(earlier *Snapshot) bool {
	return earlier != nil && !s.HoldsTransactions() &&
		slices.EqualFunc(s.Operators, earlier.Operators, func(a, b *wire.Operator) bool { return proto.Equal(a, b) })
}

// Advance makes a complete checkpoint the base of the next.
func (s *Series) Advance(checkpoint *Snapshot) {
	s.idle = !checkpoint.Folder.OnDisk() && checkpoint.repeats(s.base)
	s.base, s.unsound = checkpoint, s.unsound && !s.full
	s.newest.Store(checkpoint)
}

// Tidy deletes the files that the job no longer needs.
func (s *Series) Tidy(ctx context.Context) error { return s.checkpoints.Sweep(ctx) }

// Wait returns once the scrub has ended.
func (s *Series) Wait() { s.background.Wait() }
