package fork

import (
	"cmp"
	"slices"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// asyncBacklog is how many records may wait for an asynchronous map, so that its calls overlap.
const asyncBacklog = 1024

// flow runs a job's chains on one goroutine, with one subtask for each vertex. A record that a chain sends is processed
// by its receiver before the sender goes on, as if all the operators were fused. So the order of records does not depend
// on where the graph is cut, and no channel holds any. The exceptions are asynchronous maps, and what timers emit.
type flow struct {
	subtasks []*subtask // each after those that feed it
	err      error      // the first failure, after which nothing runs
}

type subtask struct {
	flow   *flow
	vertex *graph.Vertex
	chain  *operator.Chain
	// receivers has one for each of the vertex's outputs.
	receivers []*subtask
	inbox     []operator.Delivery
	woken     chan struct{}
	fired     timerOutput
}

func (f *flow) build(layout *graph.Layout, env operator.Env, scratch string) {
	env.BatchLimit = func(int, int) int { return 1 }
	env.Backlogged = func() bool { return false }
	for _, v := range layout.Vertices {
		s := &subtask{flow: f, vertex: v, receivers: make([]*subtask, len(v.Outputs)), woken: make(chan struct{}, 1)}
		s.fired = timerOutput{outputs: v.Outputs, scratch: scratch}
		for _, link := range v.Inputs {
			sender := f.subtasks[slices.Index(layout.Vertices, link.Sender)]
			sender.receivers[slices.Index(link.Sender.Outputs, link)] = s
		}
		env.Wake = func() { signal(s.woken) }
		s.chain = v.Chain(env, s.send, func(*graph.Vertex, int) (now, forGood bool) { return false, false })
		f.subtasks = append(f.subtasks, s)
	}
}

// signal never waits. The channel must have room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (f *flow) fail(err error) { f.err = cmp.Or(f.err, err) }

func (f *flow) open(from operator.Saved) error {
	for _, s := range f.subtasks {
		if err := operator.Guard(func() error { return s.chain.Restore(from) }); err != nil {
			return err
		}
	}
	for _, s := range f.subtasks {
		if err := s.chain.Open(); err != nil {
			return err
		}
	}
	f.settle()
	return f.err
}

// settle does all that is left to do at the present time.
func (f *flow) settle() {
	for _, s := range f.subtasks {
		s.run()
	}
}

// drain ends the input.
func (f *flow) drain() {
	for _, s := range f.subtasks {
		s.run()
		s.chain.ExpectBarrier(true)
		s.run()
	}
}

// close ignores what the operators say of it, since their results are known by now.
func (f *flow) close() {
	for _, s := range f.subtasks {
		_ = s.chain.Close()
		s.fired.discard()
	}
	f.subtasks = nil
}

func (s *subtask) receive(channel int, b operator.Batch) {
	s.inbox = append(s.inbox, operator.Delivery{Channel: channel, Batch: b})
	if s.vertex.Head.Role != graph.Async || len(s.inbox) >= asyncBacklog {
		s.run()
	}
}

func (s *subtask) run() {
	if s.flow.err == nil {
		s.flow.fail(s.chain.RunUntilIdle(s.inbox, s.woken))
		s.releaseFired()
	}
	clear(s.inbox)
	s.inbox = s.inbox[:0]
}

func (s *subtask) send(output, _ int, b operator.Batch) {
	key, firing := s.chain.AppendTimerKey(nil)
	if firing && !operator.HasProgress(b) {
		s.flow.fail(s.fired.hold(key, output, b))
		return
	}
	s.releaseFired()
	s.deliver(output, b)
}

func (s *subtask) releaseFired() { s.flow.fail(s.fired.release(s.chain.Context, s.deliver)) }

func (s *subtask) deliver(output int, b operator.Batch) {
	s.receivers[output].receive(s.vertex.Outputs[output].Channel(0), b)
}
