package graph

import (
	"maps"
	"slices"

	"github.com/weir-io/weir/internal/operator"
)

// Vertex is operators that are fused: each of its subtasks runs one chain of them.
type Vertex struct {
	Head        *Node
	Parallelism int
	// Inputs is empty if the head is a source.
	Inputs, Outputs []*Link

	// WatermarkNeeded says that an operator in the vertex, or after it, waits for its watermark.
	WatermarkNeeded bool

	fused map[*Node][]*Node // each operator's consumers in this vertex
	// outlasted says that some keyed operator after it takes event time from more sources.
	outlasted bool
	// meets has, for a source, those that it meets at an operator in event time, itself included.
	meets map[*Vertex]bool
}

// Link is an edge between two vertices. Every subtask of the one has a channel to every subtask of the other.
type Link struct {
	*Edge
	Sender, Receiver *Vertex
}

// Layout is a graph cut into vertices, each after its inputs.
type Layout struct {
	Vertices []*Vertex
	of       map[*Node]*Vertex
}

// Layout cuts the graph for a job's parallelism. Sources, keyed operators and
// those with several inputs take that unless they have their own. Any other
// operator takes its input's, and is fused with it if it can be.
func (g *Graph) Layout(parallelism int) *Layout {
	l := &Layout{of: map[*Node]*Vertex{}}
	for _, n := range g.Nodes {
		v := &Vertex{Head: n, Parallelism: n.Parallelism, fused: map[*Node][]*Node{}}
		if len(n.Inputs) == 1 && n.Role != Keyed && !n.Inputs[0].Unfused {
			from := n.Inputs[0].From
			if v.Parallelism == 0 {
				v.Parallelism = l.of[from].Parallelism
			}
			if input := l.of[from]; n.Role != Async && v.Parallelism == input.Parallelism {
				l.of[n], input.fused[from] = input, append(input.fused[from], n)
				continue
			}
		}
		if v.Parallelism == 0 {
			v.Parallelism = parallelism
		}
		for _, e := range n.Inputs {
			link := &Link{Edge: e, Sender: l.of[e.From], Receiver: v}
			v.Inputs = append(v.Inputs, link)
			link.Sender.Outputs = append(link.Sender.Outputs, link)
		}
		l.of[n] = v
		l.Vertices = append(l.Vertices, v)
	}
	sources := l.timedSources()
	l.findOutlasted(sources)
	l.findMeetings(sources)
	l.findAwaited()
	return l
}

func (l *Layout) findAwaited() {
	for _, v := range slices.Backward(l.Vertices) {
		v.WatermarkNeeded = v.Head.NeedsWatermarks || v.Head.NeedsTimes ||
			slices.ContainsFunc(v.Outputs, func(out *Link) bool { return out.Timed() && out.Receiver.WatermarkNeeded })
	}
}

// timedSources returns the sources whose event time reaches each vertex.
func (l *Layout) timedSources() map[*Vertex]map[*Vertex]bool {
	sources := map[*Vertex]map[*Vertex]bool{}
	for _, v := range l.Vertices {
		sources[v] = map[*Vertex]bool{}
		if len(v.Inputs) == 0 {
			sources[v][v] = true
		}
		for _, in := range v.Inputs {
			if in.Timed() {
				maps.Copy(sources[v], sources[in.Sender])
			}
		}
	}
	return sources
}

func (l *Layout) findOutlasted(sources map[*Vertex]map[*Vertex]bool) {
	most := map[*Vertex]int{} // sources of a keyed operator at the vertex or after it
	for _, v := range slices.Backward(l.Vertices) {
		if v.Head.Role == Keyed {
			most[v] = len(sources[v])
		}
		for _, out := range v.Outputs {
			if out.Timed() {
				most[v] = max(most[v], most[out.Receiver])
			}
		}
		v.outlasted = most[v] > len(sources[v])
	}
}

// Parallelism returns the number of an operator's subtasks.
func (l *Layout) Parallelism(n *Node) int { return l.of[n].Parallelism }

// Channel returns the number that a receiver gives to its channel from one sender of the link.
func (k *Link) Channel(sender int) int {
	for _, before := range k.Receiver.Inputs {
		if before == k {
			break
		}
		sender += before.Sender.Parallelism
	}
	return sender
}

// Chain builds the operators of one subtask. Send takes a batch for a receiver of
// one of v.Outputs. Splitless tells whether a subtask of a source starts with no split, and whether it will never get one.
func (v *Vertex) Chain(env operator.Env, send func(output, receiver int, b operator.Batch), splitless func(source *Vertex, subtask int) (now, forGood bool)) *operator.Chain {
	var inlets []operator.Inlet
	for _, in := range v.Inputs {
		for sender := range in.Sender.Parallelism {
			inlet := operator.Inlet{Timed: in.Timed(), Broadcast: in.Broadcast}
			if in.Sender.Head.Role == Source {
				inlet.Idle, inlet.Ended = splitless(in.Sender, sender)
			}
			inlets = append(inlets, inlet)
		}
	}
	c := operator.NewChain(env, inlets)
	var build func(n *Node) operator.Port
	build = func(n *Node) operator.Port {
		consumers := operator.Consumers{}
		for _, next := range v.fused[n] {
			side := next.Inputs[0].Side
			consumers[side] = append(consumers[side], build(next))
		}
		for i, out := range v.Outputs {
			if out.From == n {
				consumers[out.Side] = append(consumers[out.Side], out.Route.Sender(c, out.Receiver.Head.Identity, operator.Outlet{
					Number: i, Receivers: out.Receiver.Parallelism, Timed: out.Timed(),
					Send: func(receiver int, b operator.Batch) { send(i, receiver, b) },
				}))
			}
		}
		return n.Spec.Build(c, n.Identity, consumers)
	}
	port := build(v.Head)
	if len(v.Inputs) > 0 {
		v.Inputs[0].Route.Receiver(c, port)
	}
	if v.outlasted {
		c.Outlast()
	}
	return c
}
