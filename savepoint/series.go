package savepoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// deepestStack is where a job gives up on merges that fail or fall behind, and writes all of its state.
const deepestStack = 100

// Series is the checkpoints of one attempt, each of which builds on the one
// before. One goroutine at a time may use it. Its steps are Begin, Assemble, perhaps
// Export, the ledger's Stage and Complete, Advance, and Tidy, which also follows a failure.
type Series struct {
	ledger *Ledger
	job    *wire.Metadata
	base   *Snapshot // the newest complete checkpoint, or nil
	warn   func(error)
	// unsound says that the base has lost a run, so that the next checkpoint must stand alone.
	unsound bool

	merges  []*merge // under way, or waiting for a checkpoint to take them up
	started int
	lanes   [2]chan struct{} // so that a merge of everything holds up no small one
	merging sync.WaitGroup
}

// NewSeries starts after base, which may be nil. Job is the metadata that all its
// checkpoints share, with the declared operators. Warn hears of trouble that it gets over.
func NewSeries(ledger *Ledger, job *wire.Metadata, base *Snapshot, warn func(error)) *Series {
	return &Series{ledger: ledger, job: job, base: base, warn: warn, lanes: [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}}
}

// Begin returns the number of a new checkpoint, and whether it must hold all of
// the state. Export is the savepoint that will be made of it, or nil.
func (s *Series) Begin(ctx context.Context, export *Export) (id uint64, full bool, err error) {
	if id, err = s.ledger.begin(ctx, export); err != nil {
		return 0, false, err
	}
	if !s.unsound && len(s.base.runNames()) > 0 {
		present, err := s.ledger.folder.Join(runsFolder).list(ctx)
		if ignoreMissing(err) != nil {
			return 0, false, err
		}
		for _, name := range s.base.runNames() {
			if _, found := slices.BinarySearch(present, name); !found {
				s.distrust(damaged(s.ledger.folder.Join(runsFolder).Join(name), "it is missing"))
			}
		}
	}
	full = s.unsound || export != nil && export.kind == wire.Metadata_CANONICAL
	for _, o := range s.base.operators() {
		full = full || slices.ContainsFunc(stacksOf(o), func(st stack) bool { return len(st) >= deepestStack })
	}
	return id, full, nil
}

func (s *Series) distrust(cause error) {
	if !s.unsound {
		s.unsound = true
		s.warn(fmt.Errorf("the job's newest checkpoint cannot be restored, so the next will hold all of its state: %w", cause))
	}
}

// Assemble joins the subtasks' parts into a checkpoint, on top of the runs of the one before.
func (s *Series) Assemble(id uint64, timeMillis int64, drained bool, parts []*wire.Operator) (*Snapshot, error) {
	m := proto.CloneOf(s.job)
	m.Checkpoint, m.TimeMillis, m.Drained = id, timeMillis, drained
	for _, part := range parts {
		if len(part.Runs) == 0 || !part.Runs[0].Changes {
			continue
		}
		below := s.base.stackOf(part.Uid, groupsOf(part.Runs[0]))
		if below == nil {
			return nil, fmt.Errorf("operator %q wrote changes, and no checkpoint holds what they change", part.Uid)
		}
		for _, m := range s.merges {
			below = m.apply(below)
		}
		if part.Runs[0].File == "" { // nothing has changed
			part.Runs = nil
		}
		part.Runs = slices.Concat(below, part.Runs)
	}
	return s.ledger.checkpoint(m), assemble(m, parts)
}

// Export copies the runs of an assembled checkpoint into a savepoint.
func (s *Series) Export(ctx context.Context, checkpoint *Snapshot, export *Export) error {
	err := export.copyRuns(ctx, checkpoint)
	if errors.Is(err, ErrDamaged) {
		s.distrust(err)
	}
	return err
}

// Advance makes a complete checkpoint the base of the next. Full is what Begin said of it.
func (s *Series) Advance(checkpoint *Snapshot, full bool) {
	s.base, s.unsound = checkpoint, s.unsound && !full
}

// Tidy starts the merges that are due, and sweeps the ledger. The merges end with ctx.
func (s *Series) Tidy(ctx context.Context) error {
	s.reviewMerges()
	var pinned []string
	if !s.unsound && s.base != nil && !s.base.Drained {
		s.startMerges(ctx)
	}
	for _, m := range s.merges {
		pinned = append(pinned, m.name)
	}
	return s.ledger.Sweep(ctx, pinned)
}

// Wait returns once no merge is running.
func (s *Series) Wait() { s.merging.Wait() }
