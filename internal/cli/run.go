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
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/pluginstore"
)

func (w Weir) runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run a job", ArgsUsage: "JOB [job arguments]", Flags: runFlags(),
		Description: "JOB is a plugin file, a folder of Go source, or a built-in job: " + w.jobNames() + ".\n" +
			"In the foreground, Ctrl-C stops the job with a savepoint, and a second one cancels it.\n\n" +
			"weir run -d -p 4 user-totals --input events/ --output out/ --follow",
		Action: w.jobAction(1, math.MaxInt, (*invocation).run),
	}
}

// jobNames leaves out the workloads of weir bench, whose names have a colon.
func (w Weir) jobNames() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.Jobs)), func(name string) bool { return strings.Contains(name, ":") })
	return strings.Join(names, ", ")
}

func (in *invocation) run() error {
	if err := in.styleLog(); err != nil {
		return err
	}
	spec, err := in.spec()
	if err != nil {
		return err
	}
	endpoint, err := in.jobEndpoint()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the job outlives whoever reads its log
	starting, isStarted := untilSignal(signals)
	if spec.Job, spec.Plugin, err = in.resolveCode(starting, in.Args().First()); err != nil {
		return err
	}
	if in.Bool("dry-run") {
		return in.dryRun(starting, spec)
	}
	if _, here := in.site.(local); here && !in.Bool("detached") && stdoutIsPiped() {
		stderr.display.StopDrawing()
	}
	started := showStart("starting", spec.Restore != "" || spec.Resume)
	if in.Bool("detached") {
		id, err := in.site.detach(starting, spec, endpoint)
		started()
		if err != nil {
			return in.explainJobFlag(err)
		}
		return report(in, api.Identified{ID: id}, id)
	}
	j, err := in.site.attach(starting, spec, endpoint)
	started()
	isStarted()
	if err != nil {
		return in.explainJobFlag(err)
	}
	path, err := attend(j, signals, starting.Err() != nil)
	if path == "" {
		return err
	}
	return report(in, api.Saved{Path: path}, path)
}

func (in *invocation) dryRun(ctx context.Context, spec job.Spec) error {
	p, from, err := in.site.dryRun(ctx, spec)
	switch {
	case err != nil:
		return in.explainJobFlag(err)
	case from == "":
		return in.reportPlan(p, "the job would start with empty state:")
	}
	return in.reportPlan(p, "the plan for restoring "+from+":")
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

// resolveCode returns a job's name and, unless it is built in, its plugin. It compiles a folder of Go source.
func (in *invocation) resolveCode(ctx context.Context, j string) (name, file string, err error) {
	return in.resolveCodeWith(ctx, j, "c")
}

// resolveCodeWith is resolveCode for code whose entry function is picked by another flag.
func (in *invocation) resolveCodeWith(ctx context.Context, j, entryFlag string) (name, file string, err error) {
	if in.Jobs[j] != nil {
		if in.IsSet(entryFlag) {
			return "", "", usage("%s picks an entry function in a plugin, and %s is built in", dashed(entryFlag), j)
		}
		return j, "", nil
	}
	if hash, uploaded := strings.CutPrefix(j, job.ByHash); uploaded && pluginstore.IsHash(hash) { // as a cluster's history has it
		return hash[:12], j, nil
	}
	info, err := os.Stat(j)
	if err != nil {
		return "", "", fault.NotFound.Wrap(fmt.Errorf("%q is neither a plugin, a folder of Go source, nor a built-in job (%s)", j, in.jobNames()))
	}
	if file, err = filepath.Abs(j); err != nil {
		return "", "", err
	}
	name = strings.TrimSuffix(filepath.Base(file), ".so")
	if info.IsDir() {
		built := showBusy("building " + j)
		j, err = in.plugins().Cached(ctx, j, stderr)
		built()
		if err != nil {
			return "", "", fault.BuildFailed.Wrap(err)
		}
	}
	file, err = in.site.plugin(ctx, j)
	return name, file, err
}

// attended is a running job that a command waits for. Its methods are those of a supervisor.Job.
type attended interface {
	Done() <-chan struct{}
	Err() error
	Status() job.Status
	Savepoint(job.SavepointRequest) (string, error)
	Cancel()
	detail(context.Context) (job.Detail, error)
	// leave is called last.
	leave()
}

// attend waits for the job to end. The first signal stops it with a savepoint,
// whose path it returns, and the second cancels it.
func attend(j attended, signals <-chan os.Signal, signalled bool) (path string, err error) {
	defer j.leave()
	defer showStatus(j)()
	if !signalled {
		select {
		case <-j.Done():
			return "", j.Err()
		case <-signals:
		}
	}
	tell("stopping with a savepoint; interrupt again to cancel")
	defer showSavepoint(j.detail)()
	go func() {
		<-signals
		j.Cancel()
	}()
	if path, err = j.Savepoint(job.SavepointRequest{Native: true, Stop: true}); err == nil {
		return path, nil
	}
	j.Cancel()
	if !errors.Is(j.Err(), job.ErrCanceled) {
		return "", j.Err() // it finished or failed by itself meanwhile
	}
	return "", fmt.Errorf("%w\nThe job was cancelled. Its checkpoints are kept in %s", err, j.Status().Checkpoints)
}
