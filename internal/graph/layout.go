package graph

import "github.com/weir-io/weir/internal/operator"

// Vertex is operators that are fused: each of its subtasks runs one chain of them.
type Vertex struct {
	Head        *Node
	Parallelism int
	// Input is nil if the head is a source.
	Input   *Vertex
	Outputs []*Vertex

	fused map[*Node][]*Node // each operator's consumers in this vertex
}

// Layout is a graph cut into vertices, each after its input.
type Layout struct {
	Vertices []*Vertex
	of       map[*Node]*Vertex
}

// Layout cuts the graph for a job's parallelism, which sources and keyed
// operators take unless they have their own. Any other operator is fused with
// its input, unless it asks for a different parallelism.
func (g *Graph) Layout(parallelism int) *Layout {
	l := &Layout{of: map[*Node]*Vertex{}}
	for _, n := range g.Nodes {
		input := l.of[n.Input]
		if (n.Role == Stateless || n.Role == Sink) && (n.Parallelism == 0 || n.Parallelism == input.Parallelism) {
			l.of[n], input.fused[n.Input] = input, append(input.fused[n.Input], n)
			continue
		}
		v := &Vertex{Head: n, Parallelism: n.Parallelism, Input: input, fused: map[*Node][]*Node{}}
		if v.Parallelism == 0 {
			v.Parallelism = parallelism
		}
		if input != nil {
			input.Outputs = append(input.Outputs, v)
		}
		l.of[n], l.Vertices = v, append(l.Vertices, v)
	}
	return l
}

// Parallelism returns the number of an operator's subtasks.
func (l *Layout) Parallelism(n *Node) int { return l.of[n].Parallelism }

// Chain builds the operators of one subtask. There is an outlet for each of v.Outputs.
func (v *Vertex) Chain(env operator.Env, outlets []operator.Outlet) *operator.Chain {
	c := operator.NewChain(env)
	var build func(n *Node) operator.Port
	build = func(n *Node) operator.Port {
		var consumers []operator.Port
		for _, next := range v.fused[n] {
			consumers = append(consumers, build(next))
		}
		for i, next := range v.Outputs {
			if next.Head.Input == n {
				consumers = append(consumers, next.Head.Route.Sender(c, next.Head.Identity, outlets[i]))
			}
		}
		return n.Spec.Build(c, n.Identity, consumers)
	}
	if port := build(v.Head); v.Input != nil {
		v.Head.Route.Receiver(c, port)
	}
	return c
}
