package jobs

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
)

// State is a handle of a state that is kept for each key of type K. It holds no
// state itself, so it can be a package variable, and serve several operators.
type State[K any] interface {
	// The argument only ties the handle to its key type.
	declare(*K) (*operator.State, error)
}

// Keyed is a *Context with keys of type K.
type Keyed[K any] interface {
	keyed() *operator.Scope[K]
}

// ValueState is one value of type V for each key.
type ValueState[K, V any] struct {
	state *operator.State
	err   error
}

// Value returns the handle of a value state. A restore finds it by its
// operator's UID and this name.
func Value[K, V any](name string) *ValueState[K, V] {
	values, err := codec.For[V]()
	if err != nil {
		return &ValueState[K, V]{state: &operator.State{Name: name}, err: err}
	}
	return &ValueState[K, V]{state: operator.NewValueState(name, values)}
}

func (s *ValueState[K, V]) declare(*K) (*operator.State, error) { return s.state, s.err }

// Get returns the current key's value, or the zero value if it has none.
//
// Its maps, slices and pointers are the state's own until the function that was
// given c returns: changing what they point at changes the state, as in any Go
// code, and no snapshot in progress sees it. Do not keep them after that.
func (s *ValueState[K, V]) Get(c Keyed[K]) V {
	value, _ := operator.Table[V](c.keyed(), s.state).Get()
	return value
}

// Lookup is Get, and also reports whether the key has a value.
func (s *ValueState[K, V]) Lookup(c Keyed[K]) (V, bool) {
	return operator.Table[V](c.keyed(), s.state).Get()
}

// Set stores the current key's value. Whatever it points at is copied when the
// function that was given c returns, unless the state owns it already.
func (s *ValueState[K, V]) Set(c Keyed[K], value V) {
	operator.Table[V](c.keyed(), s.state).Set(value)
}

// Clear removes the current key's value.
func (s *ValueState[K, V]) Clear(c Keyed[K]) {
	operator.Table[V](c.keyed(), s.state).Delete()
}
