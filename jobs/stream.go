package jobs

import (
	"fmt"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/keygroups"
)

// Stream is the records of type T that an operator emits. Any number of
// operators may consume it, and each gets records of its own.
type Stream[T any] struct {
	from Operator
}

// Name sets the display name of the stream's operator. It never affects a restore.
func (s Stream[T]) Name(name string) Stream[T] {
	s.from.Name(name)
	return s
}

// Parallelism sets the number of subtasks of the stream's operator. Without it,
// sources and keyed operators take the job's, and others that of their input.
// Records that cross to a different parallelism without a key lose their order.
func (s Stream[T]) Parallelism(subtasks int) Stream[T] {
	s.from.Parallelism(subtasks)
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
