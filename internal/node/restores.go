package node

import (
	"slices"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// A command line may name the same -s for years, so a job remembers those that have had their effect.

// maxRestores bounds the ledger, as maxReplaced does.
const maxRestores = 20

func restoreOf(location string, s *savepoint.Snapshot) *wire.Restore {
	return &wire.Restore{Location: location, JobId: s.JobId, Checkpoint: s.Checkpoint, TimeMillis: s.TimeMillis}
}

// spentAt reports whether a location has been given before. Its snapshot may be gone by now.
func spentAt(last *wire.Launch, location string) bool {
	return slices.ContainsFunc(last.GetRestores(), func(r *wire.Restore) bool { return r.Location == location })
}

// spentSnapshot reports whether a snapshot has been given before, wherever it lay then.
func spentSnapshot(last *wire.Launch, s *savepoint.Snapshot) bool {
	return slices.ContainsFunc(last.GetRestores(), func(r *wire.Restore) bool {
		return r.JobId == s.JobId && r.Checkpoint == s.Checkpoint && r.TimeMillis == s.TimeMillis
	})
}

// remember forgets the oldest but one, since the first is the likeliest to stand in a unit file.
func remember(restores []*wire.Restore, r *wire.Restore) []*wire.Restore {
	if restores = append(slices.Clone(restores), r); len(restores) > maxRestores {
		return slices.Delete(restores, 1, 2)
	}
	return restores
}
