package operator

import (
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
		l.elements = table(local, name, store.Shape{Nested: true}, values)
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
}

// Len returns the length of the current key's list.
func (l *List[V]) Len() int {
	s, _ := l.spans.Peek()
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
		earliest := int64(StartOfTime)
		if before.First < before.End {
			earliest, _ = l.expiry.written.SeekNumber(before.End - 1).Peek()
		}
		l.expiry.wroteSince(sub[:], earliest)
	}
	l.local.core.chore()
}

// Each visits copies of the elements that the list has when it begins, and still has when their turn comes.
func (l *List[V]) Each(yield func(V) bool) {
	s, _ := l.spans.Peek()
	for n, emptied := s.First, l.emptied; n < s.End && l.emptied == emptied && l.local.chain.err == nil; n++ {
		if value, ok := l.elements.SeekNumber(n).Peek(); ok && !yield(copyOf(l.local, l.values, value)) {
			return
		}
		l.local.core.chore()
	}
}

// DropFirst removes up to n elements from the front.
func (l *List[V]) DropFirst(n int) {
	s, _ := l.spans.Peek()
	if n <= 0 || s.First == s.End {
		return
	}
	for end := s.First + min(int64(n), s.End-s.First); s.First < end; s.First++ {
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

// expire removes the elements at the front that have no write time left. Those of one age lose theirs in any order.
func (l *List[V]) expire([]byte) {
	for s, _ := l.spans.Peek(); s.First < s.End; s.First++ {
		if _, alive := l.expiry.written.SeekNumber(s.First).Peek(); alive {
			return
		}
		l.DropFirst(1)
	}
}
