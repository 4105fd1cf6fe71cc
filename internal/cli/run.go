package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

func (w Weir) runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run a job", ArgsUsage: "JOB [job arguments]", Flags: runFlags(),
		Description: "JOB is a plugin file, a folder of Go source, or a built-in job: " + w.jobNames() + ".\n" +
			"In the foreground, Ctrl-C stops the job with a savepoint, and a second one cancels it.\n\n" +
			"weir run -d -p 4 user-totals --input events/ --output out/ --follow",
		Action: w.action(1, math.MaxInt, (*invocation).run),
	}
}

// jobNames leaves out the workloads of weir bench, whose names have a colon.
func (w Weir) jobNames() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.Jobs)), func(name string) bool { return strings.Contains(name, ":") })
	return strings.Join(names, ", ")
}

type started struct {
	ID string `json:"id"`
}

func (in *invocation) run() error {
	spec, err := in.spec()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the job outlives whoever reads its log
	starting, isStarted := untilSignal(signals)
	if spec.Job, spec.Plugin, err = in.findJob(starting, in.Args().First()); err != nil {
		return err
	}
	log := printableWriter{os.Stderr}
	if in.Bool("dry-run") {
		return in.dryRun(starting, spec)
	}
	if in.Bool("detached") {
		job, err := startDetached(starting, order{Spec: spec}, log)
		if err != nil {
			return in.explainMisplaced(err)
		}
		fmt.Fprintln(log, "its log, with all that it prints, is", in.home.Log(job.ID))
		return report(in, started{job.ID}, job.ID)
	}
	job, err := supervise(in.home, node.Console{Stdout: os.Stdout, Log: log}, func(console node.Console) (*node.Job, error) {
		return in.home.Start(starting, spec, console)
	})
	if isStarted(); err != nil {
		return in.explainMisplaced(err)
	}
	path, err := job.attend(signals, starting.Err() != nil)
	if path == "" {
		return err
	}
	return report(in, api.Saved{Path: path}, path)
}

func (in *invocation) dryRun(ctx context.Context, spec node.Spec) error {
	p, from, err := in.home.DryRun(ctx, spec, printableWriter{os.Stderr})
	switch {
	case err != nil:
		return in.explainMisplaced(err)
	case from == "":
		return in.reportPlan(p, "the job would start with empty state:")
	}
	return in.reportPlan(p, "the plan for restoring "+from+":")
}

// explainMisplaced adds a hint when a job has refused one of weir's own flags.
func (in *invocation) explainMisplaced(err error) error {
	if err == nil {
		return nil
	}
	headline, _, _ := strings.Cut(err.Error(), "\n")
	name, undefined := strings.CutPrefix(headline, undefinedFlag)
	if undefined && slices.ContainsFunc(in.Command.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) }) {
		return fmt.Errorf("%w\n%s is a flag of \"weir %s\", and those go before the job", err, dashed(name), in.Command.Name)
	}
	return err
}

// untilSignal returns a context that the first signal ends, unless release is called before.
func untilSignal(signals <-chan os.Signal) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	released, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-signals:
			cancel()
		case <-released:
		}
	}()
	return ctx, func() {
		close(released)
		<-done
	}
}

// findJob returns a job's name and, unless it is built in, its plugin.
func (in *invocation) findJob(ctx context.Context, job string) (name, file string, err error) {
	if in.Jobs[job] != nil {
		if in.IsSet("class") {
			return "", "", usage("-c picks an entry function in a plugin, and %s is built in", job)
		}
		return job, "", nil
	}
	info, err := os.Stat(job)
	if err != nil {
		return "", "", fault.NotFound.Wrap(fmt.Errorf("%q is neither a plugin, a folder of Go source, nor a built-in job (%s)", job, in.jobNames()))
	}
	if file, err = filepath.Abs(job); err != nil {
		return "", "", err
	}
	name = strings.TrimSuffix(filepath.Base(file), ".so")
	if info.IsDir() {
		file, err = in.plugins().Cached(ctx, job, os.Stderr)
		return name, file, fault.BuildFailed.Wrap(err)
	}
	return name, file, fault.Refused.Wrap(in.plugins().Check(job))
}

// supervised is a running job whose supervisor is this process.
type supervised struct {
	*node.Job
	stopServing func()
}

func supervise(home node.Home, console node.Console, start func(node.Console) (*node.Job, error)) (*supervised, error) {
	s := &supervised{stopServing: func() {}}
	console.Created = func(job *node.Job) error {
		stop, err := api.Serve(home.Socket(job.ID()), job)
		if err == nil {
			s.stopServing = stop
		}
		return err
	}
	var err error
	if s.Job, err = start(console); err != nil {
		s.stopServing()
		return nil, err
	}
	return s, nil
}

// attend waits for the job to end. The first signal stops it with a savepoint,
// whose path it returns, and the second cancels it.
func (s *supervised) attend(signals <-chan os.Signal, signalled bool) (path string, err error) {
	defer s.stopServing()
	if !signalled {
		select {
		case <-s.Done():
			return "", s.Err()
		case <-signals:
		}
	}
	fmt.Fprintln(os.Stderr, "stopping with a savepoint; interrupt again to cancel")
	go func() {
		<-signals
		s.Cancel()
	}()
	if path, err = s.Savepoint(node.SavepointRequest{Native: true, Stop: true}); err == nil {
		return path, nil
	}
	if s.Cancel(); !errors.Is(s.Err(), node.ErrCanceled) {
		return "", s.Err() // it finished or failed by itself meanwhile
	}
	return "", fmt.Errorf("%w\nThe job was cancelled. Its checkpoints are kept in %s", err, s.Status().Checkpoints)
}
