package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
)

const recordVersion = 1

// record is what a site keeps of a job. What counts for recovery is in its ledger, not here.
type record struct {
	Version  int      `json:"version"`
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
}

func (r record) encode() ([]byte, error) {
	r.Version = recordVersion
	return json.MarshalIndent(r, "", "  ")
}

// decodeRecord names what it reads as where.
func decodeRecord(content []byte, id, where string) (r record, err error) {
	if err := json.Unmarshal(content, &r); err != nil || r.Status.ID != id || r.Version > recordVersion {
		return r, fmt.Errorf("%s is damaged, or was written by a newer weir", where)
	}
	if r.Status.Nodes == nil {
		r.Status.Nodes = []string{}
	}
	return r, nil
}

// workDir returns the folder of a job's working state.
func (h Home) workDir(s Settings, id string) string {
	return filepath.Join(cmp.Or(s.WorkDir, filepath.Join(string(h), "work")), id)
}
