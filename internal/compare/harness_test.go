package compare_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/supervisor"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/internal/worker"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/store"
)

// codes are a test's built-in jobs. The one that is called "old" is run.
type codes map[string]func(*jobs.Job)

// goroutines starts real workers in the test's process. Each gets a budget at random, so that two sides seldom have the same rows in memory.
type goroutines struct {
	codes   codes
	scratch string
	running sync.WaitGroup
	alive   atomic.Int32
}

func (*goroutines) CPUs() int { return 0 }

func (g *goroutines) Start(_ context.Context, _ launcher.Spec, _ int, others launcher.Workers) (launcher.Workers, error) {
	if len(others) > 0 {
		return nil, nil
	}
	folder := launcher.NewFolder(g.scratch + "/")
	ctx, kill := context.WithCancel(context.Background())
	commands := make(chan *wire.Command)
	w := launcher.NewWorker()
	w.Kill = kill
	send := wire.Queued(func(c *wire.Command) {
		select {
		case commands <- c:
		case <-ctx.Done():
		}
	})
	w.Send = func(c *wire.Command) {
		c = proto.CloneOf(c)
		if d := c.GetDeploy(); d != nil {
			d.WorkDir = folder
		}
		send(c)
	}
	inOrder := wire.Queued(func(do func()) { do() })
	exited := false
	report := func(e *wire.Event) {
		e = proto.CloneOf(e)
		inOrder(func() {
			if !exited {
				w.Receive(e)
			}
		})
	}
	g.alive.Add(1)
	g.running.Go(func() {
		_ = worker.Serve(ctx, worker.Config{Commands: commands, Report: report, Jobs: g.codes, Logger: slog.New(slog.DiscardHandler), OpenBackend: randomBackend})
		kill()
		_ = os.RemoveAll(folder)
		g.alive.Add(-1)
		inOrder(func() {
			exited = true
			w.Exit(errors.New("the worker has exited"))
		})
	})
	return launcher.Workers{w}, nil
}

func randomBackend(worker.BackendRequest) (actors.Backend, error) {
	budgets := []int64{8 << 10, 32 << 10, 8 << 20}
	return actors.Backend{NewBacking: store.NewMemory, Budget: store.NewBudget(budgets[rand.IntN(len(budgets))])}, nil
}

// site is a real supervisor with one job.
type site struct {
	*testing.T
	jobs    *supervisor.Supervisor
	job     *supervisor.Job
	workers *goroutines
}

func ignore(logs.Entry) {}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, all codes, args ...string) *site {
	t.Helper()
	s := &site{T: t, workers: &goroutines{codes: all, scratch: t.TempDir()}}
	config := supervisor.LocalConfig(jobstore.Home(t.TempDir()), slices.Collect(maps.Keys(all)), nil)
	config.Launcher = s.workers
	s.jobs = supervisor.New(config)
	spec := job.NewSpec()
	spec.Name = "live"
	spec.Code = job.Code{Job: "old", Args: args}
	spec.Parallelism = 2
	spec.KeyGroups = 8
	var err error
	s.job, _, err = s.jobs.Start(t.Context(), spec, supervisor.Console{Log: ignore})
	check(t, err)
	t.Cleanup(func() {
		s.job.Cancel()
		s.workers.running.Wait()
	})
	return s
}

func (s *site) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s; the job is %+v", what, s.job.Status())
		}
	}
}

func (s *site) try(request job.CompareRequest) (*job.Comparison, error) {
	return s.jobs.Compare(s.Context(), s.job.ID(), request, ignore)
}

func (s *site) compare(request job.CompareRequest) *job.Comparison {
	s.Helper()
	result, err := s.try(request)
	check(s.T, err)
	return result
}

func with(code string, records int64) job.CompareRequest {
	return job.CompareRequest{Code: job.Code{Job: code}, Records: records}
}

func text(c *job.Comparison) string { return strings.Join(c.Lines(), "\n") }

func mustSay(t *testing.T, c *job.Comparison, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text(c), part) {
			t.Errorf("the comparison does not say %q:\n%s", part, text(c))
		}
	}
}

func mustFail(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("the error should say %q, and is: %v", part, err)
	}
}

// world is what lies outside a test's job: its input, and its sinks' destination.
type world struct {
	splits []string
	// Each split has length records, of which the job itself is given only the first released. A comparison gets them all.
	length, released atomic.Int64

	readByJob, readByForks atomic.Int64
	// These count what no side of a comparison may do.
	sinksOpenedByForks, checkpointsHeardByForks atomic.Int64
}

func newWorld(splits int) *world {
	w := new(world)
	for i := range splits {
		w.splits = append(w.splits, string(rune('a'+i)))
	}
	w.length.Store(1 << 40)
	return w
}

// release gives the job more of each split, and waits until it has read that.
func (w *world) release(s *site, more int64) {
	s.Helper()
	total := w.released.Add(more) * int64(len(w.splits))
	s.await("the job has read its input", func() bool { return w.readByJob.Load() >= total })
}

func isFork(task jobs.Task) bool { return task.JobName == "" }

// source returns the same records for a split every time, but in batches of any size, and from its splits in any order.
type source[T any] struct {
	*world
	record func(split byte, position int64) T
}

func (s source[T]) Splits(context.Context) ([]string, bool, error) { return s.splits, false, nil }

func (s source[T]) Open(_ context.Context, task jobs.Task) (jobs.Reader[T, int64], error) {
	return &reader[T]{source: s, inFork: isFork(task)}, nil
}

type reader[T any] struct {
	source[T]
	inFork bool
	own    []jobs.Split[int64]
}

func (r *reader[T]) Add(_ context.Context, split jobs.Split[int64]) error {
	r.own = append(r.own, split)
	return nil
}

func (r *reader[T]) Read(_ context.Context, b *jobs.Batch[T, int64]) error {
	end, read := r.released.Load(), &r.readByJob
	if r.inFork {
		end, read = r.length.Load(), &r.readByForks
	}
	for _, i := range rand.Perm(len(r.own)) {
		split := &r.own[i]
		for range min(1+rand.Int64N(int64(min(b.Limit, 40))), end-split.Position) {
			b.Records = append(b.Records, r.record(split.ID[0], split.Position))
			split.Position++
		}
		if len(b.Records) > 0 {
			b.Split = split.ID
			b.Position = split.Position
			read.Add(int64(len(b.Records)))
			return nil
		}
	}
	if r.inFork && r.length.Load() > r.released.Load() {
		return io.EOF
	}
	return nil
}

func (r *reader[T]) Checkpointed(context.Context, map[string]int64) error {
	if r.inFork {
		r.checkpointsHeardByForks.Add(1)
	}
	return nil
}

func (*reader[T]) Close() error { return nil }

func sinkOf[T any](w *world) jobs.Sink[T] {
	return jobs.AtLeastOnce(func(_ context.Context, task jobs.Task) (jobs.Writer[T], error) {
		if isFork(task) {
			w.sinksOpenedByForks.Add(1)
		}
		return discard[T]{}, nil
	})
}

type discard[T any] struct{}

func (discard[T]) Write(context.Context, []T) error { return nil }
func (discard[T]) Flush(context.Context) error      { return nil }
func (discard[T]) Close() error                     { return nil }
