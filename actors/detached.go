package actors

import (
	"context"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// This file offers some steps of an attempt to a caller that drives a job's chains itself, with one subtask for each vertex.

// Saved returns a snapshot, which may be nil, as operators restore from it.
func Saved(ctx context.Context, from *savepoint.Snapshot) operator.Saved {
	return saved{Snapshot: from, ctx: ctx, progress: new(restoreProgress)}
}

// SplitLister lists the splits of one source.
type SplitLister struct{ enumerator *enumerator }

// ListSplits returns the splits that a source begins with, and whether more may appear.
func ListSplits(ctx context.Context, source *graph.Vertex, from operator.Saved, deploy *wire.Deploy) (_ SplitLister, splits []operator.Item, more bool, _ error) {
	e := newEnumerator(&Attempt{deploy: deploy, from: from}, 0, source)
	found, err := e.listInitial(ctx)
	if err != nil {
		return SplitLister{}, nil, false, err
	}
	e.assignInitial(found)
	return SplitLister{e}, e.initial[0], e.more, nil
}

// List returns all the splits, or if the source is tracked those that have changed.
func (l SplitLister) List(ctx context.Context) (*wire.Splits_Source, error) {
	return l.enumerator.list(ctx, nil)
}

// SaveChain writes all the state of a chain that is idle to a job's folder, and returns the chain's parts of that checkpoint.
func SaveChain(v *graph.Vertex, chain *operator.Chain, job objstorage.Location, checkpoint uint64, name string) (parts []*wire.Operator, err error) {
	snapshot, err := chain.Snapshot(checkpoint, true)
	if err != nil {
		return nil, err
	}
	for _, items := range snapshot.Items {
		parts = append(parts, storedItems(items))
	}
	if snapshot.Keyed == nil {
		return parts, nil
	}
	defer snapshot.Keyed.Close()
	if err := chain.FinishSnapshot(); err != nil {
		return nil, err
	}
	part := &wire.Operator{Uid: v.Head.UID, Watermark: storedWatermark(snapshot.Watermark)}
	(&subtask{vertex: v, chain: chain}).describeKeyed(part, snapshot)
	part.Runs, err = savepoint.SaveRuns(chain.Context, job, chain.Attempt, checkpoint, name, snapshot.Keyed)
	return append(parts, part), err
}
