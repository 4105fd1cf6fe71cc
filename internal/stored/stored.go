// Package stored numbers the formats that weir stores, and refuses what a newer
// weir wrote. docs/formats.md says what each number covers, and how to raise one.
package stored

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
)

// Format is a family of files or records that change together.
type Format struct {
	// Name is what scripts know it by.
	Name string
	// Version is the one that this build writes, and the newest that it reads.
	Version uint32
}

// The formats, as this build has them.
var (
	// Snapshot covers savepoints and checkpoints, with what weir's own operators and connectors
	// keep in them, and manifests and names. They share a number so that a manifest is
	// refused before it is claimed for checkpoints that cannot be read.
	Snapshot = Format{"snapshot", 2}
	// KeyHash is how a snapshot places keys in key groups.
	KeyHash = Format{"key_hash", keygroups.HashVersion}
	// StateText is the lines of "weir state export". It rises with Snapshot, or an older weir
	// could import what it cannot restore. For a change to the lines alone, add to it.
	StateText = Format{"state_text", Snapshot.Version}
	// JobRecord is a job's record and history, in a home or in etcd.
	JobRecord = Format{"job_record", 2}
	// Node is a node's data folder.
	Node = Format{"node", 1}
	// Cluster is the keys in etcd, and the cluster's own folder in its storage.
	Cluster = Format{"cluster", 1}
)

// Formats returns every format.
func Formats() []Format { return []Format{Snapshot, KeyHash, StateText, JobRecord, Node, Cluster} }

// ErrNewer marks what this build must neither read nor replace.
var ErrNewer = errors.New("was written by a newer weir")

// Check wraps ErrNewer if what has a version that this build does not read.
// Call it before judging what the version governs, since a newer layout may look like damage.
func (f Format) Check(what string, version uint64) error {
	if version <= uint64(f.Version) {
		return nil
	}
	return fault.Permanent(fmt.Errorf("%s %w: it has %s format version %d, and this weir reads up to %d; use a newer weir",
		what, ErrNewer, f.Name, version, f.Version))
}
