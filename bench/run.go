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
	// CPUProfile is a file for the worker's profile, or "".
	CPUProfile string

	// Executable is a weir that has Jobs built in.
	Executable string
	// Log receives what it prints.
	Log io.Writer
}

// Run times a workload under "weir run", in a weir home that it then removes.
func Run(ctx context.Context, c Config) (_ Report, err error) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	home, folder := filepath.Join(dir, "home"), filepath.Join(dir, "results")
	if err := os.Mkdir(folder, 0o777); err != nil {
		return Report{}, err
	}

	parallelism := strconv.Itoa(c.Parallelism)
	// A run that restarted would be no measurement, so it may not.
	job := c.weir(ctx, home, "run", "--restarts", "0", "-p", parallelism, "--backend", c.Backend,
		"--state-memory", c.StateMemory, "--checkpoint-interval", c.CheckpointInterval.String(),
		c.jobName(), "--events", strconv.FormatUint(c.Events, 10), "--keys", strconv.FormatUint(c.Keys, 10),
		"--splits", parallelism, "--results", folder, "--cpu-profile", c.CPUProfile)
	// The worker inherits this pipe, so Wait outlasts it even if the supervisor is killed.
	job.Stdout = io.Discard
	launched := time.Now()
	if err := job.Start(); err != nil {
		return Report{}, err
	}
	stopWatching := watchMemory(job.Process.Pid)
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
	o, err := results(folder).read()
	if err != nil {
		return Report{}, err
	}
	return newReport(c, launched, o, peak), nil
}

func (c Config) weir(ctx context.Context, home string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Executable, args...)
	cmd.Args[0], cmd.Env, cmd.Stderr = os.Args[0], append(os.Environ(), "WEIR_HOME="+home), c.Log
	return cmd
}

// checkUndisturbed refuses a job that exited well, but did less than it was asked to.
func (c Config) checkUndisturbed(ctx context.Context, home string) error {
	out, err := c.weir(ctx, home, "list", "-a", "--json").Output()
	if err != nil {
		return fmt.Errorf("listing the benchmark's job: %w", err)
	}
	var listed [1]struct {
		RecordsIn         uint64 `json:"records_in"`
		CheckpointsFailed int    `json:"checkpoints_failed"`
	}
	if err := json.Unmarshal(out, &listed); err != nil {
		return fmt.Errorf("listing the benchmark's job: %w", err)
	}
	if job := listed[0]; job.RecordsIn != c.Events || job.CheckpointsFailed > 0 {
		return fmt.Errorf("the run does not count: it read %d of %d events, and %d checkpoints failed", job.RecordsIn, c.Events, job.CheckpointsFailed)
	}
	return nil
}
