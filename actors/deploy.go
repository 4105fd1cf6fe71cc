package actors

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/store"
)

const (
	// bufferBytes caps the batches that a worker's channels hold together, by the
	// size of the records themselves. What they point at may take four times as much.
	bufferBytes   = 32 << 20
	maxBatchBytes = 64 << 10
)

// Backend is where keyed state keeps its tables, and how much of it may stay in memory. The zero value is the memory backend.
type Backend struct {
	NewBacking func() store.Backing
	Budget     *store.Budget
}

// NewAttempt opens the checkpoint that a worker's part of an attempt begins from. Its steps are ListSplits, Deploy,
// Recover, Discard and Open. All its work stops when ctx ends.
func NewAttempt(ctx context.Context, host Host, g *graph.Graph, layout *graph.Layout, deploy *wire.Deploy) (_ *Attempt, err error) {
	a := &Attempt{Host: host, deploy: deploy, layout: layout, metrics: g.Metrics, hasIdleFlag: g.HasIdleFlag}
	a.ctx, a.cancel = context.WithCancel(ctx)
	a.exchange = newExchange(a)
	if a.checkpoints, err = host.Resolver.Parse(deploy.Checkpoints); err != nil {
		return nil, err
	}
	if deploy.CheckStorage {
		if err := manifest.CheckShared(a.ctx, a.checkpoints, deploy.Attempt); err != nil {
			return nil, err
		}
	}
	from := saved{ctx: a.ctx, progress: &a.restoring}
	if deploy.Restore != 0 {
		if from.Snapshot, err = savepoint.Open(a.ctx, savepoint.CheckpointFolder(a.checkpoints, deploy.Restore)); err != nil {
			return nil, err
		}
		from.Checked = deploy.RestoreChecked
		from.Recovering = deploy.Recovering
	}
	a.checkpoint = from
	from.Snapshot = from.InKeyGroups(int(deploy.KeyGroups))
	a.restoredBytes = from.RunBytes()
	a.restoring.stored = from.KeyedEntries()
	if a.from, err = g.RestoreView(from, deploy.Origins); err != nil {
		return nil, err
	}
	for i, v := range layout.Vertices {
		if v.Head.Role == graph.Source {
			a.enumerators = append(a.enumerators, newEnumerator(a, uint32(i), v))
		}
	}
	a.sinks = &sinkRecovery{ctx: a.ctx, graph: g, deploy: deploy, from: a.from}
	return a, nil
}

// RestoredBytes estimates this worker's share of the keyed state that the attempt begins with.
func (a *Attempt) RestoredBytes() int64 {
	return int64(a.restoredBytes) / int64(max(len(a.deploy.Workers), 1))
}

// ListSplits lists the splits that all the workers are to begin with.
func (a *Attempt) ListSplits() (_ *wire.Splits, err error) {
	splits := &wire.Splits{Sources: map[uint32]*wire.Splits_Source{}}
	for _, e := range a.enumerators {
		if splits.Sources[e.vertex], err = e.listInitial(a.ctx); err != nil {
			return nil, err
		}
	}
	return splits, nil
}

// Deploy restores the worker's subtasks, with whatever the standby has ready. If it succeeds, the attempt must be closed.
func (a *Attempt) Deploy(splits *wire.Splits, backend Backend, standby *Standby) (*wire.Deployed, error) {
	defer a.restoring.over.Store(true)
	defer standby.close()
	if err := standby.takeOver(a, backend); err != nil {
		return nil, err
	}
	for _, e := range a.enumerators {
		e.assignInitial(splits.Sources[e.vertex])
	}
	channels := a.connect()
	a.build(backend, channels)
	a.aligner = newAligner(a)
	if err := eachAtOnce(a.subtasks, func(s *subtask) error { return s.restore(standby.savedFor(s, a.from)) }); err != nil {
		a.cancel()
		_ = a.closeOperators() // the first error is the one that matters
		return nil, err
	}
	a.exchange.pid = a.System.spawn(a.exchange)
	deployed := &wire.Deployed{Subtasks: uint32(len(a.subtasks))}
	for _, s := range a.subtasks {
		s.meter.since = time.Now()
		s.meter.watermark = operator.StartOfTime
		s.meter.slowest.Highest = operator.StartOfTime
		s.pid = a.System.spawn(s)
		if s.listens() && s.index == 0 {
			deployed.Listeners = append(deployed.Listeners, s.vertex.Head.UID)
		}
	}
	return deployed, nil
}

// Recover is the last step that can refuse a restore. It publishes what the checkpoint owes, and discards nothing.
func (a *Attempt) Recover() (*wire.Done, error) {
	if err := a.sinks.each(a.sinks.checkRewind); err != nil {
		return nil, err
	}
	if err := a.sinks.each(a.sinks.repeatCommits); err != nil {
		return nil, err
	}
	return &wire.Done{Warnings: a.sinks.warnings, AssumedCommitted: a.sinks.assumedCommitted}, nil
}

