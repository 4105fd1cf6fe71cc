package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint"
)

// Home is the folder that holds a user's local jobs.
//
//	jobs/ID/      job.json, log, plugins/, and while it runs a lock and a socket
//	work/ID/      working state
//	checkpoints/  the default location of checkpoints and savepoints
//	cache/        built plugins
type Home string

// FindHome returns $WEIR_HOME, or else "weir" in the user's state directory.
func FindHome() (Home, error) {
	dir := os.Getenv("WEIR_HOME")
	if state := os.Getenv("XDG_STATE_HOME"); dir == "" && state != "" {
		dir = filepath.Join(state, "weir")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set WEIR_HOME to a folder for weir's records", err)
		}
		dir = filepath.Join(user, ".local", "state", "weir")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Cache returns the folder for built plugins.
func (h Home) Cache() string { return filepath.Join(string(h), "cache") }

// Socket returns where a live job's supervisor serves the control API.
func (h Home) Socket(id string) string { return h.file(id, "control.sock") }

// Log returns the file that a job logs to.
func (h Home) Log(id string) string { return h.file(id, "log") }

func (h Home) file(id, name string) string { return filepath.Join(string(h), "jobs", id, name) }

// plugin returns where a job keeps the plugin with a hash, or "" for none.
func (h Home) plugin(id, hash string) string {
	if hash == "" {
		return ""
	}
	return filepath.Join(h.file(id, pluginsFolder), hash+".so")
}

// locate fills in the folders that default to the home, and returns that of the checkpoints.
func (h Home) locate(s *Settings) (savepoint.Location, error) {
	s.WorkDir = cmp.Or(s.WorkDir, filepath.Join(string(h), "work"))
	return savepoint.ParseLocation(cmp.Or(s.CheckpointDir, filepath.Join(string(h), "checkpoints")))
}

const (
	pluginsFolder  = "plugins"
	recordFile     = "job.json"
	recordVersion  = 1
	supervisorDied = "its supervisor was killed, or the machine went down"
)

// record is a job's file in the home. What counts for recovery is in its ledger, not here.
type record struct {
	Version  int      `json:"version"`
	Status   Status   `json:"status"`
	Settings Settings `json:"settings"`
	History  History  `json:"history"`
	// Skips and DuplicatesAllowed are what the job was last started with, for an upgrade to carry over.
	Skips             []string `json:"skips,omitempty"`
	DuplicatesAllowed bool     `json:"duplicates_allowed,omitempty"`
	// Owner is the token under which its last supervisor here held the ledger.
	Owner string `json:"owner"`
}

func (r record) workDir() string { return filepath.Join(r.Settings.WorkDir, r.Status.ID) }

func (h Home) write(r record) error {
	r.Version = recordVersion
	content, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(h.file(r.Status.ID, recordFile), content, 0o600, renameio.WithTempDir(h.file(r.Status.ID, "")))
}

// read returns a job's record, mended if its supervisor died before it could write the end.
func (h Home) read(id string) (r record, err error) {
	lock := flock.New(h.file(id, "lock"), flock.SetFlag(os.O_RDONLY))
	orphaned, _ := lock.TryRLock()
	_ = lock.Unlock()
	content, err := os.ReadFile(h.file(id, recordFile))
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(content, &r); err != nil || r.Status.ID != id || r.Version > recordVersion {
		return r, fmt.Errorf("%s is damaged, or was written by a newer weir", h.file(id, recordFile))
	}
	if s := &r.Status; orphaned && !s.State.Ended() {
		s.State, s.PIDs, s.LastCheckpoint, s.Probation = Failed, []int{}, nil, false
		s.Error = supervisorDied
	}
	return r, nil
}

// owner reports whether a job has a live supervisor in this home, and otherwise the token of its last, if it had one.
func (h Home) owner(id string) (dead string, live bool) {
	r, err := h.read(id)
	if live = err == nil && !r.Status.State.Ended(); live {
		return "", true
	}
	return r.Owner, false
}

// Jobs returns the recorded status of every job that it can read, oldest first.
// A live job's supervisor has newer figures.
func (h Home) Jobs() ([]Status, error) {
	entries, err := os.ReadDir(filepath.Join(string(h), "jobs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var jobs []Status
	for _, entry := range entries {
		if r, bad := h.read(entry.Name()); bad == nil {
			jobs = append(jobs, r.Status)
		} else if entry.IsDir() && !errors.Is(bad, fs.ErrNotExist) {
			err = errors.Join(err, bad)
		}
	}
	slices.SortFunc(jobs, func(a, b Status) int { return a.Started.Compare(b.Started) })
	return jobs, err
}

// Find returns the job that has a name, or an id that begins so. A name stands
// for the live job that has it, if there is one.
func (h Home) Find(reference string) (Status, error) {
	all, err := h.Jobs()
	for _, matches := range []func(Status) bool{
		func(s Status) bool { return s.Name == reference && !s.State.Ended() },
		func(s Status) bool {
			return s.Name == reference || reference != "" && strings.HasPrefix(s.ID, reference)
		},
	} {
		var found []string
		var job Status
		for _, s := range all {
			if matches(s) {
				found, job = append(found, s.ID), s
			}
		}
		if len(found) == 1 {
			return job, nil
		} else if len(found) > 1 {
			return job, fault.NotFound.Wrap(fmt.Errorf("%q fits %d jobs; give one of their ids: %s", reference, len(found), strings.Join(found, ", ")))
		}
	}
	return Status{}, fault.NotFound.Wrap(errors.Join(fmt.Errorf("no job in %s has the id or name %q; \"weir list -a\" shows them", h, reference), err))
}

// Remove deletes an ended job's checkpoints, working state, log and record.
func (h Home) Remove(ctx context.Context, id string) error {
	r, err := h.read(id)
	if err != nil {
		return err
	}
	if !r.Status.State.Ended() {
		return fault.WrongState.Wrap(fmt.Errorf("job %s is %s; stop or cancel it first", id, r.Status.State))
	}
	checkpoints, err := savepoint.ParseLocation(r.Status.Checkpoints)
	if err != nil {
		return err
	}
	if err := savepoint.RemoveLedger(ctx, checkpoints, r.Settings.Name, savepoint.Claim{Dead: r.Owner}); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.workDir()), os.RemoveAll(h.file(r.Status.ID, "")))
}
