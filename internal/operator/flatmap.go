package operator

import "github.com/weir-io/weir/internal/codec"

// Funcs is the job's code for one subtask of an operator. C is the type of the first argument that the job's functions
// take. Every function except Process may be nil.
type Funcs[C, In any] struct {
	Context C
	Process func(C, In) error
	// Start is called before the first record of an attempt, unless the operator is keyed.
	Start func(C) error
	// Timer is called for each of a keyed operator's timers.
	Timer func(c C, name string, time int64) error
	// End is called at the end of input: in a keyed operator, for each key.
	End   func(C) error
	Close func() error
}

// FlatMap is an operator with no key that turns each record into any number of others.
type FlatMap[C, In, Out any] struct {
	Output *codec.Codec[Out]
	// Moves says that the operator never touches a record after emitting it, so that no copy is needed.
	Moves  bool
	States []*State
	Open   func(l *Local, emit func(Out)) (Funcs[C, In], error)
}

// Build implements Spec.
func (s *FlatMap[C, In, Out]) Build(c *Chain, id Identity, consumers Consumers) Port {
	next := fanOut(c, id, s.Output, consumers[Side{}])
	if !s.Moves {
		next = detached(c, id, s.Output, next)
	}
	l := newLocal(c, id, consumers, nil, s.States)
	var funcs Funcs[C, In]
	c.openers = append(c.openers, func() {
		defer c.recoverPanic(id)
		var err error
		if funcs, err = s.Open(l, next); err != nil {
			l.fail(err)
			return
		}
		c.onClose(id, funcs.Close)
		hook := func(hooks *[]func(), call func(C) error) {
			if call != nil {
				*hooks = append(*hooks, func() {
					defer c.recoverPanic(id)
					l.fail(call(funcs.Context))
				})
			}
		}
		hook(&c.starters, funcs.Start)
		hook(&c.finishers, funcs.End)
	})
	return emit[In](func(record In) {
		if c.err != nil {
			return
		}
		caller := c.running
		c.running = &id
		if err := funcs.Process(funcs.Context, record); err != nil {
			c.fail(id, err)
		}
		c.running = caller
	})
}
