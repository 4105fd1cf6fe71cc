package jobs

import (
	"context"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// Emitter is how a function emits records. It is valid only during the call that it is passed to.
type Emitter[T any] struct {
	emit func(T)
	ctx  context.Context
}

// Emit sends a record on. Its maps, slices and pointers are copied, so they may
// be reused, or be part of a state.
func (e *Emitter[T]) Emit(record T) { e.emit(record) }

// Context returns a context that ends with the job's current attempt.
func (e *Emitter[T]) Context() context.Context { return e.ctx }

// Map turns each record into another.
func Map[In, Out any](in Stream[In], convert func(context.Context, In) (Out, error)) Stream[Out] {
	return FlatMap(in, func(e *Emitter[Out], record In) error {
		converted, err := convert(e.ctx, record)
		if err == nil {
			e.emit(converted)
		}
		return err
	}).Name("map")
}

// Filter passes on the records that keep accepts.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	return stateless(in, "filter", true, func(context.Context, Task) (FlatMapper[T, T], error) {
		return FlatMapper[T, T]{FlatMap: func(e *Emitter[T], record T) error {
			if keep(record) {
				e.emit(record)
			}
			return nil
		}}, nil
	})
}

// FlatMap turns each record into any number of others.
func FlatMap[In, Out any](in Stream[In], expand func(*Emitter[Out], In) error) Stream[Out] {
	return FlatMapWith(in, func(context.Context, Task) (FlatMapper[In, Out], error) {
		return FlatMapper[In, Out]{FlatMap: expand}, nil
	})
}

// FlatMapper is one subtask of a flat map.
type FlatMapper[In, Out any] struct {
	FlatMap func(*Emitter[Out], In) error
	// Close, if set, is called when the attempt ends.
	Close func() error
}

// FlatMapWith is FlatMap for code that holds a resource, such as a connection.
// Each subtask calls open when an attempt starts.
func FlatMapWith[In, Out any](in Stream[In], open func(context.Context, Task) (FlatMapper[In, Out], error)) Stream[Out] {
	return stateless(in, "flat-map", false, open)
}

func stateless[In, Out any](in Stream[In], name string, moves bool, open func(context.Context, Task) (FlatMapper[In, Out], error)) Stream[Out] {
	j, id := in.from.job, operator.Identity{Name: name}
	return Stream[Out]{j.add(&graph.Node{
		Identity: id, Input: in.from.node, Route: operator.RoundRobin[In]{},
		Spec: &operator.Stateless[*Emitter[Out], In, Out]{
			Output: codecFor[Out](j, id, "records"), Moves: moves,
			Open: func(env *operator.Env, emit func(Out)) (operator.Funcs[*Emitter[Out], In], error) {
				m, err := open(env.Context, taskOf(env, ""))
				return operator.Funcs[*Emitter[Out], In]{Context: &Emitter[Out]{emit, env.Context}, Process: m.FlatMap, Close: m.Close}, err
			},
		},
	})}
}
