package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/keygroups"
)

// Stream is records of type T: an output of one operator, or the union of
// several. Any number of operators may consume it, and each gets records of its own.
// The zero Stream serves only to begin a Union.
type Stream[T any] struct {
	job     *Job
	outputs []streamOutput
	spread  bool
}

// streamOutput is one output of one operator.
type streamOutput struct {
	node *graph.Node
	side operator.Side
}

func outputOf[T any](o Operator) Stream[T] {
	return Stream[T]{job: o.job, outputs: []streamOutput{{node: o.node}}}
}

// origin returns the operator whose main output the stream is, or refuses the job.
func (s Stream[T]) origin(call string) Operator {
	if taps := s.inputs(); len(taps) != 1 || taps[0].side != (operator.Side{}) {
		s.job.declaring().Refuse(errors.New(call + " needs the stream that an operator returns, not a union or a side output"))
	}
	return Operator{s.job, s.outputs[0].node}
}

// inputs returns what the stream is made of, or refuses the job.
func (s Stream[T]) inputs() []streamOutput {
	if len(s.outputs) == 0 {
		s.job.declaring().Refuse(fmt.Errorf("a stream of %s is used, but no operator feeds it; assign it what From or an operator returns", reflect.TypeFor[T]()))
	}
	return s.outputs
}

func (s Stream[T]) codec() *codec.Codec[T] {
	return codecFor[T](s.job, s.inputs()[0].node.Identity, "records")
}

func (s Stream[T]) edges(route func() operator.Route) (edges []*graph.Edge) {
	for _, t := range s.inputs() {
		edges = append(edges, &graph.Edge{From: t.node, Side: t.side, Route: route(), Unfused: s.spread})
	}
	return edges
}

func (s Stream[T]) unkeyedEdges() []*graph.Edge {
	return s.edges(func() operator.Route { return &operator.Unkeyed[T]{Records: s.codec(), Spread: s.spread} })
}

// Name sets the display name of the stream's operator. It never affects a restore.
func (s Stream[T]) Name(name string) Stream[T] {
	s.origin("Name").Name(name)
	return s
}

// Parallelism sets the number of subtasks of the stream's operator. Without it,
// an operator with one input and no key takes that input's, and any other the
// job's. Records that go to more subtasks without a key lose their order.
func (s Stream[T]) Parallelism(subtasks int) Stream[T] {
	s.origin("Parallelism").Parallelism(subtasks)
	return s
}

// Union returns the records of this stream and the others, interleaved. A stream
// that is named twice gives each of its records twice.
func (s Stream[T]) Union(others ...Stream[T]) Stream[T] {
	for _, other := range others {
		s.job = cmp.Or(s.job, other.job)
		s.outputs = slices.Concat(s.outputs, other.outputs)
		s.spread = s.spread || other.spread
	}
	return s
}

// Rebalance spreads the records evenly over the subtasks of the next operator,
// which then takes the job's parallelism. They lose their order.
func (s Stream[T]) Rebalance() Stream[T] {
	s.spread = true
	return s
}

// Operator is an operator that emits no stream.
type Operator struct {
	job  *Job
	node *graph.Node
}

func (j *Job) add(n *graph.Node) Operator { return Operator{j, j.declaring().Add(n)} }

// Name sets the operator's display name. It never affects a restore.
func (o Operator) Name(name string) Operator {
	o.node.Name = name
	return o
}

// Parallelism sets the number of the operator's subtasks.
func (o Operator) Parallelism(subtasks int) Operator {
	if subtasks < 1 || subtasks > keygroups.MaxCount {
		o.job.declaring().Refuse(fmt.Errorf("%s: parallelism %d is not between 1 and %d", o.node.Identity, subtasks, keygroups.MaxCount))
	}
	o.node.Parallelism = subtasks
	return o
}
