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
	"github.com/weir-io/weir/savepoint/internal/wait"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// A running job reads its newest checkpoint again and again, so that it finds damage while it can still repair it from live state.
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

// StartScrub checks the job's files in the background until ctx ends. It calls wantCheckpoint if a checkpoint would repair damage.
func (s *Series) StartScrub(ctx context.Context, wantCheckpoint func()) {
	interval := scrubPauseInBucket
	if s.checkpoints.Folder().OnDisk() {
		interval = scrubPauseOnDisk
	}
	s.background.Go(func() {
		// The pause is rounded, so that the jobs of a node wake it together.
		for wait.For(ctx, time.Until(time.Now().Add(interval).Round(scrubPauseOnDisk))) == nil {
			if s.scrub(ctx) {
				wantCheckpoint()
			}
		}
	})
}

// scrub makes one pass, and reports whether a checkpoint is needed. It leaves any error but damage to the next pass.
func (s *Series) scrub(ctx context.Context) (needsCheckpoint bool) {
	if damage := s.checkpoints.RepairName(ctx); damage != nil {
		s.warn(fmt.Errorf("the job has replaced a file: %w", damage))
	}
	checkpoint := s.newest.Load()
	if err := s.checkManifestAndMetadata(ctx, checkpoint); errors.Is(err, objstorage.ErrDamaged) && s.newest.Load() == checkpoint {
		s.warn(fmt.Errorf("the job takes a checkpoint to replace a file: %w", err))
		return true
	}
	for _, run := range checkpoint.runs() {
		if !s.stillNeeds(run) {
			continue
		}
		file := checkpoint.Folder.Join(run.File)
		file.DropFromCache()
		// A run that is no longer needed may have been swept meanwhile.
		if err := streamRun(ctx, io.Discard, file, run); errors.Is(err, objstorage.ErrDamaged) && s.stillNeeds(run) {
			s.damage.Store(&damagedRun{path.Base(run.File), err})
			return true
		}
		if wait.For(ctx, time.Duration(float64(run.Size)/scrubBytesPerSecond*float64(time.Second))) != nil {
			break
		}
	}
	return false
}

func (s *Series) stillNeeds(run *wire.Run) bool {
	return slices.Contains(s.newest.Load().runNames(), path.Base(run.File))
}

// checkManifestAndMetadata reads the manifest, and the metadata of a checkpoint unless that is nil.
func (s *Series) checkManifestAndMetadata(ctx context.Context, checkpoint *Snapshot) error {
	if _, err := manifest.Read(ctx, s.checkpoints.Folder()); err != nil || checkpoint == nil {
		return err
	}
	_, err := openCheckpoint(ctx, s.checkpoints.Folder(), checkpoint.Checkpoint)
	return err
}
