package operator

import (
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// State declares a keyed state. Its address is its identity.
type State struct {
	Name  string
	Value *codec.Schema
	open  func(*store.Store) store.Opened
}

// NewValueState declares a state that holds one value for each key.
func NewValueState[V any](name string, values *codec.Codec[V]) *State {
	return &State{Name: name, Value: values.Schema(), open: func(s *store.Store) store.Opened {
		return store.NewTable(s, name, values)
	}}
}

type openState struct {
	declared *State
	table    store.Opened
}

// Scope is what a keyed operator's functions can reach: the current key and its states.
type Scope[K any] struct {
	key    *K
	states []openState
	store  *store.Store
	chain  *Chain
	id     Identity
}

// Key returns the current key.
func (s *Scope[K]) Key() K { return *s.key }

// Table returns a state's table, which is open at the current key.
func Table[V, K any](s *Scope[K], declared *State) *store.Table[V] {
	for i := range s.states {
		if s.states[i].declared == declared {
			return s.states[i].table.(*store.Table[V])
		}
	}
	panic(s.undeclared(declared))
}

func (s *Scope[K]) undeclared(state *State) error {
	err := fmt.Errorf("state %q is used but not declared; pass it to the call that makes the operator", state.Name)
	s.chain.fail(s.id, fault.Permanent(err))
	return err
}
