package worker

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/objstorage/memfs"
	"github.com/weir-io/weir/store"
)

const (
	testKeys      = 3000
	testKeyGroups = 8
)

// testJob is a job of two workers in a synctest bubble, and stands in for its supervisor.
// Each of its two splits has the numbers below available, and the job counts them by key.
type testJob struct {
	*testing.T
	resolver    objstorage.Resolver
	checkpoints *savepoint.Checkpoints
	available   atomic.Int64
	processed   atomic.Int64
	countedOnce atomic.Int64 // records that were the first of their key

	network     testNetwork
	workers     [2]*testWorker
	coordinator atomic.Pointer[actors.Coordinator]
	failures    chan string
	// backendDelay is how long a worker takes to open its backend.
	backendDelay time.Duration
}

type testWorker struct {
	commands   chan *wire.Command
	answers    chan *wire.Event
	progress   atomic.Pointer[wire.Progress]
	heartbeats atomic.Int64
	kill       context.CancelFunc
	ended      chan error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTestJob(t *testing.T) *testJob {
	j := &testJob{T: t, resolver: objstorage.Resolver{Files: memfs.New()}, failures: make(chan string, 10)}
	created := must(manifest.Create(t.Context(), must(j.resolver.Parse("/job")), manifest.Claim{Owner: "test", Retain: 1}))
	j.checkpoints = savepoint.NewCheckpoints(created)
	return j
}

var countState = jobs.Value[int64, int64]("count")

func (j *testJob) declare(job *jobs.Job) {
	numbers := jobs.From(job, "numbers", numberSource{&j.available})
	byKey := jobs.KeyBy(numbers, func(n int64) int64 { return n % testKeys })
	jobs.Process(byKey, "counter", func(c *jobs.Context[int64, int64], _ int64) error {
		if countState.Get(c) == 0 {
			j.countedOnce.Add(1)
		}
		countState.Set(c, countState.Get(c)+1)
		j.processed.Add(1)
		return nil
	}, countState).To("output", jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[int64], error) { return noOutput{}, nil }))
}

type noOutput struct{}

func (noOutput) Write(context.Context, []int64) error { return nil }
func (noOutput) Flush(context.Context) error          { return nil }
func (noOutput) Close() error                         { return nil }

type numberSource struct{ available *atomic.Int64 }

func (numberSource) Splits(context.Context) ([]string, bool, error) {
	return []string{"a", "b"}, false, nil
}

func (s numberSource) Open(context.Context, jobs.Task) (jobs.Reader[int64, int64], error) {
	return &numberReader{available: s.available}, nil
}

// numberReader has one split.
type numberReader struct {
	available *atomic.Int64
	split     jobs.Split[int64]
}

func (r *numberReader) Add(_ context.Context, split jobs.Split[int64]) error {
	r.split = split
	return nil
}

func (r *numberReader) Read(_ context.Context, b *jobs.Batch[int64, int64]) error {
	for len(b.Records) < b.Limit && r.split.Position < r.available.Load() {
		b.Records = append(b.Records, r.split.Position)
		r.split.Position++
		b.Split = r.split.ID
		b.Position = r.split.Position
	}
	return nil
}

func (*numberReader) Close() error { return nil }

// testNetwork delivers at once, unless it is cut.
type testNetwork struct {
	inboxes sync.Map // by address
	cut     atomic.Bool
	sent    atomic.Int64
}

func (n *testNetwork) Listen(l *wire.Listen, deliver func(*wire.PeerMessage)) (string, error) {
	n.inboxes.Store(l.Host, deliver)
	return l.Host, nil
}

func (n *testNetwork) Send(address string, m *wire.PeerMessage) {
	n.sent.Add(1)
	if deliver, ok := n.inboxes.Load(address); ok && !n.cut.Load() {
		deliver.(func(*wire.PeerMessage))(m)
	}
}

func (j *testJob) startWorker() *testWorker {
	w := &testWorker{commands: make(chan *wire.Command, 100), answers: make(chan *wire.Event, 1), ended: make(chan error, 1)}
	var ctx context.Context
	ctx, w.kill = context.WithCancel(j.Context())
	go func() {
		w.ended <- Serve(ctx, Config{
			Commands: w.commands, Report: func(event *wire.Event) { j.hear(w, event) },
			Jobs: map[string]func(*jobs.Job){"test": j.declare}, Network: &j.network, Resolver: j.resolver, Logger: slog.New(slog.DiscardHandler),
			OpenBackend: func(BackendRequest) (actors.Backend, error) {
				time.Sleep(j.backendDelay)
				budget := store.NewBudget(16 << 10) // so small that rows are evicted
				return actors.Backend{NewBacking: store.NewMemory, Budget: budget}, nil
			},
		})
	}()
	return w
}

