package store

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/weir-io/weir/keygroups"
)

// The items of a Named collection are sorted by the hash of their names, and then by their names.

// NameOrder returns the lowest order that an item with the given name can have: the name's hash, with an offset of 0.
func NameOrder(name []byte) int64 { return int64(keygroups.Hash(name)>>33) << 32 }

const nameOffsetBits = 1<<32 - 1

// nameOffset returns where the name of item i starts in names. For i == len(items) it returns the end of names.
func (c *chunk[V]) nameOffset(i int) int {
	if i == len(c.items) {
		return len(c.names)
	}
	return int(c.items[i].Order & nameOffsetBits)
}

func (c *chunk[V]) name(i int) []byte { return c.names[c.nameOffset(i):c.nameOffset(i+1)] }

// moveNames adjusts the name offsets of the items from index first on, after their names have moved.
func (c *chunk[V]) moveNames(first, by int) {
	items := c.items[first:]
	for i := range items {
		items[i].Order += int64(by)
	}
}

// addName inserts the name of an item that is about to be inserted at index i, and returns the name's offset.
func (c *chunk[V]) addName(i int, name []byte) int {
	c.ensureExtras()
	if needed := len(c.names) + len(name); needed > cap(c.names) {
		c.names = append(slices.Grow([]byte(nil), needed+needed/4), c.names...)
	}
	offset := c.nameOffset(i)
	c.names = slices.Insert(c.names, offset, name...)
	c.moveNames(i, len(name))
	return offset
}

// removeNames removes the names of n items that are about to be removed, starting at index i.
func (c *chunk[V]) removeNames(i, n int) {
	start := c.nameOffset(i)
	size := c.nameOffset(i+n) - start
	c.names = Without(c.names, start, size)
	c.moveNames(i+n, -size)
}

// prefetchNear prefetches the items and the names around the place that the hash predicts, so that the two cache misses
// overlap.
func (c *chunk[V]) prefetchNear(order int64) {
	const reach = 2 * lineBytes
	near := func(start unsafe.Pointer, bytes uintptr) uintptr {
		return uintptr(start) + uintptr(uint64(order>>31)*uint64(bytes)>>32) - reach
	}
	addresses := [...]uintptr{
		near(unsafe.Pointer(unsafe.SliceData(c.items)), uintptr(len(c.items))*unsafe.Sizeof(Item[V]{})),
		near(unsafe.Pointer(unsafe.SliceData(c.names)), uintptr(len(c.names))),
	}
	prefetch(addresses[:], 2*reach)
}

// seekName returns the index of the first item that does not sort before the name, and whether the item has that name.
// The search starts at the index guess.
func (c *chunk[V]) seekName(order int64, name []byte, guess int) (i int, found bool) {
	items := c.items
	i = min(guess, len(items))
	for i > 0 && items[i-1].Order >= order {
		i--
	}
	for i < len(items) && items[i].Order < order {
		i++
	}
	for ; i < len(items) && items[i].Order&^nameOffsetBits == order; i++ {
		if comparison := bytes.Compare(c.name(i), name); comparison >= 0 {
			return i, comparison == 0
		}
	}
	return i, false
}

// seekName finds the chunk in which a name belongs, and the name's position in it.
func (c *Collection[V]) seekName(order int64, name []byte) (p Position, in *chunk[V], found bool) {
	in = c.inline()
	if in.isLarge() {
		c.store.maybeEvict()
		p.chunk = max(in.directory.lastBelow(order, true), 1)
		in = c.fetch(p.chunk)
	}
	switch {
	case in.isEmpty():
	case p.chunk > 0:
		p.index = search(in.items, order)
	case order == c.lastOrder: // a Put often follows a Get
		p.index = c.lastIndex
	default: // the row has all the items, so their hashes are spread over the whole range
		in.prefetchNear(order)
		p.index = int(uint64(order>>31) * uint64(len(in.items)) >> 32)
	}
	p.index, found = in.seekName(order, name, p.index)
	c.lastOrder = order
	c.lastIndex = p.index
	return p, in, found
}

// Find returns the value of the item with the given name, or nil. The caller must not change it. order must be
// NameOrder(name).
func (c *Collection[V]) Find(order int64, name []byte) (Position, *V) {
	p, in, found := c.seekName(order, name)
	if !found {
		return p, nil
	}
	return p, &in.items[p.index].Value
}

// InsertNamed is Insert for a Named collection. No item may have the name yet.
func (c *Collection[V]) InsertNamed(order int64, name []byte, value V, stamp int64) {
	p := Position{chunk: c.makeRoom(order)}
	in := c.edit(p.chunk)
	charged := in.bytes()
	p.index, _ = in.seekName(order, name, c.lastIndex)
	c.insertInto(in, p, charged, Item[V]{value, order | int64(in.addName(p.index, name))}, stamp)
}

// EachNamed visits the items until visit returns false. visit may add and remove items, but must not change or keep the
// name and the value that it is given.
func (c *Collection[V]) EachNamed(visit func(p Position, name []byte, value *V) bool) {
	var order int64
	var name []byte
	p, items := c.From(math.MinInt64)
	for len(items) > 0 && !c.store.failed {
		// Copy the chunk's header, since visit may cause the chunk to be evicted.
		in := *c.open(p.chunk)
		version := c.Version
		for i := 0; i < len(items) && c.Version == version; i++ {
			order = items[i].Order &^ nameOffsetBits
			name = append(name[:0], in.name(p.index+i)...)
			if !visit(p.Plus(i), name, &items[i].Value) {
				return
			}
		}
		p, items = c.afterName(order, name)
	}
}

func (c *Collection[V]) afterName(order int64, name []byte) (Position, []Item[V]) {
	p, in, found := c.seekName(order, name)
	if found {
		p.index++
	}
	if p.index < len(in.items) {
		return p, in.items[p.index:]
	}
	return c.Next(p)
}
