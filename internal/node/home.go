package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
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

// LogFile returns the file that a job logs to.
func (h Home) LogFile(id string) string { return h.file(id, "log") }

func (h Home) file(id, name string) string { return filepath.Join(string(h), "jobs", id, name) }

// plugin returns where a job keeps the plugin with a hash, or "" for none.
func (h Home) plugin(id, hash string) string {
	if hash == "" {
		return ""
	}
	return filepath.Join(h.file(id, pluginsFolder), hash+".so")
}

// locate fills in the folders that default to the home, and returns that of the checkpoints.
func (h Home) locate(s *Settings) (objstorage.Location, error) {
	s.WorkDir = cmp.Or(s.WorkDir, filepath.Join(string(h), "work"))
	return objstorage.Parse(cmp.Or(s.CheckpointDir, filepath.Join(string(h), "checkpoints")))
}

const (
	pluginsFolder  = "plugins"
	recordFile     = "job.json"
	supervisorDied = "its supervisor was killed, or the machine went down"
)

func (h Home) supervisor() *Supervisor { return newSupervisor(h, h, nil) }

func (Home) lifetime() context.Context { return context.Background() }
func (Home) sign(*manifest.Claim)      {}
func (Home) cpus() int                 { return 0 }

// startWorkers starts one at most, since a second on this machine would gain nothing.
func (Home) startWorkers(_ context.Context, p posting, _ int, others crew) (crew, error) {
	if len(others) > 0 {
		return nil, nil
	}
	worker, err := startProcess(p.dir, p.settings.LogDebug, p.stdout(), p.log)
	if err != nil {
		return nil, err
	}
	return crew{worker}, nil
}

func (h Home) hasPlugin(_ context.Context, id, hash string) bool {
	_, err := os.Stat(h.plugin(id, hash))
	return err == nil
}

func (h Home) keepPlugin(_ context.Context, id, hash string, content io.Reader) error {
	folder := h.file(id, pluginsFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return install(h.plugin(id, hash), func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

func (h Home) prunePlugins(id string, spared []string) {
	folder := h.file(id, pluginsFolder)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if file := filepath.Join(folder, entry.Name()); !slices.Contains(spared, file) {
			_ = os.Remove(file)
		}
	}
}

func (h Home) write(r record) error {
	content, err := r.encode()
	if err != nil {
		return err
	}
	return renameio.WriteFile(h.file(r.Status.ID, recordFile), content, 0o600, renameio.WithTempDir(h.file(r.Status.ID, "")))
}

func (h Home) forget(id string) error { return os.RemoveAll(h.file(id, "")) }

// read returns a job's record, mended if its supervisor died before it could write the end.
func (h Home) read(id string) (r record, err error) {
	lock := flock.New(h.file(id, "lock"), flock.SetFlag(os.O_RDONLY))
	orphaned, _ := lock.TryRLock()
	_ = lock.Unlock()
	content, err := os.ReadFile(h.file(id, recordFile))
	if err != nil {
		return r, err
	}
	if r, err = decodeRecord(content, id, h.file(id, recordFile)); err != nil {
		return r, err
	}
	if s := &r.Status; orphaned && !s.State.Ended() {
		s.State, s.PIDs, s.LastCheckpoint, s.Probation = Failed, []int{}, nil, false
		s.Error = supervisorDied
	}
	return r, nil
}

func (h Home) records() (all []record, err error) {
	entries, err := os.ReadDir(filepath.Join(string(h), "jobs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if r, bad := h.read(entry.Name()); bad == nil {
			all = append(all, r)
		} else if entry.IsDir() && !errors.Is(bad, fs.ErrNotExist) {
			err = errors.Join(err, bad)
		}
	}
	return all, err
}

// Jobs returns the recorded status of every job that it can read, oldest first.
// A live job's supervisor has newer figures.
func (h Home) Jobs() ([]Status, error) { return statuses(h) }

// Find returns the job that has a name, or an id that begins so.
func (h Home) Find(reference string) (Status, error) { return find(h, reference, string(h)) }

// History is Supervisor.History.
func (h Home) History(ctx context.Context, id string) (History, error) {
	return h.supervisor().History(ctx, id)
}

// Remove is Supervisor.Remove.
func (h Home) Remove(ctx context.Context, id string) error { return h.supervisor().Remove(ctx, id) }
