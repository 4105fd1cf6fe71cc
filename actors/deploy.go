package actors

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

const (
	// bufferBytes caps the batches that a worker's channels hold together, by the
	// size of the records themselves. What they point at is bounded by linger.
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
	var from *savepoint.Snapshot
	if deploy.Restore != 0 {
		if from, err = savepoint.Open(savepoint.CheckpointFolder(checkpoints, deploy.Restore)); err != nil {
			return nil, err
		}
	}
	a := &Attempt{deploy: deploy, layout: layout, checkpoints: checkpoints, report: report}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.build(backend)
	warnings, err := a.open(g, from)
	if err != nil {
		a.cancel()
		_ = a.closeOperators() // the first error is the one that matters
		return nil, err
	}
	a.system = newSystem()
	for _, s := range a.subtasks {
		s.pid = spawn(a.system, s)
	}
	report(&wire.Event{Event: &wire.Event_Deployed{Deployed: &wire.Deployed{Subtasks: uint32(len(a.subtasks)), Warnings: warnings}}})
	return a, nil
}

// build makes the subtasks, their channels and their chains.
func (a *Attempt) build(backend Backend) {
	of, channels := map[*graph.Vertex][]*subtask{}, 1
	for _, v := range a.layout.Vertices {
		for index := range v.Parallelism {
			s := &subtask{attempt: a, vertex: v, index: index, number: len(a.subtasks)}
			of[v], a.subtasks = append(of[v], s), append(a.subtasks, s)
		}
		channels += len(of[v.Input]) * v.Parallelism
	}
	for _, s := range a.subtasks {
		var outlets []operator.Outlet
		for _, next := range s.vertex.Outputs {
			outlets = append(outlets, s.outlet(of[next]))
		}
		s.chain = s.vertex.Chain(operator.Env{
			Context: a.ctx, JobID: a.deploy.JobId, Attempt: a.deploy.Attempt, Subtask: s.index, Parallelism: s.vertex.Parallelism,
			Groups: keygroups.NewSpace(int(a.deploy.KeyGroups)), NewBacking: backend.NewBacking, Budget: backend.Budget,
			BatchBytes: min(maxBatchBytes, bufferBytes/channels/(creditsPerChannel+1)),
		}, outlets)
	}
	for _, s := range a.subtasks {
		s.gate = barrier.NewGate[operator.Batch](len(s.inputs))
		if s.chain.Feed() == nil {
			continue
		}
		if s.index == 0 {
			a.dealers = append(a.dealers, &dealer{source: s.vertex.Head, dealt: map[string]bool{}})
		}
		s.feeder, a.sources = newFeeder(s), append(a.sources, s)
		d := a.dealers[len(a.dealers)-1]
		d.feeders = append(d.feeders, s.feeder)
	}
}

func (s *subtask) outlet(receivers []*subtask) operator.Outlet {
	channels := make([]*outChannel, len(receivers))
	for i, receiver := range receivers {
		channels[i] = connect(s, receiver)
	}
	return operator.Outlet{Receivers: len(receivers), Send: func(receiver int, b operator.Batch) {
		s.send(channels[receiver], &delivery{batch: b})
	}}
}

func (a *Attempt) open(g *graph.Graph, from *savepoint.Snapshot) (warnings []string, err error) {
	for _, d := range a.dealers {
		if err := d.dealInitial(a.ctx, from); err != nil {
			return nil, err
		}
	}
	if err := a.eachSubtask(func(s *subtask) error { return s.restore(from) }); err != nil {
		return nil, err
	}
	if warnings, err = recoverSinks(a.ctx, g, a.deploy, from); err != nil {
		return nil, err
	}
	return warnings, a.eachSubtask(func(s *subtask) error { return s.chain.Open() })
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

// restore gives a source its splits, or reads a keyed operator's own key groups
// from whichever runs hold them.
func (s *subtask) restore(from *savepoint.Snapshot) error {
	if s.feeder != nil {
		return s.chain.Feed().Open(s.feeder.initial)
	}
	state := s.chain.Store()
	if state == nil || from == nil {
		return nil
	}
	e := new(store.Entry)
	err := from.Read(s.vertex.Head.UID, s.groups(), stateNames(s.vertex.Head), func(group, index int, key, value []byte) error {
		e.Group, e.State, e.Key, e.Value = group, index, key, value
		if err := state.Load(e); err != nil {
			return fault.Permanent(err)
		}
		return state.Relieve()
	})
	if err != nil {
		return fmt.Errorf("restoring %s: %w", s.vertex.Head.Identity, err)
	}
	return nil
}

func (s *subtask) groups() keygroups.Range {
	return keygroups.NewSpace(int(s.attempt.deploy.KeyGroups)).Owned(s.index, s.vertex.Parallelism)
}

func stateNames(n *graph.Node) []string {
	names := make([]string, len(n.States))
	for i, state := range n.States {
		names[i] = state.Name
	}
	return names
}

// Describe returns a job's schema, in the form that snapshots store it.
func Describe(g *graph.Graph, layout *graph.Layout) []*wire.Operator {
	kinds := map[graph.StateKind]wire.State_Kind{
		graph.Value: wire.State_VALUE, graph.Splits: wire.State_SPLITS, graph.Transactions: wire.State_TRANSACTIONS,
	}
	var operators []*wire.Operator
	for _, n := range g.Nodes {
		if n.Role == graph.Stateless {
			continue
		}
		o := &wire.Operator{Uid: n.UID, Name: n.Name, Parallelism: uint32(layout.Parallelism(n))}
		for _, s := range n.States {
			o.States = append(o.States, &wire.State{
				Name: s.Name, Kind: kinds[s.Kind], Key: savepoint.StoredSchema(s.Key), Value: savepoint.StoredSchema(s.Value),
			})
		}
		operators = append(operators, o)
	}
	return operators
}
