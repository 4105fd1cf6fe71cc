package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/placement"
)

// supervisorMemory is what a node counts for each job that it supervises. It spreads the supervisors of jobs that have a worker on every node.
const supervisorMemory = 16 << 20

// Loads returns those of the nodes that take work.
func Loads(view cluster.View) (loads []placement.Load) {
	supervised := map[string]int64{}
	for _, node := range view.Leases {
		supervised[node]++
	}
	for _, n := range view.Nodes {
		if n.Staying() && !n.Unfit {
			loads = append(loads, placement.Load{Node: n.ID, Memory: n.Memory, Committed: n.Committed + supervised[n.ID]*supervisorMemory})
		}
	}
	return loads
}

// CPUs returns those of the nodes that take work.
func (a *Agent) CPUs() (total int) {
	view, _ := a.Member.View()
	for _, n := range view.Nodes {
		if n.Staying() {
			total += n.CPUs
		}
	}
	return total
}

// Start puts a job's first worker on this node, beside its supervisor, and the others where there is most memory to spare.
// It passes over the nodes that start none.
func (a *Agent) Start(ctx context.Context, spec launcher.Spec, count int, others launcher.Workers) (started launcher.Workers, err error) {
	for nodes := a.candidates(spec, others); len(started) < count && len(nodes) > 0 && ctx.Err() == nil; {
		round := nodes[:min(count-len(started), len(nodes))]
		nodes = nodes[len(round):]
		workers := make(launcher.Workers, len(round))
		errs := make([]error, len(round))
		var all sync.WaitGroup
		for i, n := range round {
			all.Go(func() { workers[i], errs[i] = a.startOn(ctx, spec, n) })
		}
		all.Wait()
		started = append(started, slices.DeleteFunc(workers, func(w *launcher.Worker) bool { return w == nil })...)
		err = errors.Join(err, errors.Join(errs...))
	}
	switch {
	case ctx.Err() != nil:
		started.Stop(0)
		return nil, context.Cause(ctx)
	case len(others)+len(started) == 0:
		return nil, err
	case len(started) < count && err != nil:
		fmt.Fprintf(spec.Log, "warning: the job gets fewer workers than it could use: %v\n", err)
	}
	return started, nil
}

// candidates returns the nodes that have none of the job's workers, this one first.
func (a *Agent) candidates(spec launcher.Spec, others launcher.Workers) []cluster.Node {
	view, _ := a.Member.View()
	nodes := []cluster.Node{{ID: a.Member.ID(), API: a.Address}}
	for _, load := range placement.Rank(Loads(view), placement.Demand(spec.StateMemory)) {
		if load.Node != a.Member.ID() {
			nodes = append(nodes, view.Node(load.Node))
		}
	}
	return slices.DeleteFunc(nodes, func(n cluster.Node) bool {
		return slices.ContainsFunc(others, func(w *launcher.Worker) bool { return w.Node == n.API })
	})
}

func (a *Agent) startOn(ctx context.Context, spec launcher.Spec, n cluster.Node) (w *launcher.Worker, err error) {
	if n.ID == a.Member.ID() {
		w, err = a.startHere(spec)
	} else {
		w, err = a.startRemote(ctx, spec, n)
	}
	if err != nil {
		return nil, fmt.Errorf("node %s started no worker: %w", n.API, err)
	}
	return w, nil
}
