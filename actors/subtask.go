package actors

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// linger is the longest that a record waits in a batch that is not full.
const linger = 4 * time.Millisecond

// A subtask's other mailbox messages.
type (
	trigger  barrier.Barrier
	release  uint64
	commit   uint64
	lingered struct{}
	closing  struct{ idle *sync.WaitGroup }
)

// subtask is the actor that drives one chain of operators.
type subtask struct {
	attempt *Attempt
	vertex  *graph.Vertex
	index   int // in its vertex
	number  int // in the job
	pid     *actor.PID
	chain   *operator.Chain

	inputs  []inChannel
	gate    *barrier.Gate[operator.Batch]
	outputs []*outChannel
	backlog int // deliveries that wait for credit; the subtask takes no input meanwhile

	feeder   *feeder // of a source
	fed      []fed
	pausedAt uint64 // the stop whose outcome a source waits for

	draining    barrier.Barrier // aligned, and waiting for the end-of-input hooks
	lingering   bool
	writing     uint64 // the checkpoint whose snapshot stopWriting abandons
	stopWriting context.CancelFunc
}

func (s *subtask) tell(message any) { s.attempt.system.Root.Send(s.pid, message) }

// Receive implements actor.Actor. It lets no panic out, since protoactor would
// restart the actor and skip the message.
func (s *subtask) Receive(c actor.Context) {
	if m, ok := c.Message().(closing); ok {
		m.idle.Done()
	} else if s.attempt.ctx.Err() == nil {
		s.attempt.fail(operator.Guard(func() error {
			if err := s.handle(c); err != nil {
				return err
			}
			return s.work()
		}))
	}
}

func (s *subtask) handle(c actor.Context) error {
	switch m := c.Message().(type) {
	case *delivery:
		return s.accept(m)
	case *credit:
		s.outputs[m.channel].credits++
		s.pump(s.outputs[m.channel])
	case fed:
		s.fed = append(s.fed, m)
	case lingered:
		s.lingering = false
		return s.chain.Flush()
	case trigger:
		// It overtakes the batches that wait here, which no position covers yet.
		if m.Kind != barrier.Continue {
			s.pausedAt = m.ID
		}
		return s.snapshot(barrier.Barrier(m))
	case release:
		s.release(uint64(m))
	case commit:
		if err := s.chain.Commit(uint64(m)); err != nil {
			return err
		}
		s.attempt.report(&wire.Event{Event: &wire.Event_Committed{Committed: &wire.Committed{Checkpoint: uint64(m), Subtask: uint32(s.number)}}})
	}
	return nil
}

func (s *subtask) release(checkpoint uint64) {
	s.gate.Abort(checkpoint)
	if s.pausedAt <= checkpoint {
		s.pausedAt = 0
	}
	if s.writing == checkpoint {
		s.stopWriting()
	}
}

// work takes input until there is none, or the output is backed up.
func (s *subtask) work() error {
	for more := true; more && s.backlog == 0 && s.attempt.ctx.Err() == nil; {
		var err error
		switch {
		case s.feeder != nil:
			more, err = s.takeFed()
		case s.draining.ID != 0:
			err = s.finish()
		default:
			more, err = s.takeInput()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *subtask) takeFed() (bool, error) {
	if len(s.fed) == 0 || s.pausedAt != 0 {
		return false, nil
	}
	f := s.fed[0]
	s.fed[0], s.fed = fed{}, s.fed[1:]
	if f.err != nil {
		return false, f.err
	}
	if f.batch == nil {
		s.attempt.exhausted()
		return false, nil
	}
	s.feeder.credits <- struct{}{}
	return true, s.process(f.batch)
}

func (s *subtask) takeInput() (bool, error) {
	in, ok := s.gate.Next()
	switch {
	case !ok:
		return false, nil
	case in.Barrier.Kind == barrier.Drain:
		s.draining = in.Barrier
		return true, nil
	case in.Barrier.ID != 0:
		return true, s.snapshot(in.Barrier)
	}
	err := s.process(in.Item)
	s.inputs[in.Channel].sender.tell(s.inputs[in.Channel].credit)
	return true, err
}

func (s *subtask) process(b operator.Batch) error {
	if !s.lingering {
		s.lingering = true
		time.AfterFunc(linger, func() { s.tell(lingered{}) })
	}
	return s.chain.Process(b)
}

func (s *subtask) finish() error {
	if done, err := s.chain.Finish(); err != nil || !done {
		return err
	}
	b := s.draining
	s.draining = barrier.Barrier{}
	return s.snapshot(b)
}

// snapshot freezes the chain's state, passes the barrier on, and leaves the rest to the background.
func (s *subtask) snapshot(b barrier.Barrier) error {
	frozen, err := s.chain.Snapshot(b.ID)
	if err != nil {
		return err
	}
	for _, out := range s.outputs {
		s.send(out, &delivery{barrier: b})
	}
	ctx, cancel := context.WithCancel(s.attempt.ctx)
	s.writing, s.stopWriting = b.ID, cancel
	s.attempt.background.Go(func() {
		defer cancel()
		s.acknowledge(ctx, b.ID, frozen)
	})
	return nil
}
