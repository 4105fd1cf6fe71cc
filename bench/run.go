package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// Config is one run of a workload.
type Config struct {
	Workload
	Backend            string
	Parallelism        int
	CheckpointInterval time.Duration
	// Nodes is the size of a cluster on this machine to run it on, or 0 for none.
	Nodes int
	// CPUProfile is a file for the worker's profile, or "".
	CPUProfile string

	// Executable is a weir that has Jobs built in.
	Executable string
	// Log receives what it prints.
	Log io.Writer

	address string // of the cluster, once it is up
}

// Run times a workload under "weir run", in a weir home that it then removes.
func Run(ctx context.Context, c Config) (_ Report, err error) {
	dir, home, folder, err := newFolders()
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cluster, err := c.startNodes(ctx, dir, home)
	defer cluster.stop()
	if c.address = cluster.address; err != nil {
		return Report{}, err
	}
	job := c.weir(ctx, home, append([]string{"run"}, c.runArgs(c.Events, folder)...)...)
	// The worker inherits this pipe, so Wait outlasts it even if the supervisor is killed.
	job.Stdout = io.Discard
	launched := time.Now()
	if err := job.Start(); err != nil {
		return Report{}, err
	}
	supervisors := cluster.pids
	if c.Nodes == 0 {
		supervisors = []int{job.Process.Pid}
	}
	stopWatching := watchMemory(supervisors)
	err = job.Wait()
	peak := stopWatching()
	switch {
	case ctx.Err() != nil:
		return Report{}, errors.New("the benchmark was interrupted")
	case err != nil:
		return Report{}, fmt.Errorf("the benchmark's job failed: %w", err)
	}
	if err := c.checkUndisturbed(ctx, home); err != nil {
		return Report{}, err
	}
	o, err := results(folder).read(c.Events)
	if err != nil {
		return Report{}, err
	}
	return newReport(c, launched, o, peak), nil
}

func newFolders() (dir, home, results string, err error) {
	if dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return "", "", "", err
	}
	results = filepath.Join(dir, "results")
	return dir, filepath.Join(dir, "home"), results, os.Mkdir(results, 0o777)
}

// runArgs allow no restart, since a run with one would be no measurement.
func (c Config) runArgs(events uint64, results string) []string {
	parallelism := strconv.Itoa(c.Parallelism)
	return []string{
		"--restarts", "0", "-p", parallelism, "--backend", c.Backend, "--state-memory", c.StateMemory, "--checkpoint-interval", c.CheckpointInterval.String(),
		c.jobName(), "--events", strconv.FormatUint(events, 10), "--keys", strconv.FormatUint(c.Keys, 10),
		"--splits", parallelism, "--results", results, "--cpu-profile", c.CPUProfile,
	}
}

// ask runs a command that prints JSON.
func ask[T any](ctx context.Context, c Config, home string, args ...string) (answer T, err error) {
	out, err := c.weir(ctx, home, args...).Output()
	if err == nil {
		err = json.Unmarshal(out, &answer)
	}
	if err != nil {
		err = fmt.Errorf("the benchmark's \"weir %s\" failed: %w", args[0], err)
	}
	return answer, err
}

type listedJob struct {
	RecordsIn         uint64 `json:"records_in"`
	CheckpointsFailed int    `json:"checkpoints_failed"`
}

func (c Config) weir(ctx context.Context, home string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Executable, args...)
	cmd.Args[0], cmd.Env, cmd.Stderr = os.Args[0], append(os.Environ(), "WEIR_HOME="+home, "WEIR_ADDRESS="+c.address), c.Log
	return cmd
}

// checkUndisturbed refuses a job that exited well, but did less than it was asked to.
func (c Config) checkUndisturbed(ctx context.Context, home string) error {
	listed, err := ask[[1]listedJob](ctx, c, home, "list", "-a", "--json")
	if err != nil {
		return err
	}
	job := listed[0]
	if job.RecordsIn != c.Events || job.CheckpointsFailed > 0 {
		return fmt.Errorf("the run does not count: it read %d of %d events, and %d checkpoints failed", job.RecordsIn, c.Events, job.CheckpointsFailed)
	}
	return nil
}
