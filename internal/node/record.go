package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/stored"
)

// record is what a site keeps of a job. What counts for recovery is in its ledger, not here.
type record struct {
	Version  uint32   `json:"version"`
	Status   Status   `json:"status"`
	Settings Settings `json:"settings"`
	History  History  `json:"history"`
	Activity Activity `json:"activity"`
	// Skips and DuplicatesAllowed are what the job was last started with, for an upgrade to carry over.
	Skips             []string `json:"skips,omitempty"`
	DuplicatesAllowed bool     `json:"duplicates_allowed,omitempty"`
	// Owner is the token under which its last supervisor here held the ledger.
	Owner string `json:"owner"`
	// Established says that the job has got past its start, so that a cluster's next leader is to keep it running.
	Established bool `json:"established,omitempty"`
	// HandedOver says that its last supervisor left it to the next in good order.
	HandedOver bool `json:"handed_over,omitempty"`
	// WasSuspended says that it has not run since it was SUSPENDED.
	WasSuspended bool `json:"was_suspended,omitempty"`
}

// defaultRestartsOfVersion1 is what a record of that version holds if --restarts was not given.
const defaultRestartsOfVersion1 = 10

func (r record) encode() ([]byte, error) {
	r.Version = stored.JobRecord.Version
	return json.MarshalIndent(r, "", "  ")
}

// A cluster abridges a record of more than roomyRecord bytes, since one that etcd refused would leave a job's end unrecorded.
const (
	roomyRecord        = cluster.MaxValue / 4
	abridgedErrorRunes = 1000
	abridgedSavepoints = 100
)

func (r record) encodeForCluster() ([]byte, error) {
	if content, err := r.encode(); err != nil || len(content) <= roomyRecord {
		return content, err
	}
	clip := func(text *string) { *text = fmt.Sprintf("%.*s", abridgedErrorRunes, *text) }
	r.History, r.Activity = r.History.clone(), r.Activity.clone()
	clip(&r.Status.Error)
	clip(&r.Status.CheckpointError)
	for i := range r.Activity.Snapshots {
		clip(&r.Activity.Snapshots[i].Error)
	}
	for i := range r.History.Versions {
		clip(&r.History.Versions[i].Error)
	}
	r.History.Savepoints = r.History.Savepoints[max(len(r.History.Savepoints)-abridgedSavepoints, 0):]
	content, err := r.encode()
	for i := 0; err == nil && len(content) > roomyRecord && i < len(r.History.Versions); i++ {
		v := &r.History.Versions[i]
		v.Args, v.ArgsDropped = []string{}, len(v.Args) > 0 || v.ArgsDropped // the ledger has those that the job runs with
		content, err = r.encode()
	}
	return content, err
}

// decodeRecord names what it reads as where.
func decodeRecord(content []byte, id, where string) (r record, err error) {
	// A field of the wrong type does not stop the others from being read.
	err = json.Unmarshal(content, &r)
	if newer := stored.JobRecord.Check(where, uint64(r.Version)); newer != nil {
		return record{}, fault.Refused.Wrap(newer)
	} else if err != nil || r.Version == 0 || r.Status.ID != id {
		return record{}, fmt.Errorf("%s is damaged", where)
	}
	if r.Status.Nodes == nil {
		r.Status.Nodes = []string{}
	}
	if r.Version == 1 && r.Settings.Restarts == defaultRestartsOfVersion1 {
		r.Settings.Restarts = Unlimited
	}
	return r, nil
}

// workDir returns the folder of a job's working state.
func (h Home) workDir(s Settings, id string) string {
	return filepath.Join(cmp.Or(s.WorkDir, filepath.Join(string(h), "work")), id)
}
