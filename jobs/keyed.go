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

func (c *Context[K, Out]) keyed() *operator.Scope[K] { return c.scope } //nolint:unused // it implements Keyed

// Keyed is a *Context with keys of type K.
type Keyed[K any] interface {
	Call
	keyed() *operator.Scope[K]
}

// Process calls process for each record, with the state of the record's key.
// It may use the states that are listed, which are saved under uid.
func Process[K, In, Out any](in KeyedStream[K, In], uid string, process func(*Context[K, Out], In) error, states ...State[K]) Stream[Out] {
	return ProcessWith(in, uid, Processor[K, In, Out]{Process: process}.Open, states...)
}

// Processor is one subtask of a keyed operator. All but Process may be nil.
type Processor[K, In, Out any] struct {
	Process func(*Context[K, Out], In) error
	// OnTimer is called for each timer that is due, with the state of its key.
	OnTimer func(*Context[K, Out], Timer) error
	// End is called once for each key that has state, after its timers, when all
	// of the job's input has ended or the job is drained. A plain stop does not call it.
	End func(*Context[K, Out]) error
	// Close is called when the attempt ends.
	Close func() error
}

// Open returns p itself, for functions that all subtasks can share.
func (p Processor[K, In, Out]) Open(context.Context, Task) (Processor[K, In, Out], error) {
	return p, nil
}

// ProcessWith is Process for code that has timers, holds a resource, or acts at
// the end of input. Each subtask calls open when an attempt starts.
func ProcessWith[K, In, Out any](in KeyedStream[K, In], uid string, open func(context.Context, Task) (Processor[K, In, Out], error), states ...State[K]) Stream[Out] {
	return keyedOperator(in, uid, states, func(c *Context[K, Out]) (Processor[K, In, Out], error) {
		return open(c.Context(), taskOf(c.local.Env(), uid))
	})
}

func keyedOperator[K, In, Out any](in KeyedStream[K, In], uid string, states []State[K], open func(*Context[K, Out]) (Processor[K, In, Out], error)) Stream[Out] {
	j := in.in.job
	id := operator.Identity{UID: uid, Name: uid}
	key, err := codec.KeyFor[K]()
	if err != nil {
		j.declaring().Refuse(fmt.Errorf("key of %s: %w", id, err))
	}
	spec := &operator.Keyed[*Context[K, Out], K, In, Out]{
		Key: key, Output: codecFor[Out](j, id, "records"), Migrations: new(operator.KeyMigrations),
		Open: func(scope *operator.Scope[K], emit func(Out)) (operator.Funcs[*Context[K, Out], In], error) {
			c := &Context[K, Out]{Emitter[Out]{emit, scope.Local}, scope}
			p, err := open(c)
			funcs := operator.Funcs[*Context[K, Out], In]{Context: c, Process: p.Process, End: p.End, Close: p.Close}
			if p.OnTimer != nil {
				funcs.Timer = func(c *Context[K, Out], name string, time int64) error { return p.OnTimer(c, Timer{name, Time(time)}) }
			}
			return funcs, checkOpened(err, p.Process != nil, "Process")
		},
	}
	route := &operator.ByKey[K, In]{Key: key, KeyOf: in.keyOf, Records: in.in.codec()}
	o := Operator{j, &graph.Node{Identity: id, Role: graph.Keyed, Stateful: true, Spec: spec, Inputs: in.in.edges(func() operator.Route { return route })}}
	for _, state := range states {
		d := state.declaration()
		spec.States = append(spec.States, o.declare(d.state, key.Schema()))
		if d.control != nil {
			control := d.control()
			spec.States = append(spec.States, control.Broadcast)
			o.node.Inputs = append(o.node.Inputs, control)
		}
	}
	o.node.Key = key.Schema()
	o.node.Declared = spec.States
	o.node.KeyMigrations = spec.Migrations
	return outputOf[Out](j.add(o.node))
}

// declare adds a state to an operator's schema, or refuses the job.
func (o Operator) declare(state *operator.State, key *codec.Schema) *operator.State {
	n := o.node
	if state.Err != nil {
		o.job.declaring().Refuse(fmt.Errorf("state %q of %s: %w", state.Name, n.Identity, state.Err))
	}
	for _, stored := range state.Stored {
		if state.Keyed {
			stored.Key = key
		}
		n.States = append(n.States, stored)
	}
	n.NeedsWatermarks = n.NeedsWatermarks || state.NeedsWatermarks
	n.NeedsTimes = n.NeedsTimes || state.NeedsTimes
	return state
}
