// Package node supervises jobs: it starts their workers, restarts them from
// their last checkpoint, and keeps their records in the weir home. It is part of
// the engine and offered to no other program.
//
// A supervisor never runs job code, so nothing that a job does can stop it from
// answering or from cancelling the job.
package node

import (
	"crypto/rand"
	"encoding/hex"
	"time"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// Spec is a job as the user asked for it. Its paths are absolute.
type Spec struct {
	// Name is the built-in job to run, unless Plugin is set.
	Name          string
	Plugin, Entry string
	Args          []string

	// Parallelism and KeyGroups are 0 for their defaults.
	Parallelism, KeyGroups int
	Backend                wire.Backend
	StateMemory            int64
	// These three are "" for their defaults.
	WorkDir, CheckpointDir, SavepointDir string

	CheckpointInterval, CheckpointTimeout time.Duration
	CheckpointsRetained                   int
	// Restarts is how many are allowed with no completed checkpoint between them, or Unlimited.
	Restarts int

	// Restore is the location of a snapshot, or "".
	Restore                          string
	Consent                          savepoint.Consent
	AllowDuplicates, AssumeCommitted bool
}

// Unlimited is a value of Spec.Restarts.
const Unlimited = -1

func newID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
