package worker

import (
	"context"
	"errors"

	"github.com/weir-io/weir/internal/compare/fork"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// compare carries out a command for a side of a comparison.
func (w *worker) compare(ctx context.Context, command *wire.Command) (err error) {
	var answer *wire.Compared
	switch deploy := command.GetDeploy(); {
	case deploy != nil:
		answer, err = w.openFork(ctx, deploy)
	case w.fork == nil:
		err = errors.New("a worker that has forked nothing was asked to compare")
	default:
		answer, err = w.fork.Handle(command.GetCompare())
	}
	if err == nil {
		w.Report(&wire.Event{Event: &wire.Event_Compared{Compared: answer}})
	}
	return err
}

func (w *worker) openFork(ctx context.Context, deploy *wire.Deploy) (*wire.Compared, error) {
	request := BackendRequest{Deploy: deploy, Parallelism: 1}
	if kept := deploy.Fork.Kept; kept != nil {
		request.RestoredBytes = int64((&savepoint.Snapshot{Metadata: kept}).RunBytes())
	}
	backend, err := w.OpenBackend(request)
	if err != nil {
		return nil, err
	}
	if w.fork, err = fork.Open(ctx, w.graph, deploy, backend, w.Resolver); err != nil {
		return nil, err
	}
	return w.fork.Input()
}
