package operator

import "github.com/weir-io/weir/store"

// ageIndex is a secondary index that sorts the entries of a map with a time to live by write time. With it, neither
// expiry nor Len in event time has to look at every entry.
type ageIndex[V any] struct {
	entries *store.Collection[V]
	// byTime has one item for each entry, whose value is the hash of the entry's name. Its order is the write time,
	// followed by a few bits of that hash to make ties rare.
	byTime *store.Collection[int32]
}

// Write times are clamped to ageRange, which is about 70,000 years on either side of the epoch.
const (
	ageHashBits = 12
	ageRange    = 1<<(63-ageHashBits) - 1
)

func hashIn(nameOrder int64) int32 { return int32(nameOrder >> 32) }

func ageOrder(hash int32, written int64) int64 {
	return min(max(written, -ageRange), ageRange)<<ageHashBits | int64(hash)&(1<<ageHashBits-1)
}

func (x *ageIndex[V]) add(nameOrder, written int64) {
	x.byTime.Insert(ageOrder(hashIn(nameOrder), written), hashIn(nameOrder), 0)
}

func (x *ageIndex[V]) remove(nameOrder, written int64) {
	hash := hashIn(nameOrder)
	for p, items := x.byTime.From(ageOrder(hash, written)); len(items) > 0; p, items = x.byTime.Next(p) {
		for i := range items {
			if items[i].Value == hash {
				x.byTime.Delete(p.Plus(i), 1)
				return
			}
		}
	}
}

func (x *ageIndex[V]) restamp(p store.Position, nameOrder, written int64) {
	before := x.entries.Stamps(p)[0]
	x.entries.SetStamp(p, written)
	x.remove(nameOrder, before)
	x.add(nameOrder, written)
}

// countFrom returns how many entries were written at a time or later.
func (x *ageIndex[V]) countFrom(written int64) int {
	p, items := x.byTime.From(ageOrder(0, written))
	if len(items) == 0 {
		return 0
	}
	return x.byTime.Len() - x.byTime.CountBefore(p)
}

// entryOf returns the entry that an item of byTime stands for, and its write time.
func (x *ageIndex[V]) entryOf(listed store.Item[int32]) (_ store.Position, written int64, ok bool) {
	p, items := x.entries.From(int64(listed.Value) << 32)
	for i := 0; i < len(items) && hashIn(items[i].Order) == listed.Value; i++ {
		if written := x.entries.Stamps(p)[i]; ageOrder(listed.Value, written) == listed.Order {
			return p.Plus(i), written, true
		}
	}
	return p, 0, false
}

func (x *ageIndex[V]) writeTimes(withNewest bool) (oldest, newest int64, ok bool) {
	_, items := x.byTime.First()
	if len(items) == 0 {
		return 0, 0, false
	}
	_, oldest, ok = x.entryOf(items[0])
	if withNewest {
		_, last := x.byTime.Last()
		_, newest, _ = x.entryOf(*last)
	}
	return oldest, newest, ok
}

func (x *ageIndex[V]) expire(isOver func(int64) bool) {
	for {
		p, items := x.byTime.First()
		if len(items) == 0 || !x.removeIf(isOver, p, items[0]) {
			break
		}
	}
	for {
		p, last := x.byTime.Last()
		if last == nil || last.Order>>ageHashBits < ageRange || !x.removeIf(isOver, p, *last) {
			break
		}
	}
}

func (x *ageIndex[V]) removeIf(isOver func(int64) bool, p store.Position, listed store.Item[int32]) bool {
	entry, written, ok := x.entryOf(listed)
	if !ok || !isOver(written) {
		return false
	}
	x.entries.Delete(entry, 1)
	x.byTime.Delete(p, 1)
	return true
}

func (x *ageIndex[V]) loadWriteTime(name []byte, written int64) {
	order := store.NameOrder(name)
	if p, value := x.entries.Find(order, name); value != nil {
		x.restamp(p, order, written)
	}
}
