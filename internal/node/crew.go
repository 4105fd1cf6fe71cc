package node

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-io/weir/internal/wire"
)

// crew is the workers of one attempt. The first also takes the steps that are for the job as a whole.
type crew []*process

func (c crew) send(command *wire.Command) {
	for _, w := range c {
		w.send(command)
	}
}

// ask sends all the workers one command, and returns their answers.
func (c crew) ask(ctx context.Context, command *wire.Command) ([]*wire.Event, error) {
	return c.askEach(ctx, func(int) *wire.Command { return command })
}

func (c crew) askEach(ctx context.Context, command func(worker int) *wire.Command) ([]*wire.Event, error) {
	answers := make([]*wire.Event, len(c))
	all, ctx := errgroup.WithContext(ctx)
	for i, w := range c {
		all.Go(func() (err error) {
			answers[i], err = w.ask(ctx, command(i))
			return err
		})
	}
	return answers, all.Wait()
}

// listen passes on the workers' events until one fails, or interrupt is closed.
func (c crew) listen(ctx context.Context, interrupt <-chan struct{}, hear func(*wire.Event)) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, w := range c {
		all.Go(func() error {
			for {
				event, err := w.next(ctx, interrupt)
				if event == nil || err != nil {
					return err
				}
				hear(event)
			}
		})
	}
	return all.Wait()
}

// leaving returns a channel that yields once the node of any worker asks to be rid of it, before over is closed.
func (c crew) leaving(over <-chan struct{}) <-chan struct{} {
	asked := make(chan struct{}, len(c))
	for _, w := range c {
		go func() {
			select {
			case <-w.leaving:
				asked <- struct{}{}
			case <-over:
			}
		}()
	}
	return asked
}

func (c crew) stop(grace time.Duration) {
	var all sync.WaitGroup
	for _, w := range c {
		all.Go(func() { w.stop(grace) })
	}
	all.Wait()
}

func (c crew) show(s *Status) {
	s.PIDs, s.Nodes = []int{}, []string{}
	for _, w := range c {
		if s.PIDs = append(s.PIDs, w.pid); w.node.API != "" {
			s.Nodes = append(s.Nodes, w.node.API)
		}
	}
}
