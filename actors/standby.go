package actors

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
)

// Standby is the keyed state of a worker that is to take over from a running attempt. It follows that attempt's
// checkpoints, so that Attempt.Deploy has only the last changes to deal with. It opens no operator, source or sink.
type Standby struct {
	ctx    context.Context
	graph  *graph.Graph
	layout *graph.Layout

	subtasks []*standbySubtask
	// followed is the checkpoint that the subtasks have, or nil, and origins is how they have restored it.
	followed *savepoint.Snapshot
	origins  []*wire.Origin
	progress restoreProgress
}

type standbySubtask struct {
	operator.Standby
	vertex *graph.Vertex
	index  int
}

// NewStandby returns a standby that has followed nothing. Its work stops when ctx ends.
func NewStandby(ctx context.Context, g *graph.Graph, layout *graph.Layout) *Standby {
	return &Standby{ctx: ctx, graph: g, layout: layout}
}

// Progress grows while the standby reads state. Any goroutine may call it.
func (b *Standby) Progress() uint64 { return b.progress.restored.Load() }

// Follow brings the worker's share of the state up to a checkpoint, as a deployment among so many workers would restore it.
func (b *Standby) Follow(checkpoint *savepoint.Snapshot, d *wire.Deploy, workers int, backend Backend) error {
	b.progress.stored = checkpoint.KeyedEntries()
	return b.follow(saved{Snapshot: checkpoint, ctx: b.ctx, progress: &b.progress}, d, workers, backend, false)
}

func (b *Standby) follow(checkpoint saved, d *wire.Deploy, workers int, backend Backend, last bool) error {
	b.chooseSubtasks(d, workers)
	stored := checkpoint.Snapshot
	checkpoint.Snapshot = stored.InKeyGroups(int(d.KeyGroups))
	whole, err := b.graph.RestoreView(checkpoint, d.Origins)
	if err != nil {
		return err
	}
	checkpoint.Snapshot = checkpoint.Since(b.followed)
	changes, err := b.graph.RestoreView(checkpoint, d.Origins)
	if err != nil {
		return err
	}
	chains := map[*standbySubtask]*operator.Chain{}
	for _, s := range b.subtasks {
		chains[s] = s.newChain(b.ctx, d, backend)
	}
	err = eachAtOnce(b.subtasks, func(s *standbySubtask) error {
		defer chains[s].Close()
		f := operator.Followed{Whole: whole, Last: last}
		origins := keyedOriginsOf(d.Origins, s.vertex)
		storedUID := origins[0].StoredUid
		if stored.BuildsOn(b.followed, storedUID) && slices.EqualFunc(origins, keyedOriginsOf(b.origins, s.vertex), sameOrigin) {
			owned := chains[s].Groups.Owned(s.index, s.vertex.Parallelism)
			f.Changes = changes
			f.Keys = func(visit func([]byte) error) error { return checkpoint.ChangedKeys(b.ctx, storedUID, owned, visit) }
		}
		return s.Follow(chains[s], f)
	})
	b.followed = stored
	b.origins = d.Origins
	return err
}

func sameOrigin(a, b *wire.Origin) bool { return proto.Equal(a, b) }

// keyedOriginsOf returns the origins of a vertex's head, or none if its state cannot be restored one key at a time.
func keyedOriginsOf(all []*wire.Origin, v *graph.Vertex) (origins []*wire.Origin) {
	for _, o := range all {
		if o.Uid != v.Head.UID || v.Head.Role != graph.Keyed {
			continue
		}
		if o.KeyMigrations > 0 {
			return nil
		}
		origins = append(origins, o)
	}
	return origins
}

// chooseSubtasks keeps or adds the worker's subtasks that have state to follow, and closes any other.
func (b *Standby) chooseSubtasks(d *wire.Deploy, workers int) {
	var chosen []*standbySubtask
	place := placement{workers: workers}
	for _, v := range b.layout.Vertices {
		for index := range v.Parallelism {
			worker := place.next(index, v.Parallelism)
			if worker != int(d.Worker) || len(keyedOriginsOf(d.Origins, v)) == 0 {
				continue
			}
			s := b.find(v, index)
			if s == nil {
				s = &standbySubtask{vertex: v, index: index}
			}
			chosen = append(chosen, s)
		}
	}
	for _, s := range b.subtasks {
		if !slices.Contains(chosen, s) {
			s.Close()
		}
	}
	b.subtasks = chosen
}

func (b *Standby) find(v *graph.Vertex, index int) *standbySubtask {
	for _, s := range b.subtasks {
		if s.vertex == v && s.index == index {
			return s
		}
	}
	return nil
}

// newChain returns a chain that is only restored, and so sends nothing.
func (s *standbySubtask) newChain(ctx context.Context, d *wire.Deploy, backend Backend) *operator.Chain {
	env := operator.Env{
		Context: ctx, JobID: d.JobId, JobName: d.JobName, Origins: new(operator.Origins),
		Subtask: s.index, Parallelism: s.vertex.Parallelism, Groups: keygroups.NewSpace(int(d.KeyGroups)),
		NewBacking: backend.NewBacking, Budget: backend.Budget, BatchBytes: maxBatchBytes, ReadBytes: maxBatchBytes,
		Now: func() int64 { return time.Now().UnixMilli() },
	}
	return s.vertex.Chain(env, func(int, int, operator.Batch) {}, func(*graph.Vertex, int) (now, forGood bool) { return false, false })
}

// takeOver follows the checkpoint that an attempt begins from. It does nothing if no earlier one was followed.
func (b *Standby) takeOver(a *Attempt, backend Backend) error {
	if b.followed == nil || a.checkpoint.Snapshot == nil {
		b.close()
		return nil
	}
	return b.follow(a.checkpoint, a.deploy, max(len(a.deploy.Workers), 1), backend, true)
}

// savedFor returns what a subtask restores, once the standby has taken over.
func (b *Standby) savedFor(s *subtask, whole operator.Saved) operator.Saved {
	if standby := b.find(s.vertex, s.index); standby != nil {
		return standby.Saved(whole)
	}
	return whole
}

// close deletes the tables that no subtask has attached.
func (b *Standby) close() {
	for _, s := range b.subtasks {
		s.Close()
	}
	b.subtasks = nil
}