func (j *testJob) hear(w *testWorker, event *wire.Event) {
	switch e := event.Event.(type) {
	case *wire.Event_Progress:
		w.progress.Store(e.Progress)
		w.heartbeats.Add(1)
	case *wire.Event_Failed:
		j.failures <- e.Failed.Cause
	case *wire.Event_Acknowledged, *wire.Event_Declined, *wire.Event_Committed:
		j.coordinator.Load().Deliver(event)
	default:
		w.answers <- event
	}
}

func (j *testJob) ask(w *testWorker, command *wire.Command) *wire.Event {
	j.Helper()
	w.commands <- command
	select {
	case answer := <-w.answers:
		return answer
	case cause := <-j.failures:
		j.Fatal(cause)
		return nil
	}
}

func (j *testJob) sendToAll(command *wire.Command) {
	for _, w := range j.workers {
		w.commands <- command
	}
}

// start begins an attempt from the newest checkpoint, if there is one.
func (j *testJob) start() {
	deploy := &wire.Deploy{JobId: "job", Attempt: must(j.checkpoints.NextAttempt(j.Context())), KeyGroups: testKeyGroups, Checkpoints: "/job"}
	from := must(j.checkpoints.Newest(j.Context()))
	if from != nil {
		deploy.Restore = from.Checkpoint
		for _, o := range from.Operators {
			for _, state := range o.States {
				deploy.Origins = append(deploy.Origins, &wire.Origin{Uid: o.Uid, State: state.Name, StoredUid: o.Uid, StoredState: state.Name})
			}
		}
	}
	metadata := &wire.Metadata{HashVersion: keygroups.HashVersion, KeyGroups: testKeyGroups, JobId: deploy.JobId}
	for i := range j.workers {
		w := j.startWorker()
		j.workers[i] = w
		declared := j.ask(w, &wire.Command{Command: &wire.Command_Declare{Declare: &wire.Declare{Name: "test", Parallelism: 2}}})
		metadata.Operators = declared.GetDeclared().Operators
		listening := j.ask(w, &wire.Command{Command: &wire.Command_Listen{Listen: &wire.Listen{Host: strconv.Itoa(i)}}})
		deploy.Workers = append(deploy.Workers, listening.GetListening())
	}
	splits := j.ask(j.workers[0], &wire.Command{Command: &wire.Command_ListSplits{ListSplits: deploy}}).GetSplits()
	subtasks := 0
	for i, w := range j.workers {
		own := proto.CloneOf(deploy)
		own.Worker = uint32(i)
		own.Splits = splits
		subtasks += int(j.ask(w, &wire.Command{Command: &wire.Command_Deploy{Deploy: own}}).GetDeployed().Subtasks)
		j.ask(w, &wire.Command{Command: &wire.Command_Open{Open: new(wire.Empty)}})
	}
	j.coordinator.Store(actors.StartCoordinator(actors.CoordinatorConfig{
		System: actors.NewSystem(), Checkpoints: j.checkpoints, Job: metadata, From: from, Subtasks: subtasks, Send: j.sendToAll, Observer: noObserver{},
	}))
	j.sendToAll(&wire.Command{Command: &wire.Command_Start{Start: new(wire.Empty)}})
}

func (j *testJob) kill() {
	j.coordinator.Load().Close()
	for _, w := range j.workers {
		w.kill()
	}
}

// feed returns once the job has processed so many more records of each split.
func (j *testJob) feed(records int64) {
	j.Helper()
	want := j.processed.Load() + 2*records
	j.available.Add(records)
	for began := time.Now(); j.processed.Load() < want; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			j.Fatalf("%d of %d records were processed", j.processed.Load(), want)
		}
	}
}

func (j *testJob) checkpoint() {
	j.Helper()
	if err := j.coordinator.Load().Ask(actors.Request{Kind: barrier.Continue}); err != nil {
		j.Fatal(err)
	}
}

type noObserver struct{}

func (noObserver) Triggered(barrier.Barrier, *savepoint.Export) {}
func (noObserver) Completed(*savepoint.Snapshot)                {}
func (noObserver) Saved(objstorage.Location, bool)              {}
func (noObserver) CheckpointFailed(uint64, error)               {}
func (noObserver) CheckpointSkipped(uint64)                     {}
func (noObserver) CheckpointStalled(error)                      {}
func (noObserver) Swept(error)                                  {}
func (noObserver) Warn(error)                                   {}
func (noObserver) Ended(error)                                  {}
