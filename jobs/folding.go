package jobs

import "github.com/weir-io/weir/internal/operator"

// ReducingState is one value for each key. Each added value is combined with it.
type ReducingState[K, V any] struct {
	handle[K]
	value  *ValueState[K, V]
	reduce func(V, V) V
}

// Reducing returns the handle of a reducing state.
func Reducing[K, V any](name string, reduce func(sofar, next V) V, options ...StateOption) *ReducingState[K, V] {
	value := newValue[K, V](name, operator.ReducingKind, options)
	value.state.MergeBy(operator.MergeValues(value.state, func(sofar, next V) (V, error) { return reduce(sofar, next), nil }))
	return &ReducingState[K, V]{value.handle, value, reduce}
}

// Add combines a value with the current key's, or makes it the first.
func (s *ReducingState[K, V]) Add(c Keyed[K], value V) {
	if sofar, ok := s.value.Lookup(c); ok {
		value = s.reduce(sofar, value)
	}
	s.value.Set(c, value)
}

// Get returns the current key's value, or the zero value if nothing has been added.
func (s *ReducingState[K, V]) Get(c Keyed[K]) V { return s.value.Get(c) }

// Lookup is Get, and also reports whether anything has been added.
func (s *ReducingState[K, V]) Lookup(c Keyed[K]) (V, bool) { return s.value.Lookup(c) }

// Clear removes the current key's value.
func (s *ReducingState[K, V]) Clear(c Keyed[K]) { s.value.Clear(c) }

// AggregatingState is an accumulator for each key, to which values of another type are added.
type AggregatingState[K, In, Acc any] struct {
	handle[K]
	value *ValueState[K, Acc]
	add   func(Acc, In) Acc
}

// Aggregating returns the handle of an aggregating state. An accumulator starts as its zero value.
func Aggregating[K, In, Acc any](name string, add func(Acc, In) Acc, options ...StateOption) *AggregatingState[K, In, Acc] {
	value := newValue[K, Acc](name, operator.AggregatingKind, options)
	return &AggregatingState[K, In, Acc]{value.handle, value, add}
}

// Add adds a value to the current key's accumulator.
func (s *AggregatingState[K, In, Acc]) Add(c Keyed[K], value In) {
	s.value.Set(c, s.add(s.value.Get(c), value))
}

// Get returns the current key's accumulator, or the zero value if nothing has been added.
func (s *AggregatingState[K, In, Acc]) Get(c Keyed[K]) Acc { return s.value.Get(c) }

// Lookup is Get, and also reports whether anything has been added.
func (s *AggregatingState[K, In, Acc]) Lookup(c Keyed[K]) (Acc, bool) { return s.value.Lookup(c) }

// Clear removes the current key's accumulator.
func (s *AggregatingState[K, In, Acc]) Clear(c Keyed[K]) { s.value.Clear(c) }
