package jobs

import (
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// OperatorState is a handle of a state that belongs to a subtask, not to a key.
type OperatorState interface {
	ofSubtask() *operator.State
}

// SubtaskList is a list for each subtask of a StatefulFlatMap. It lies in memory
// on every backend, and each checkpoint writes all of it.
type SubtaskList[V any] struct{ state *operator.State }

// SplitList returns the handle of a list whose elements are shared out evenly
// when the parallelism changes. Each goes to exactly one subtask.
func SplitList[V any](name string, options ...StateOption) *SubtaskList[V] {
	return &SubtaskList[V]{withoutTTL(operator.DeclareSubtaskList[V](name, operator.SplitListKind), options)}
}

// UnionList returns the handle of a list that every restore, a restart too, fills
// with the elements of all subtasks. In Start, each should keep only its own part.
func UnionList[V any](name string, options ...StateOption) *SubtaskList[V] {
	return &SubtaskList[V]{withoutTTL(operator.DeclareSubtaskList[V](name, operator.UnionListKind), options)}
}

func (s *SubtaskList[V]) ofSubtask() *operator.State { return s.state }

func (s *SubtaskList[V]) of(c Call) *operator.SubtaskList[V] {
	return operator.Opened[*operator.SubtaskList[V]](c.subtask(), s.state)
}

// Get returns the subtask's elements. Changing one in place changes the state.
func (s *SubtaskList[V]) Get(c Call) []V { return s.of(c).Elements }

// Append adds a copy of a value.
func (s *SubtaskList[V]) Append(c Call, value V) { s.of(c).Append(value) }

// Set replaces the subtask's elements with copies of these.
func (s *SubtaskList[V]) Set(c Call, values []V) {
	list := s.of(c)
	list.Elements = nil
	for _, value := range values {
		list.Append(value)
	}
}

// BroadcastState is a value, such as a set of rules, that every subtask of an
// operator with keys of type K has, and that a control stream updates. It lies in
// memory on every backend. Declare it with UpdatedBy.
type BroadcastState[K, V any] struct{ state *operator.State }

// Broadcast returns the handle of a broadcast state, which starts as V's zero value.
func Broadcast[K, V any](name string, options ...StateOption) *BroadcastState[K, V] {
	return &BroadcastState[K, V]{withoutTTL(operator.DeclareBroadcast[V](name), options)}
}

// Get returns the value, for reading only. If a change to it makes the subtasks'
// copies differ, checkpoints fail and say so.
func (s *BroadcastState[K, V]) Get(c Keyed[K]) V {
	return operator.Opened[*operator.Broadcast[V]](c.subtask(), s.state).Value
}

// UpdatedBy declares a broadcast state for a keyed operator. Every subtask calls update with each record of control, in
// the same order. The control stream does not hold back the watermark, and its order relative to the keyed records is
// not fixed.
func UpdatedBy[K, V, T any](state *BroadcastState[K, V], control Stream[T], update func(*V, T) error) State[K] {
	return declaration[K]{state: state.state, control: func() *graph.Edge {
		// Passing through one subtask gives the records one order.
		ordered := forwarding(control, "broadcast", func(e *Emitter[T], record T) error {
			e.emit(record)
			return nil
		}).Parallelism(1).origin("").node
		return &graph.Edge{
			From: ordered, Route: &operator.ToAll[T]{Records: control.codec()},
			Broadcast: operator.DeclareControl(state.state, update),
		}
	}}
}

func (d declaration[K]) declaration() declaration[K] { return d } //nolint:unused // it implements State
