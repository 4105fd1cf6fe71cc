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

// Deploy restores and opens every subtask, and reports that it has. All that can
// refuse a restore comes before the first change outside the worker. Report
// receives the attempt's events, from any goroutine.
func Deploy(g *graph.Graph, layout *graph.Layout, deploy *wire.Deploy, backend Backend, report func(*wire.Event)) (*Attempt, error) {
	checkpoints, err := savepoint.ParseLocation(deploy.Checkpoints)
	if err != nil {
		return nil, err
	}
	var from saved
	if deploy.Restore != 0 {
		if from.Snapshot, err = savepoint.Open(savepoint.CheckpointFolder(checkpoints, deploy.Restore)); err != nil {
			return nil, err
		}
	}
	a := &Attempt{deploy: deploy, layout: layout, checkpoints: checkpoints, from: from, report: report}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	warnings, err := a.open(g, backend, from)
	if err != nil {
		a.cancel()
		_ = a.closeOperators() // the first error is the one that matters
		return nil, err
	}
	a.system = newSystem()
	deployed := &wire.Deployed{Subtasks: uint32(len(a.subtasks)), Warnings: warnings}
	for _, s := range a.subtasks {
		if s.pid = spawn(a.system, s); s.listens() && s.index == 0 {
			deployed.Listeners = append(deployed.Listeners, s.vertex.Head.UID)
		}
	}
	report(&wire.Event{Event: &wire.Event_Deployed{Deployed: deployed}})
	return a, nil
}

func (a *Attempt) open(g *graph.Graph, backend Backend, from saved) (warnings []string, err error) {
	a.dealers = map[*graph.Vertex]*dealer{}
	for _, v := range a.layout.Vertices {
		if v.Head.Role == graph.Source {
			a.dealers[v] = &dealer{source: v.Head, dealt: map[string]bool{}, initial: make([][]operator.Item, v.Parallelism)}
			if err := a.dealers[v].dealInitial(a.ctx, from); err != nil {
				return nil, err
			}
		}
	}
	a.build(backend, a.connect())
	if err := a.eachSubtask(func(s *subtask) error { return s.restore(from) }); err != nil {
		return nil, err
	}
	if warnings, err = recoverSinks(a.ctx, g, a.deploy, from); err != nil {
		return nil, err
	}
	return warnings, a.eachSubtask(func(s *subtask) error { return s.chain.Open() })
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
	splitless := func(source *graph.Vertex, subtask int) bool { return len(a.dealers[source].initial[subtask]) == 0 }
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

func (s *subtask) restore(from saved) error {
	if s.feeder != nil {
		if err := s.chain.Feed().Open(s.feeder.initial); err != nil {
			return err
		}
	}
	return s.chain.Restore(from)
}