// Discard discards what dead attempts have staged.
func (a *Attempt) Discard() error { return a.sinks.each(a.sinks.abortLeftovers) }

// Open opens the operators.
func (a *Attempt) Open() error {
	return eachAtOnce(a.subtasks, func(s *subtask) error { return s.chain.Open() })
}

func (a *Attempt) enumeratorOf(vertex uint32) *enumerator {
	if i := slices.IndexFunc(a.enumerators, func(e *enumerator) bool { return e.vertex == vertex }); i >= 0 {
		return a.enumerators[i]
	}
	return nil
}

// placement assigns subtasks to workers. Those of one index share a worker, which keeps
// unkeyed records off the network, but those that are left over go round in turn.
type placement struct{ workers, turn int }

func (p *placement) next(index, parallelism int) (worker int) {
	if index < parallelism-parallelism%p.workers {
		return index % p.workers
	}
	worker = p.turn
	p.turn = (p.turn + 1) % p.workers
	return worker
}

// connect makes the job's subtasks and their channels, and returns how many of those touch this worker.
// A receiver numbers its channels as graph.Link does.
func (a *Attempt) connect() (channels int) {
	byVertex := map[*graph.Vertex][]*subtask{}
	place := placement{workers: max(len(a.deploy.Workers), 1)}
	for _, v := range a.layout.Vertices {
		for index := range v.Parallelism {
			s := &subtask{
				attempt: a, vertex: v, index: index, number: len(a.all), worker: place.next(index, v.Parallelism),
				links: make([][]*outChannel, len(v.Outputs)), credited: newSignal(),
			}
			byVertex[v] = append(byVertex[v], s)
			a.all = append(a.all, s)
			if s.isLocal() {
				a.subtasks = append(a.subtasks, s)
			}
			for _, link := range v.Inputs {
				output := slices.Index(link.Sender.Outputs, link)
				for _, sender := range byVertex[link.Sender] {
					sender.links[output] = append(sender.links[output], connect(sender, s, link.Route))
					if s.isLocal() || sender.isLocal() {
						channels++
					}
				}
			}
			s.gate = barrier.NewGate[operator.Batch](len(s.inputs))
		}
	}
	return channels
}

// build gives each subtask its chain.
func (a *Attempt) build(backend Backend, channels int) {
	enumeratorOf := func(v *graph.Vertex) *enumerator { return a.enumeratorOf(uint32(slices.Index(a.layout.Vertices, v))) }
	splitless := func(source *graph.Vertex, subtask int) (now, forGood bool) {
		e := enumeratorOf(source)
		now = len(e.initial[subtask]) == 0
		return now, now && !e.more
	}
	var checked *operator.Start
	if d := a.deploy; d.CheckRewind && !d.AllowDuplicates {
		checked = new(startOf(d, ""))
	}
	a.credits = creditsFor(channels)
	for _, s := range a.subtasks {
		for _, out := range s.outputs {
			out.credits.Store(a.credits)
		}
		s.throughput = newThroughput(len(s.inputs))
		send := func(output, receiver int, b operator.Batch) { s.sendBatch(s.links[output][receiver], b) }
		s.chain = s.vertex.Chain(operator.Env{
			Context: a.ctx, JobID: a.deploy.JobId, JobName: a.deploy.JobName, Attempt: a.deploy.Attempt,
			Subtask: s.index, Parallelism: s.vertex.Parallelism, Groups: keygroups.NewSpace(int(a.deploy.KeyGroups)),
			Origins: &a.origins, Skips: a.deploy.Skips, Checked: checked,

			NewBacking: backend.NewBacking,
			Budget:     backend.Budget,
			BatchBytes: min(maxBatchBytes, bufferBytes/max(channels, 1)/int(a.credits+1)),
			ReadBytes:  min(maxBatchBytes, bufferBytes/4/len(a.subtasks)/(readAhead+1)),

			Now:            func() int64 { return time.Now().UnixMilli() },
			Backlogged:     s.mustPause,
			BatchLimit:     s.batchLimit,
			Wake:           s.wake,
			WantCheckpoint: a.wantCheckpoint,
			Warn:           func(text string) { a.Logger.Warn(text) },
		}, send, splitless)
		if e := enumeratorOf(s.vertex); e != nil {
			s.reader = newSourceReader(s, e)
			e.readers[s.index] = s.reader
			a.sources = append(a.sources, s)
		}
	}
}

// eachAtOnce runs do for all subtasks at once, and returns the error of the first that had one.
func eachAtOnce[S *subtask | *standbySubtask](subtasks []S, do func(S) error) error {
	errs := make([]error, len(subtasks))
	var all sync.WaitGroup
	for i, s := range subtasks {
		all.Go(func() { errs[i] = operator.Guard(func() error { return do(s) }) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

func (s *subtask) restore(from operator.Saved) error {
	if s.reader != nil {
		if !s.reader.moreSplits {
			s.chain.Feed().NoMoreSplits()
		}
		if err := s.chain.Feed().Open(s.reader.initial); err != nil {
			return err
		}
	}
	return s.chain.Restore(from)
}
