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
	"github.com/weir-io/weir/store"
)

const (
	// bufferBytes caps the batches that a worker's channels hold together, by the
	// size of the records themselves. What they point at may take four times as much.
	bufferBytes   = 32 << 20
	maxBatchBytes = 64 << 10
)

// Backend is where keyed state goes beyond its tables. The zero value is the memory backend.
type Backend struct {
	NewBacking func() store.Backing
	Budget     *store.Budget
}

// Deploy restores every subtask, and reports that it has. It does all that can
// refuse a restore, and discards nothing. Report receives the attempt's events, from any goroutine.
func Deploy(g *graph.Graph, layout *graph.Layout, deploy *wire.Deploy, backend Backend, report func(*wire.Event)) (*Attempt, error) {
	a := &Attempt{deploy: deploy, layout: layout, report: report}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	if err := a.restore(g, backend); err != nil {
		a.cancel()
		_ = a.closeOperators() // the first error is the one that matters
		return nil, err
	}
	deployed := &wire.Deployed{Subtasks: uint32(len(a.subtasks)), Warnings: a.sinks.warnings}
	for _, s := range a.subtasks {
		if s.pid = spawn(s); s.listens() && s.index == 0 {
			deployed.Listeners = append(deployed.Listeners, s.vertex.Head.UID)
		}
	}
	report(&wire.Event{Event: &wire.Event_Deployed{Deployed: deployed}})
	return a, nil
}

// Open discards what dead attempts have staged, opens the operators, and reports that it has.
func (a *Attempt) Open() error {
	err := a.sinks.each(a.sinks.abortLeftovers)
	if err == nil {
		err = a.eachSubtask(func(s *subtask) error { return s.chain.Open() })
	}
	if err == nil {
		a.report(&wire.Event{Event: &wire.Event_Opened{Opened: new(wire.Empty)}})
	}
	return err
}

func (a *Attempt) restore(g *graph.Graph, backend Backend) (err error) {
	if a.checkpoints, err = savepoint.ParseLocation(a.deploy.Checkpoints); err != nil {
		return err
	}
	from := saved{ctx: a.ctx}
	if a.deploy.Restore != 0 {
		if from.Snapshot, err = savepoint.Open(a.ctx, savepoint.CheckpointFolder(a.checkpoints, a.deploy.Restore)); err != nil {
			return err
		}
	}
	if a.from, err = g.Restoring(from, a.deploy.Origins); err != nil {
		return err
	}
	a.dealers = map[*graph.Vertex]*dealer{}
	for _, v := range a.layout.Vertices {
		if v.Head.Role == graph.Source {
			a.dealers[v] = &dealer{source: v.Head, dealt: map[string]bool{}, initial: make([][]operator.Item, v.Parallelism)}
			if err := a.dealers[v].dealInitial(a.ctx, a.from, a.deploy.Origins); err != nil {
				return err
			}
		}
	}
	a.build(backend, a.connect())
	if err := a.eachSubtask(func(s *subtask) error { return s.restore(a.from) }); err != nil {
		return err
	}
	a.sinks = &sinkRecovery{ctx: a.ctx, graph: g, deploy: a.deploy, from: a.from}
	if err := a.sinks.each(a.sinks.checkRewind); err != nil {
		return err
	}
	return a.sinks.each(a.sinks.repeatCommits)
}

// connect makes the subtasks and their channels, and returns how many of those there are.
// A receiver numbers its channels as graph.Link does.
func (a *Attempt) connect() (channels int) {
	of := map[*graph.Vertex][]*subtask{}
	for _, v := range a.layout.Vertices {
		for index := range v.Parallelism {
			s := &subtask{attempt: a, vertex: v, index: index, number: len(a.subtasks), links: make([][]*outChannel, len(v.Outputs)), credited: make(chan struct{}, 1)}
			of[v], a.subtasks = append(of[v], s), append(a.subtasks, s)
			for _, link := range v.Inputs {
				output := slices.Index(link.Sender.Outputs, link)
				for _, sender := range of[link.Sender] {
					sender.links[output] = append(sender.links[output], connect(sender, s))
				}
			}
			s.gate = barrier.NewGate[operator.Batch](len(s.inputs))
			channels += len(s.inputs)
		}
	}
	return channels
}

// build gives each subtask its chain.
func (a *Attempt) build(backend Backend, channels int) {
	splitless := func(source *graph.Vertex, subtask int) (now, forGood bool) {
		d := a.dealers[source]
		now = len(d.initial[subtask]) == 0
		return now, now && !d.more
	}
	for _, s := range a.subtasks {
		send := func(output, receiver int, b operator.Batch) { s.sendBatch(s.links[output][receiver], b) }
		s.chain = s.vertex.Chain(operator.Env{
			Context: a.ctx, JobID: a.deploy.JobId, JobName: a.deploy.JobName, Attempt: a.deploy.Attempt, Subtask: s.index, Parallelism: s.vertex.Parallelism,
			Groups: keygroups.NewSpace(int(a.deploy.KeyGroups)), NewBacking: backend.NewBacking, Budget: backend.Budget,
			BatchBytes: min(maxBatchBytes, bufferBytes/max(channels, 1)/(creditsPerChannel+1)),
			Now:        func() int64 { return time.Now().UnixMilli() }, Backlogged: func() bool { return s.backlog > 0 }, Wake: s.wake,
			WantCheckpoint: a.wantCheckpoint, Warn: warn, Origins: &a.origins, Skips: a.deploy.Skips,
		}, send, splitless)
		if d := a.dealers[s.vertex]; d != nil {
			s.feeder = newFeeder(s, d.initial[s.index], d.more)
			a.sources, d.feeders = append(a.sources, s), append(d.feeders, s.feeder)
		}
	}
}

// eachSubtask runs do for all the subtasks at once, and returns the error of the first that had one.
func (a *Attempt) eachSubtask(do func(*subtask) error) error {
	errs := make([]error, len(a.subtasks))
	var all sync.WaitGroup
	for i, s := range a.subtasks {
		all.Go(func() { errs[i] = operator.Guard(func() error { return do(s) }) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

func (s *subtask) restore(from operator.Saved) error {
	if s.feeder != nil {
		if !s.feeder.more {
			s.chain.Feed().Complete()
		}
		if err := s.chain.Feed().Open(s.feeder.initial); err != nil {
			return err
		}
	}
	return s.chain.Restore(from)
}
