package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// timeout limits every wait.
const timeout = time.Minute

// terminal runs weir commands in a temporary folder that also holds their weir home.
type terminal struct {
	weir, dir string
	// A pipe. Every process inherits held, detached ones too, so reading allGone ends when the last has exited.
	allGone, held *os.File
}

func openTerminal(weir string) (t *terminal, err error) {
	t = new(terminal)
	if t.weir, err = filepath.Abs(weir); err != nil {
		return nil, err
	}
	if t.allGone, t.held, err = os.Pipe(); err != nil {
		return nil, err
	}
	t.dir, err = os.MkdirTemp("", "weir-demo-")
	return t, err
}

func (t *terminal) say(format string, args ...any) { fmt.Printf("\n# "+format+"\n", args...) }

func (t *terminal) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.weir, args...)
	cmd.Dir = t.dir
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), "WEIR_HOME="+filepath.Join(t.dir, "home"), "WEIR_ADDRESS=")
	cmd.ExtraFiles = []*os.File{6: t.held} // above the descriptors that weir gives its own children
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("weir %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// show prints a command, runs it, and prints and returns its result.
func (t *terminal) show(ctx context.Context, args ...string) (string, error) {
	if err := context.Cause(ctx); err != nil {
		return "", err
	}
	fmt.Println("$ weir", strings.Join(args, " "))
	out, err := t.run(args...)
	if out != "" {
		fmt.Println(out)
	}
	return out, err
}

type liveJob struct {
	ID        string `json:"id"`
	RecordsIn int    `json:"records_in"`
}

func (t *terminal) liveJobs() (live []liveJob, err error) {
	out, err := t.run("list", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &live)
	}
	return live, err
}

// awaitRecords waits until the one job has read so many records.
func (t *terminal) awaitRecords(ctx context.Context, records int) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		switch live, err := t.liveJobs(); {
		case err != nil:
			return err
		case len(live) == 0:
			_, err := t.show(ctx, "list", "-a")
			return errors.Join(errors.New("the job ended early"), err)
		case live[0].RecordsIn >= records:
			return nil
		}
	}
	return fmt.Errorf("waiting for the job to read its input: %w", context.Cause(ctx))
}

// close cancels what still runs, waits for every process, and removes the folder.
func (t *terminal) close() error {
	live, err := t.liveJobs()
	for _, job := range live {
		_, failed := t.run("cancel", job.ID)
		err = errors.Join(err, failed)
	}
	err = errors.Join(err, t.held.Close(), t.allGone.SetReadDeadline(time.Now().Add(timeout)))
	if _, waiting := io.ReadAll(t.allGone); waiting != nil {
		err = errors.Join(err, fmt.Errorf("a weir process is still running: %w", waiting))
	}
	return errors.Join(err, t.allGone.Close(), os.RemoveAll(t.dir))
}
