package jobs

import (
	"context"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// KeyedStream is a stream whose records each have a key of type K.
type KeyedStream[K, T any] struct {
	in    Stream[T]
	keyOf func(T) K
}

// KeyBy gives each record a key. All the records of one key go to the same
// subtask, and those of one split arrive there in order.
//
// A key is a boolean, an integer, a string, a []byte or a time.Time, or an array
// or struct of these, of up to 60,000 bytes.
func KeyBy[K, T any](in Stream[T], key func(T) K) KeyedStream[K, T] {
	return KeyedStream[K, T]{in, key}
}

// Context is the current key, its state, and a way to emit records. It is valid
// only during the call that it is passed to.
type Context[K, Out any] struct {
	Emitter[Out]
	scope *operator.Scope[K]
}

// Key returns the current key.
func (c *Context[K, Out]) Key() K { return c.scope.Key() }

func (c *Context[K, Out]) keyed() *operator.Scope[K] { return c.scope }

// Process calls process for each record, with the state of the record's key.
// It may use the states that are listed, which are saved under uid.
func Process[K, In, Out any](in KeyedStream[K, In], uid string, process func(*Context[K, Out], In) error, states ...State[K]) Stream[Out] {
	return ProcessWith(in, uid, func(context.Context, Task) (Processor[K, In, Out], error) {
		return Processor[K, In, Out]{Process: process}, nil
	}, states...)
}

// Processor is one subtask of a keyed operator.
type Processor[K, In, Out any] struct {
	Process func(*Context[K, Out], In) error
	// End, if set, is called once for each key that has state, when all of the
	// job's input has ended. Stopping a job does not call it.
	End func(*Context[K, Out]) error
	// Close, if set, is called when the attempt ends.
	Close func() error
}

// ProcessWith is Process for code that holds a resource or acts at the end of
// input. Each subtask calls open when an attempt starts.
func ProcessWith[K, In, Out any](in KeyedStream[K, In], uid string, open func(context.Context, Task) (Processor[K, In, Out], error), states ...State[K]) Stream[Out] {
	j, id := in.in.from.job, operator.Identity{UID: uid, Name: uid}
	key, err := codec.KeyFor[K]()
	if err != nil {
		j.declaring().Refuse(fmt.Errorf("key of %s: %w", id, err))
	}
	spec := &operator.Keyed[*Context[K, Out], K, In, Out]{
		Key: key, Output: codecFor[Out](j, id, "records"),
		Open: func(env *operator.Env, scope *operator.Scope[K], emit func(Out)) (operator.Funcs[*Context[K, Out], In], error) {
			p, err := open(env.Context, taskOf(env, uid))
			c := &Context[K, Out]{Emitter[Out]{emit, env.Context}, scope}
			return operator.Funcs[*Context[K, Out], In]{Context: c, Process: p.Process, End: p.End, Close: p.Close}, err
		},
	}
	node := &graph.Node{
		Identity: id, Role: graph.Keyed, Spec: spec,
		Input: in.in.from.node, Route: &operator.ByKey[K, In]{Key: key, KeyOf: in.keyOf},
	}
	for _, state := range states {
		declared, err := state.declare(nil)
		if err != nil {
			j.declaring().Refuse(fmt.Errorf("state %q of %s: %w", declared.Name, id, err))
		}
		spec.States = append(spec.States, declared)
		node.States = append(node.States, graph.State{Name: declared.Name, Kind: graph.Value, Key: key.Schema(), Value: declared.Value})
	}
	return Stream[Out]{j.add(node)}
}
