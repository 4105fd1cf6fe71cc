package operator

import "github.com/weir-io/weir/internal/codec"

// Funcs is the job's code for one subtask of an operator. C is the first
// argument that the job's functions take.
type Funcs[C, In any] struct {
	Context C
	Process func(C, In) error
	// End is called for each key at the end of input. It may be nil, as may Close.
	End   func(C) error
	Close func() error
}

// Stateless is an operator that turns each record into any number of others.
type Stateless[C, In, Out any] struct {
	Output *codec.Codec[Out]
	// Moves says that the operator emits only what it will not touch again, so
	// that no copy is needed.
	Moves bool
	Open  func(env *Env, emit func(Out)) (Funcs[C, In], error)
}

// Build implements Spec.
func (s *Stateless[C, In, Out]) Build(c *Chain, id Identity, consumers []Port) Port {
	next := fanOut(c, id, s.Output, consumers)
	if !s.Moves {
		next = detached(c, id, s.Output, next)
	}
	var funcs Funcs[C, In]
	c.openers = append(c.openers, func() {
		defer c.catch(id)
		var err error
		if funcs, err = s.Open(&c.Env, next); err != nil {
			c.fail(id, err)
			return
		}
		c.onClose(id, funcs.Close)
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
