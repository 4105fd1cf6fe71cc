package operator

import (
	"sort"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// List is a list for each key. Each element is an entry of its own, under its
// number, so no operation but a visit or a clear depends on the length.
type List[V any] struct {
	local    *Local
	values   *codec.Codec[V]
	elements *store.Table[V]
	spans    *store.Table[span]
	expiry   *expiry
	emptied  int // how often, since a list's numbers then begin again
}

// span is the numbers from First up to, but not including, End.
type span struct{ First, End int64 }

// DeclareList declares a state that opens as *List[V].
func DeclareList[V any](name string, life Lifetime) *State {
	s, values := declare[V](name, ListKind, true)
	if s.Err == nil {
		s.Stored[0].Sub = codecOf[int64]().Schema()
	}
	s.expires(life)
	s.open = func(local *Local) opened {
		l := &List[V]{local: local, values: values}
		l.expiry = newExpiry(local, name, life, l.expire)
		l.elements = table(local, name, shapeFor(life, true), values)
		l.spans = table(local, name, store.Shape{Derived: true}, codecOf[span]())
		l.elements.OnLoad = l.loaded
		return l
	}
	return s
}

func (l *List[V]) loaded(sub []byte) {
	s, existed := l.spans.Edit()
	if s.End = store.NumberOf(sub) + 1; !existed {
		s.First = s.End - 1
	}
	l.expiry.loaded(sub)
	if l.expiry != nil && existed { // imported write times may be in any order
		l.expiry.raise(sub, l.writeTime(store.NumberOf(sub)-1))
	}
}

func (l *List[V]) writeTime(n int64) int64 {
	sub := store.NumberKey(n)
	return l.expiry.writeTime(sub[:])
}

// visible returns the elements that the code in hand sees. Those that have expired for it are at the front.
func (l *List[V]) visible() span {
	s, _ := l.spans.Peek()
	if l.expiry.inEventTime() && s.First < s.End && l.expiry.isOver(l.writeTime(s.First)) {
		s.First += int64(sort.Search(int(s.End-s.First), func(i int) bool { return !l.expiry.isOver(l.writeTime(s.First + int64(i))) }))
	}
	return s
}

// Len returns the length of the current key's list.
func (l *List[V]) Len() int {
	s := l.visible()
	return int(s.End - s.First)
}

// Append adds a copy of a value at the end.
func (l *List[V]) Append(value V) {
	s, _ := l.spans.Edit()
	before := *s
	sub := store.NumberKey(s.End)
	s.End++
	element, _ := l.elements.Seek(sub[:]).Edit()
	*element = copyOf(l.local, l.values, value)
	if l.expiry != nil {
		// An element is never older than the one before it, so that lists expire from the front and have no gaps.
		written := l.expiry.now()
		if before.First < before.End {
			written = max(written, l.writeTime(before.End-1))
		}
		l.expiry.raise(sub[:], written)
	}
	l.local.core.chore()
}

// Each visits copies of the elements that the list has when it begins, and still has when their turn comes.
func (l *List[V]) Each(yield func(V) bool) {
	s := l.visible()
	for n, emptied := s.First, l.emptied; n < s.End && l.emptied == emptied && l.local.chain.err == nil; n++ {
		if value, ok := l.elements.SeekNumber(n).Peek(); ok && !yield(copyOf(l.local, l.values, value)) {
			return
		}
		l.local.core.chore()
	}
}

// DropFirst removes up to n elements from the front, and the expired ones before them.
func (l *List[V]) DropFirst(n int) {
	if n <= 0 {
		return
	}
	s := l.visible()
	end := s.First + min(int64(n), s.End-s.First)
	if l.expiry.inEventTime() && end == s.End && s.End > 1 {
		// The numbers begin again, and the next element must be no older than the last.
		first := store.NumberKey(0)
		l.expiry.raise(first[:], l.writeTime(s.End-1))
	}
	l.dropBefore(end)
}

// dropBefore removes the elements whose numbers are below end.
func (l *List[V]) dropBefore(end int64) {
	s, _ := l.spans.Peek()
	if end <= s.First {
		return
	}
	for ; s.First < end; s.First++ {
		l.elements.SeekNumber(s.First).Delete()
		l.local.core.chore()
	}
	if s.First == s.End {
		l.spans.Delete()
		l.emptied++
	} else {
		l.spans.Set(s)
	}
}

// expire removes an element, unless it is gone already, and those before it, which are no younger.
func (l *List[V]) expire(sub []byte) {
	s, _ := l.spans.Peek()
	if n := store.NumberOf(sub); n < s.End {
		l.dropBefore(n + 1)
	}
}
