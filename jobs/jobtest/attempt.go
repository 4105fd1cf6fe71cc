package jobtest

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/keygroups"
)

const batchBytes = 4 << 10

// attempt is one run of a job, from a start or a restore to the next. Its channels are unbounded and lead only to later
// subtasks, so one pass over the subtasks in order leaves nothing in flight.
type attempt struct {
	job      *Job
	graph    *graph.Graph
	number   uint64
	subtasks []*subtask // each after those that feed it
	byHead   map[*graph.Node][]*subtask
	cancel   context.CancelFunc

	checkpoint uint64
	drained    bool
	err        error
}

type subtask struct {
	head  *graph.Node
	chain *operator.Chain
	inbox []operator.Delivery
	woken chan struct{}
}

func newAttempt(j *Job, g *graph.Graph) *attempt {
	a := &attempt{job: j, graph: g, number: 1, byHead: map[*graph.Node][]*subtask{}}
	if j.attempt != nil {
		a.number = j.attempt.number + 1
	}
	for _, n := range g.Nodes {
		if sink, ok := n.Spec.(operator.Diverter); ok {
			n.Spec = sink.Divert(func(record any) { j.written[n.UID] = append(j.written[n.UID], record) })
		}
	}
	return a
}

func (a *attempt) open(layout *graph.Layout, from operator.Saved) error {
	var ctx context.Context
	ctx, a.cancel = context.WithCancel(context.Background())
	for _, v := range layout.Vertices {
		for index := range v.Parallelism {
			s := a.build(ctx, v, index)
			a.subtasks = append(a.subtasks, s)
			a.byHead[v.Head] = append(a.byHead[v.Head], s)
		}
		if v.Head.Role == graph.Source {
			a.resume(v.Head, from)
		}
	}
	a.each(func(s *subtask) error { return s.chain.Restore(from) })
	a.each(func(s *subtask) error { return s.chain.Open() })
	return a.runUntilIdle()
}

func (a *attempt) build(ctx context.Context, v *graph.Vertex, index int) *subtask {
	j := a.job
	s := &subtask{head: v.Head, woken: make(chan struct{}, 1)}
	env := operator.Env{
		Context: ctx, JobID: strings.Repeat("0", 32), Attempt: a.number, Subtask: index, Parallelism: v.Parallelism,
		Groups: keygroups.NewSpace(keygroups.DefaultCount), NewBacking: j.settings.newBacking, Budget: j.settings.budget,
		BatchBytes: batchBytes, ReadBytes: batchBytes, Now: func() int64 { return j.now }, Backlogged: func() bool { return false }, Wake: s.wake,
	}
	send := func(output, receiver int, b operator.Batch) {
		link := v.Outputs[output]
		to := a.byHead[link.Receiver.Head][receiver]
		to.inbox = append(to.inbox, operator.Delivery{Channel: link.Channel(index), Batch: b})
	}
	s.chain = v.Chain(env, send, func(source *graph.Vertex, subtask int) (now, forGood bool) {
		return subtask >= len(j.splits[source.Head.UID]), false
	})
	return s
}

// each takes a step in every subtask, until the job fails.
func (a *attempt) each(step func(*subtask) error) {
	for _, s := range a.subtasks {
		if a.err == nil {
			a.err = step(s)
		}
	}
}

// runUntilIdle runs every subtask until it has nothing left to do.
func (a *attempt) runUntilIdle() error {
	a.each((*subtask).run)
	return a.err
}

// runAllButAsync is like runUntilIdle, but lets the input of asynchronous maps accumulate, so that their calls overlap.
func (a *attempt) runAllButAsync() error {
	a.each(func(s *subtask) error {
		if len(s.inbox) == 0 || s.head.Role == graph.Async {
			return nil
		}
		return s.run()
	})
	return a.err
}

func (a *attempt) drain() error {
	a.drained = true
	a.each(func(s *subtask) error {
		if err := s.run(); err != nil {
			return err
		}
		s.chain.ExpectBarrier(true)
		return s.run()
	})
	return a.err
}

// nextTimer returns the next processing time at which something happens.
func (a *attempt) nextTimer() int64 {
	next := int64(operator.EndOfTime)
	for _, s := range a.subtasks {
		if at, ok := s.chain.NextProcessingTimer(); ok {
			next = min(next, at)
		}
	}
	a.eachSplit(func(_ *subtask, _ *split, idleAt int64) { next = min(next, idleAt) })
	return next
}

func (a *attempt) passTime() error {
	a.eachSplit(func(owner *subtask, s *split, idleAt int64) {
		if idleAt <= a.job.now && idleAt != operator.EndOfTime {
			s.markIdle(owner)
		}
	})
	return a.runUntilIdle()
}

func (a *attempt) close() error {
	if a == nil {
		return nil
	}
	a.cancel()
	var errs []error
	for _, s := range a.subtasks {
		errs = append(errs, s.chain.Close())
	}
	a.subtasks = nil
	a.err = cmp.Or(a.err, errStopped)
	return errors.Join(errs...)
}

func (s *subtask) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// run processes all of the subtask's input, waits for its asynchronous calls, and sends its output on.
func (s *subtask) run() error {
	inbox := s.inbox
	s.inbox = nil
	return s.chain.RunUntilIdle(inbox, s.woken)
}
