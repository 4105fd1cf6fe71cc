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
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// Spec is a job as the user asked for it. Its paths are absolute.
type Spec struct {
	// Job is the built-in job to run, unless Plugin is set.
	Job           string
	Plugin, Entry string
	Args          []string
	// Name is the job's lasting identity under its checkpoint location, or "".
	Name          string
	Resume, Fresh bool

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
	// Skips are the records to pass over, each as UID:SPLIT:POSITION.
	Skips []string

	// Restore is the location of a snapshot, or "".
	Restore                          string
	Consent                          plan.Consent
	AllowDuplicates, AssumeCommitted bool
}

// overrides are the flags that would do harm if each resume repeated them. --drop is another.
func (s *Spec) overrides() map[string]*bool {
	return map[string]*bool{
		"--allowNonRestoredState": &s.Consent.DropUnclaimed, "--allow-drained": &s.Consent.AllowDrained,
		"--reset-watermarks": &s.Consent.ResetWatermarks, "--assume-committed": &s.AssumeCommitted,
	}
}

// consents lists those that are given.
func (s *Spec) consents() (flags []string) {
	for flag, given := range s.overrides() {
		if *given {
			flags = append(flags, flag)
		}
	}
	for _, name := range s.Consent.Drop {
		flags = append(flags, "--drop "+name)
	}
	slices.Sort(flags)
	return flags
}

func (s *Spec) withdraw(flags []string) {
	for flag, given := range s.overrides() {
		*given = *given && !slices.Contains(flags, flag)
	}
	s.Consent.Drop = slices.DeleteFunc(slices.Clone(s.Consent.Drop), func(name string) bool { return slices.Contains(flags, "--drop "+name) })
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
		named := func(o *wire.Operator) bool {
			rest, ok := strings.CutPrefix(skip, o.Uid+":")
			return ok && strings.Contains(strings.Trim(rest, ":"), ":") && len(o.States) > 0 && o.States[0].Kind == wire.State_SPLITS
		}
		if !slices.ContainsFunc(job, named) {
			return fault.Usage.Wrap(fault.Permanent(fmt.Errorf("--skip %q is not UID:SPLIT:POSITION with the UID of one of the job's sources; copy it from the job's error", skip)))
		}
	}
	return nil
}
