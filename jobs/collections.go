package jobs

import (
	"iter"
	"math"

	"github.com/weir-io/weir/internal/operator"
)

// ListState is a list for each key. The cost of appending does not depend on the list's length, and a list may be
// larger than memory. Elements are copied in and out.
type ListState[K, V any] struct{ handle[K] }

// ListOf returns the handle of a list state.
func ListOf[K, V any](name string, options ...StateOption) *ListState[K, V] {
	return &ListState[K, V]{newHandle[K](options, func(life operator.Lifetime) *operator.State {
		return operator.DeclareList[V](name, life)
	})}
}

func (s *ListState[K, V]) of(c Keyed[K]) *operator.List[V] {
	return operator.Opened[*operator.List[V]](c.subtask(), s.state)
}

// Append adds a value at the end of the current key's list.
func (s *ListState[K, V]) Append(c Keyed[K], value V) { s.of(c).Append(value) }

// Len returns the length of the current key's list.
func (s *ListState[K, V]) Len(c Keyed[K]) int { return s.of(c).Len() }

// All visits the current key's elements in order. It does not visit elements that are appended while it runs.
func (s *ListState[K, V]) All(c Keyed[K]) iter.Seq[V] {
	return func(yield func(V) bool) { s.of(c).Each(yield) } // unlike a method value, this is inlined, so the loop allocates nothing
}

// DropFirst removes up to n elements from the front of the current key's list.
func (s *ListState[K, V]) DropFirst(c Keyed[K], n int) { s.of(c).DropFirst(n) }

// Clear empties the current key's list.
func (s *ListState[K, V]) Clear(c Keyed[K]) { s.of(c).DropFirst(math.MaxInt) }

// MapState is a map from M to V for each key. The cost of using one entry does not depend on the map's size, and a map
// may be larger than memory. Values are copied in and out, so a changed value must be stored again with Put. M must be
// a valid key type: see KeyBy.
type MapState[K, M, V any] struct{ handle[K] }

// MapOf returns the handle of a map state.
func MapOf[K, M, V any](name string, options ...StateOption) *MapState[K, M, V] {
	return &MapState[K, M, V]{newHandle[K](options, func(life operator.Lifetime) *operator.State {
		return operator.DeclareMap[M, V](name, life)
	})}
}

func (s *MapState[K, M, V]) of(c Keyed[K]) *operator.Map[M, V] {
	return operator.Opened[*operator.Map[M, V]](c.subtask(), s.state)
}

// Get returns the value of an entry of the current key's map, or the zero value if there is none.
func (s *MapState[K, M, V]) Get(c Keyed[K], key M) V {
	value, _ := s.Lookup(c, key)
	return value
}

// Lookup is Get, and also reports whether there is such an entry.
func (s *MapState[K, M, V]) Lookup(c Keyed[K], key M) (V, bool) { return s.of(c).Get(key) }

// Put stores an entry in the current key's map.
func (s *MapState[K, M, V]) Put(c Keyed[K], key M, value V) { s.of(c).Put(key, value) }

// Delete removes an entry from the current key's map, if it has one.
func (s *MapState[K, M, V]) Delete(c Keyed[K], key M) { s.of(c).Delete(key) }

// Len returns the size of the current key's map.
func (s *MapState[K, M, V]) Len(c Keyed[K]) int { return s.of(c).Len() }

// All visits the entries of the current key's map. As with a Go map there is no
// set order, and entries may be put and deleted meanwhile.
func (s *MapState[K, M, V]) All(c Keyed[K]) iter.Seq2[M, V] {
	return func(yield func(M, V) bool) { s.of(c).Each(yield) }
}

// Clear empties the current key's map.
func (s *MapState[K, M, V]) Clear(c Keyed[K]) { s.of(c).Clear() }
