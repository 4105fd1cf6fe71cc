package graph

import (
	"maps"
	"slices"

	"github.com/weir-io/weir/internal/operator"
)

// Vertex is a group of fused operators. Each of its subtasks runs them as one chain.
type Vertex struct {
	Head        *Node
	Parallelism int
	// Inputs is empty if the head is a source.
	Inputs, Outputs []*Link

	// WatermarkNeeded says that an operator in the vertex, or downstream of it, depends on its watermark.
	WatermarkNeeded bool

	fused map[*Node][]*Node // each operator's consumers in this vertex
	// mayEndEarly says that a keyed operator downstream takes event time from more sources than this vertex does. See
	// operator.Chain.AllowEarlyEnd.
	mayEndEarly bool
	// alignedWith has, for a source, the sources that reach an event-time operator together with it, itself included.
	alignedWith map[*Vertex]bool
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

// Layout cuts the graph into vertices, for the given default parallelism. Unless an operator sets its own parallelism,
// a source, a keyed operator or one with several inputs gets the default, and any other gets that of its input. An
// operator is fused with its input where that is possible.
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
				l.of[n] = input
				input.fused[from] = append(input.fused[from], n)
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
	l.findEarlyEnds(sources)
	l.findAlignmentGroups(sources)
	l.findWatermarkUsers()
	return l
}

func (l *Layout) findWatermarkUsers() {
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

func (l *Layout) findEarlyEnds(sources map[*Vertex]map[*Vertex]bool) {
	most := map[*Vertex]int{} // the most sources of any keyed operator at the vertex or downstream
	for _, v := range slices.Backward(l.Vertices) {
		if v.Head.Role == Keyed {
			most[v] = len(sources[v])
		}
		for _, out := range v.Outputs {
			if out.Timed() {
				most[v] = max(most[v], most[out.Receiver])
			}
		}
		v.mayEndEarly = most[v] > len(sources[v])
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

// Chain builds the operators of one subtask. send delivers a batch to a receiver of one of v.Outputs. hasNoSplits
// reports whether a source's subtask starts with no split, and whether it will never get one.
func (v *Vertex) Chain(env operator.Env, send func(output, receiver int, b operator.Batch), hasNoSplits func(source *Vertex, subtask int) (now, forGood bool)) *operator.Chain {
	var inlets []operator.Inlet
	for _, in := range v.Inputs {
		for sender := range in.Sender.Parallelism {
			inlet := operator.Inlet{Timed: in.Timed(), Broadcast: in.Broadcast}
			if in.Sender.Head.Role == Source {
				inlet.Idle, inlet.Ended = hasNoSplits(in.Sender, sender)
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
	if v.mayEndEarly {
		c.AllowEarlyEnd()
	}
	return c
}
