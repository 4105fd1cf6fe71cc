// Package node supervises jobs: it starts their workers, restarts them from
// their last checkpoint, and keeps their records, in the weir home or in a
// cluster's etcd. It is part of the engine and offered to no other program.
//
// A supervisor never runs job code, so nothing that a job does can stop it from
// answering or from cancelling the job.
package node

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// defaultEntry is the entry function of a plugin, unless another is named.
const defaultEntry = "Job"

// Spec is a job as the user asked for it. Its paths are absolute.
type Spec struct {
	// Job is the built-in job to run, unless Plugin is set.
	Job string `json:"job"`
	// Plugin is a file, or ByHash and a hash.
	Plugin string   `json:"plugin,omitempty"`
	Entry  string   `json:"entry,omitempty"`
	Args   []string `json:"args,omitempty"`
	Resume bool     `json:"resume,omitempty"`
	Fresh  bool     `json:"fresh,omitempty"`
	Settings
	Sizing
	Restoration
}

// Settings are what no upgrade changes. A job's record stores them.
type Settings struct {
	// Name is the job's lasting identity under its checkpoint location, or "".
	Name string `json:"name,omitempty"`
	// Dir is where it was started, which its arguments' paths are relative to.
	Dir string `json:"dir"`
	// These three are "" for their defaults.
	WorkDir       string `json:"work_dir"`
	CheckpointDir string `json:"checkpoint_dir"`
	SavepointDir  string `json:"savepoint_dir"`

	CheckpointInterval  time.Duration `json:"checkpoint_interval_ns"`
	CheckpointTimeout   time.Duration `json:"checkpoint_timeout_ns"`
	CheckpointsRetained int           `json:"checkpoints_retained"`
	// Restarts is how many are allowed with no completed checkpoint between them, or Unlimited.
	Restarts int `json:"restarts"`
	// LogDebug has job code log at the debug level too.
	LogDebug bool `json:"log_debug,omitempty"`
}

// Sizing is how a job's work and state are laid out.
type Sizing struct {
	// Parallelism and KeyGroups are 0 for their defaults.
	Parallelism int `json:"parallelism,omitempty"`
	KeyGroups   int `json:"key_groups,omitempty"`
	// Backend is "badger" or "memory".
	Backend     string `json:"backend,omitempty"`
	StateMemory int64  `json:"state_memory,omitempty"`
}

// The state backends.
const (
	inBadger = "badger"
	inMemory = "memory"
)

// Restoration is which snapshot a job is to begin from, and what it may lose or repeat.
type Restoration struct {
	// Restore is the location of a snapshot, or "".
	Restore         string       `json:"restore,omitempty"`
	Consent         plan.Consent `json:"consent,omitzero"`
	AllowDuplicates bool         `json:"allow_duplicates,omitempty"`
	AssumeCommitted bool         `json:"assume_committed,omitempty"`
	// Skips are the records to pass over, each as UID:SPLIT:POSITION.
	Skips []string `json:"skips,omitempty"`
}

// Unlimited is a value of Spec.Restarts.
const Unlimited = -1

func newID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func checkSkips(skips []string, job []*wire.Operator) error {
	for _, skip := range skips {
		if !slices.ContainsFunc(job, func(o *wire.Operator) bool { return skipFits(skip, o) }) {
			return fault.Usage.Wrap(fault.Permanent(fmt.Errorf("--skip %q is not UID:SPLIT:POSITION with the UID of one of the job's sources, "+
				"and names no results of one of its sinks; copy it from the job's error", skip)))
		}
	}
	return nil
}

// skipFits reports whether the argument of --skip names a record of a source, or results of a sink.
func skipFits(skip string, o *wire.Operator) bool {
	rest, named := strings.CutPrefix(skip, o.Uid+":")
	switch {
	case !named:
		return false
	case len(o.States) == 0 || o.States[0].Kind == wire.State_TRANSACTIONS:
		return operator.IsSinkSkip(rest)
	}
	return o.States[0].Kind == wire.State_SPLITS && strings.Contains(strings.Trim(rest, ":"), ":")
}
