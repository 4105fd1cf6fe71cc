package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

// A running job reads its newest checkpoint again and again, so that it finds rot while it still has the state to mend it.
const (
	scrubBytesPerSecond = 4 << 20
	// The pause between two passes. A bucket keeps checksums of its own, and charges for each request.
	scrubPauseOnDisk   = 5 * time.Second
	scrubPauseInBucket = time.Hour
)

// damagedRun is a run that the scrub has found damaged.
type damagedRun struct {
	name  string
	cause error
}

// StartScrub checks the job's files in the background until ctx ends. It calls wantCheckpoint if one would mend some.
func (s *Series) StartScrub(ctx context.Context, wantCheckpoint func()) {
	interval := scrubPauseInBucket
	if s.ledger.folder.onDisk() {
		interval = scrubPauseOnDisk
	}
	s.background.Go(func() {
		for pause(ctx, interval) == nil {
			if s.scrub(ctx) {
				wantCheckpoint()
			}
		}
	})
}

// scrub makes one pass, and reports whether a checkpoint is needed. It leaves any error but damage to the next pass.
func (s *Series) scrub(ctx context.Context) (needsCheckpoint bool) {
	s.scrubName(ctx)
	checkpoint := s.newest.Load()
	if err := s.checkRecords(ctx, checkpoint); errors.Is(err, ErrDamaged) && s.newest.Load() == checkpoint {
		s.warn(fmt.Errorf("the job takes a checkpoint to replace a file: %w", err))
		return true
	}
	for _, run := range checkpoint.runs() {
		if !s.stillNeeds(run) {
			continue
		}
		file := checkpoint.Folder.Join(run.File)
		file.dropFromCache()
		// A run that is no longer needed may have been swept meanwhile.
		if err := streamRun(ctx, io.Discard, file, run); errors.Is(err, ErrDamaged) && s.stillNeeds(run) {
			s.rot.Store(&damagedRun{path.Base(run.File), err})
			return true
		}
		if pause(ctx, time.Duration(float64(run.Size)/scrubBytesPerSecond*float64(time.Second))) != nil {
			break
		}
	}
	return false
}

func (s *Series) stillNeeds(run *wire.Run) bool {
	return slices.Contains(s.newest.Load().runNames(), path.Base(run.File))
}

// checkRecords reads the ledger, and the metadata of a checkpoint unless that is nil.
func (s *Series) checkRecords(ctx context.Context, checkpoint *Snapshot) error {
	if _, _, err := readLedger(ctx, s.ledger.folder); err != nil || checkpoint == nil {
		return err
	}
	_, err := openCheckpoint(ctx, s.ledger.folder, checkpoint.Checkpoint)
	return err
}

// scrubName writes the job's name again if its file is damaged. No other job can have the name of one that runs.
func (s *Series) scrubName(ctx context.Context) {
	job := s.ledger.folder
	if s.ledger.name == "" || !s.ledger.tenure.holds() {
		return
	}
	name, damage := ReadName(ctx, job.parent(), s.ledger.name)
	if name != nil && errors.Is(damage, ErrDamaged) && name.Give(ctx, path.Base(job.path)) == nil {
		s.warn(fmt.Errorf("the job has replaced a file: %w", damage))
	}
}
