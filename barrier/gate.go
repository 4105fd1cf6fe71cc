package barrier

import "slices"

// Input is what a Gate lets through: an item, or a barrier that every channel has delivered.
type Input[T any] struct {
	Channel int
	Item    T
	// Barrier is zero for an item.
	Barrier Barrier
}

// Gate merges a subtask's input channels. Once a channel has delivered a
// barrier, its later items wait until all the others have delivered it too.
// Items of one channel keep their order, and none is ever dropped.
type Gate[T any] struct {
	queue    []Input[T] // in order of arrival
	held     []Input[T] // taken from queue while their channel was blocked
	blocked  []bool
	arrived  int
	finished uint64 // checkpoints up to this one are aligned or given up
}

// NewGate returns a gate over channels 0 to channels-1.
func NewGate[T any](channels int) *Gate[T] {
	return &Gate[T]{blocked: make([]bool, channels)}
}

// Push queues an item.
func (g *Gate[T]) Push(channel int, item T) {
	g.queue = append(g.queue, Input[T]{Channel: channel, Item: item})
}

// PushBarrier queues a barrier. Its existence proves that earlier checkpoints are over.
func (g *Gate[T]) PushBarrier(channel int, b Barrier) {
	g.Abort(b.ID - 1)
	g.queue = append(g.queue, Input[T]{Channel: channel, Barrier: b})
}

// Abort gives up the checkpoints up to id, and releases what waited for them.
func (g *Gate[T]) Abort(id uint64) {
	if id <= g.finished {
		return
	}
	g.finished = id
	g.queue = slices.Concat(g.held, g.queue)
	g.held = nil
	clear(g.blocked)
	g.arrived = 0
}

// Next returns the next input that the subtask may handle, if there is one.
func (g *Gate[T]) Next() (Input[T], bool) {
	for len(g.queue) > 0 {
		in := g.queue[0]
		g.queue[0] = Input[T]{}
		g.queue = g.queue[1:]
		switch {
		case g.blocked[in.Channel]:
			g.held = append(g.held, in)
		case in.Barrier.ID == 0:
			return in, true
		case in.Barrier.ID > g.finished:
			g.blocked[in.Channel] = true
			g.arrived++
			if g.arrived == len(g.blocked) {
				g.Abort(in.Barrier.ID) // alignment is over, so the held input may go on
				return in, true
			}
		}
	}
	return Input[T]{}, false
}
