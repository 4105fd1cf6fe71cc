package operator

import (
	"sort"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// List is a list state. A key's elements have consecutive numbers, which start again from 0 once its list is empty.
type List[V any] struct {
	local    *Local
	values   *codec.Codec[V]
	elements *store.Collection[V]
	expiry   *expiry
	emptied  int // counts how often a list became empty, which ends a running Each
}

// DeclareList declares a state that opens as *List[V].
func DeclareList[V any](name string, life Lifetime) *State {
	s, values := declare[V](name, ListKind, true)
	if s.Err == nil {
		s.Stored[0].Sub = codecOf[int64]().Schema()
	}
	s.expires(life)
	s.setMerges()
	s.open = func(local *Local) opened {
		l := &List[V]{local: local, values: values}
		state := newState(local, name, true, values)
		l.expiry = newExpiry(local, state, life, l)
		l.elements = store.NewCollection(local.core.store, state, store.Shape{Kind: store.Numbered, Stamps: l.expiry.stamps()}, values)
		local.core.sampler.watch(state, func() bool { return l.elements.Len() > 0 })
		state.Load = loadNumbered(values, l.load)
		local.core.setMergeRule(state, mergeRule{kind: ListKind, expiry: l.expiry})
		return l
	}
	return s
}

// load adds a restored element. Its write time is now, until loadWriteTime sets the saved one.
func (l *List[V]) load(number int64, value V) {
	var written int64
	if l.expiry != nil {
		written = l.expiry.now()
		l.expiry.wrote(written)
	}
	l.elements.Insert(number, value, written)
}

// loadWriteTime sets a restored element's write time. Imported write times may be in any order, so it raises the time
// to that of the previous element if necessary.
func (l *List[V]) loadWriteTime(sub []byte, written int64) {
	number := store.NumberOf(sub)
	if first, end := l.span(); first <= number && number < end {
		if number > first {
			written = max(written, l.writeTime(number-1))
		}
		p, _ := l.elements.From(number)
		l.elements.SetStamp(p, written)
	}
}

// span returns the numbers of the elements: from first up to, but not including, end.
func (l *List[V]) span() (first, end int64) {
	_, items := l.elements.First()
	if len(items) == 0 {
		return 0, 0
	}
	return items[0].Order, items[0].Order + int64(l.elements.Len())
}

func (l *List[V]) writeTime(number int64) int64 {
	p, items := l.elements.From(number)
	if len(items) == 0 { // the store has failed
		return StartOfTime
	}
	return l.elements.Stamps(p)[0]
}

// firstUnexpired returns the number of the first element whose write time does not satisfy isOver.
func (l *List[V]) firstUnexpired(isOver func(int64) bool) int64 {
	first, end := l.span()
	if first == end || !isOver(l.writeTime(first)) {
		return first
	}
	// Usually few have expired, so search exponentially from the front.
	step := int64(1)
	for first+step < end && isOver(l.writeTime(first+step)) {
		first += step
		step = 2 * step
	}
	return first + int64(sort.Search(int(min(step, end-first)), func(i int) bool { return !isOver(l.writeTime(first + int64(i))) }))
}

// visible is like span, but leaves out the elements that have expired for the current record. Those are at the front.
func (l *List[V]) visible() (first, end int64) {
	first, end = l.span()
	if l.expiry.inEventTime() {
		first = l.firstUnexpired(l.expiry.hides)
	}
	return first, end
}

// Len returns the length of the current key's list.
func (l *List[V]) Len() int {
	if !l.expiry.inEventTime() {
		return l.elements.Len()
	}
	first, end := l.visible()
	return int(end - first)
}

// Append adds a copy of a value at the end.
func (l *List[V]) Append(value V) {
	var number, written int64
	p, last := l.elements.Last()
	if last != nil {
		number = last.Order + 1
	}
	if l.expiry != nil {
		// An element is never older than the one before it, so that lists expire from the front and have no gaps.
		written = l.expiry.now()
		if last != nil {
			written = max(written, l.elements.Stamps(p)[0])
		}
		l.expiry.wrote(written)
	}
	l.elements.Insert(number, copyOf(l.local, l.values, value), written)
}

// Each visits a copy of each element. It does not visit elements that are appended or removed while it runs.
func (l *List[V]) Each(yield func(V) bool) {
	next, end := l.visible()
	isPlain := l.values.Plain()
	for emptied := l.emptied; next < end && l.emptied == emptied && l.local.chain.err == nil; {
		_, items := l.elements.From(next)
		if len(items) == 0 || items[0].Order >= end {
			return
		}
		items = items[:min(int64(len(items)), end-items[0].Order)]
		for i, version := 0, l.elements.Version; i < len(items) && l.elements.Version == version; i++ {
			value := items[i].Value
			if !isPlain {
				value = copyOf(l.local, l.values, value)
			}
			next = items[i].Order + 1
			if !yield(value) {
				return
			}
		}
	}
}

// DropFirst removes up to n elements from the front, and the expired ones before them.
func (l *List[V]) DropFirst(n int) {
	if n > 0 {
		first, end := l.visible()
		l.dropBefore(first + min(int64(n), end-first))
	}
}

func (l *List[V]) dropBefore(end int64) {
	l.elements.DeleteThrough(end - 1)
	if l.elements.Len() == 0 {
		l.emptied++
	}
}

func (l *List[V]) writeTimes(withNewest bool) (oldest, newest int64, ok bool) {
	first, end := l.span()
	if first == end {
		return 0, 0, false
	}
	if withNewest {
		newest = l.writeTime(end - 1)
	}
	return l.writeTime(first), newest, true
}

// expire removes the expired elements. If the newest one has expired, it removes the whole list.
func (l *List[V]) expire(isOver func(int64) bool) {
	if _, end := l.span(); l.local.chain.watermark == EndOfTime && isOver(l.writeTime(end-1)) {
		l.dropBefore(end)
	} else {
		l.dropBefore(l.firstUnexpired(isOver))
	}
}
