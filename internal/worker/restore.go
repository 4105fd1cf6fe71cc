package worker

import (
	"context"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

func (w *worker) follow(f *wire.Follow) error {
	defer w.beginRestoring()()
	job, err := w.Resolver.Parse(f.Deploy.Checkpoints)
	if err != nil {
		return err
	}
	checkpoint := &savepoint.Snapshot{Metadata: f.Checkpoint, Folder: savepoint.CheckpointFolder(job, f.Checkpoint.Checkpoint)}
	backend, err := w.openBackend(f.Deploy, int64(checkpoint.RunBytes())/int64(f.Workers))
	if err != nil {
		return err
	}
	return w.standby.Load().Follow(checkpoint, f.Deploy, int(f.Workers), backend)
}

// beginRestoring has the worker report its progress often, until end is called.
func (w *worker) beginRestoring() (end func()) {
	w.restoring.Store(true)
	w.noteActivity()
	return func() { w.restoring.Store(false) }
}

// openBackend returns the backend, and opens it the first time.
func (w *worker) openBackend(d *wire.Deploy, restoredBytes int64) (actors.Backend, error) {
	if w.backend == nil {
		opened, err := w.OpenBackend(BackendRequest{Deploy: d, Parallelism: w.parallelism, RestoredBytes: restoredBytes})
		if err != nil {
			return opened, err
		}
		w.backend = &opened
	}
	return *w.backend, nil
}

// open returns the attempt, and makes it the first time.
func (w *worker) open(ctx context.Context, d *wire.Deploy) (*actors.Attempt, error) {
	if attempt := w.opened.Load(); attempt != nil {
		return attempt, nil
	}
	host := actors.Host{
		System: w.system, Network: w.Network, Resolver: w.Resolver, Logger: w.Logger,
		Cores: max(w.Cores, 1), Report: w.Report, Active: w.noteActivity,
	}
	attempt, err := actors.NewAttempt(ctx, host, w.graph, w.layout, d)
	w.opened.Store(attempt)
	return attempt, err
}

func (w *worker) listSplits(ctx context.Context, d *wire.Deploy) error {
	attempt, err := w.open(ctx, d)
	if err != nil {
		return err
	}
	splits, err := attempt.ListSplits()
	if err != nil {
		return err
	}
	w.Report(&wire.Event{Event: &wire.Event_Splits{Splits: splits}})
	return nil
}

func (w *worker) deploy(ctx context.Context, d *wire.Deploy) error {
	defer w.beginRestoring()()
	attempt, err := w.open(ctx, d)
	if err != nil {
		return err
	}
	backend, err := w.openBackend(d, attempt.RestoredBytes())
	if err != nil {
		return err
	}
	deployed, err := attempt.Deploy(d.Splits, backend, w.standby.Load())
	if err != nil {
		return err
	}
	w.deployed.Store(attempt)
	w.Report(&wire.Event{Event: &wire.Event_Deployed{Deployed: deployed}})
	return nil
}
