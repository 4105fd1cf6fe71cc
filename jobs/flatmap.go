package jobs

import (
	"context"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// Map turns each record into another.
func Map[In, Out any](in Stream[In], convert func(context.Context, In) (Out, error)) Stream[Out] {
	return FlatMap(in, func(e *Emitter[Out], record In) error {
		converted, err := convert(e.Context(), record)
		if err == nil {
			e.emit(converted)
		}
		return err
	}).Name("map")
}

// Filter passes on the records that keep accepts.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	return forwarding(in, "filter", func(e *Emitter[T], record T) error {
		if keep(record) {
			e.emit(record)
		}
		return nil
	})
}

// FlatMap turns each record into any number of others.
func FlatMap[In, Out any](in Stream[In], expand func(*Emitter[Out], In) error) Stream[Out] {
	return FlatMapWith(in, FlatMapper[In, Out]{FlatMap: expand}.Open)
}

// FlatMapper is one subtask of a flat map. All but FlatMap may be nil.
type FlatMapper[In, Out any] struct {
	FlatMap func(*Emitter[Out], In) error
	// Start is called before the first record of each attempt, with state restored.
	Start func(*Emitter[Out]) error
	// End is called when all of the job's input has ended, or the job is drained.
	End func(*Emitter[Out]) error
	// Close is called when the attempt ends.
	Close func() error
}

// Open returns m itself, for functions that all subtasks can share.
func (m FlatMapper[In, Out]) Open(context.Context, Task) (FlatMapper[In, Out], error) { return m, nil }

// FlatMapWith is FlatMap for code that holds a resource, such as a connection.
// Each subtask calls open when an attempt starts.
func FlatMapWith[In, Out any](in Stream[In], open func(context.Context, Task) (FlatMapper[In, Out], error)) Stream[Out] {
	out, _ := flatMap(in, operator.Identity{Name: "flat-map"}, open)
	return out
}

// StatefulFlatMap is FlatMapWith for code that keeps lists in each subtask. They are saved under uid.
func StatefulFlatMap[In, Out any](in Stream[In], uid string, open func(context.Context, Task) (FlatMapper[In, Out], error), states ...OperatorState) Stream[Out] {
	out, spec := flatMap(in, operator.Identity{UID: uid, Name: uid}, open)
	o := out.origin("")
	o.node.Stateful = true
	for _, state := range states {
		spec.States = append(spec.States, o.declare(state.ofSubtask(), nil))
	}
	return out
}

// forwarding adds a flat map that never touches a record after emitting it, so that the record needs no copy.
func forwarding[In, Out any](in Stream[In], name string, move func(*Emitter[Out], In) error) Stream[Out] {
	out, spec := flatMap(in, operator.Identity{Name: name}, FlatMapper[In, Out]{FlatMap: move}.Open)
	spec.Moves = true
	return out
}

func flatMap[In, Out any](in Stream[In], id operator.Identity, open func(context.Context, Task) (FlatMapper[In, Out], error)) (Stream[Out], *operator.FlatMap[*Emitter[Out], In, Out]) {
	spec := &operator.FlatMap[*Emitter[Out], In, Out]{
		Output: codecFor[Out](in.job, id, "records"),
		Open: func(l *operator.Local, emit func(Out)) (operator.Funcs[*Emitter[Out], In], error) {
			m, err := open(l.Env().Context, taskOf(l.Env(), id.UID))
			funcs := operator.Funcs[*Emitter[Out], In]{Context: &Emitter[Out]{emit, l}, Process: m.FlatMap, Start: m.Start, End: m.End, Close: m.Close}
			return funcs, checkOpened(err, m.FlatMap != nil, "FlatMap")
		},
	}
	return outputOf[Out](in.job.add(&graph.Node{Identity: id, Inputs: in.unkeyedEdges(), Spec: spec})), spec
}
