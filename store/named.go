package store

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/weir-io/weir/keygroups"
)

// The items of a Named collection are sorted by the hash of their names, and then by their names.

// NameOrder returns the lowest order that an item with that name can have.
func NameOrder(name []byte) int64 { return int64(keygroups.Hash(name)>>33) << 32 }

const nameOffsetBits = 1<<32 - 1

// nameOffset returns where the name of the item with an index begins, or would begin after the last.
func (c *chunk[V]) nameOffset(i int) int {
	if i == len(c.items) {
		return len(c.names)
	}
	return int(c.items[i].Order & nameOffsetBits)
}

func (c *chunk[V]) name(i int) []byte { return c.names[c.nameOffset(i):c.nameOffset(i+1)] }

// moveNames notes that the names of the items from an index on have moved by so many bytes.
func (c *chunk[V]) moveNames(first, by int) {
	items := c.items[first:]
	for i := range items {
		items[i].Order += int64(by)
	}
}

// addName precedes the insertion of its item at an index, and returns its offset.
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

// removeNames precedes the removal of n items from an index on.
func (c *chunk[V]) removeNames(i, n int) {
	start := c.nameOffset(i)
	size := c.nameOffset(i+n) - start
	c.names = Without(c.names, start, size)
	c.moveNames(i+n, -size)
}

// prefetchNear loads the items and names around where a hash suggests, so that their cache misses overlap.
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

// seekName returns the index of the first item that is not before a name, and whether it has that name. It looks outwards from a guess.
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

// seekName is the chunk's, in the chunk that the name belongs in.
func (c *Collection[V]) seekName(order int64, name []byte) (p Position, in *chunk[V], found bool) {
	in = c.inline()
	if in.isLarge() {
		c.store.relieveIfGrown()
		p.chunk = max(in.directory.lastBelow(order, true), 1)
		in = c.fetch(p.chunk)
	}
	switch {
	case in.isEmpty():
	case p.chunk > 0:
		p.index = search(in.items, order)
	case order == c.soughtOrder: // a Put often follows a Get
		p.index = c.soughtIndex
	default: // in a row the hashes are spread evenly
		in.prefetchNear(order)
		p.index = int(uint64(order>>31) * uint64(len(in.items)) >> 32)
	}
	p.index, found = in.seekName(order, name, p.index)
	c.soughtOrder = order
	c.soughtIndex = p.index
	return p, in, found
}

// Find returns the value with a name, which must not be changed, or nil. Order is the name's NameOrder.
func (c *Collection[V]) Find(order int64, name []byte) (Position, *V) {
	p, in, found := c.seekName(order, name)
	if !found {
		return p, nil
	}
	return p, &in.items[p.index].Value
}

// InsertNamed is Insert for a name that no item has.
func (c *Collection[V]) InsertNamed(order int64, name []byte, value V, stamp int64) {
	p := Position{chunk: c.makeRoom(order)}
	in := c.edit(p.chunk)
	charged := in.bytes()
	p.index, _ = in.seekName(order, name, c.soughtIndex)
	c.insertInto(in, p, charged, Item[V]{value, order | int64(in.addName(p.index, name))}, stamp)
}

// EachNamed visits the items, which may be added and removed meanwhile. A visit must not change or keep its name or value.
func (c *Collection[V]) EachNamed(visit func(p Position, name []byte, value *V) bool) {
	var order int64
	var name []byte
	p, items := c.From(math.MinInt64)
	for len(items) > 0 && !c.store.failed {
		// A visit may have the chunk evicted, which leaves this copy as it is.
		in := *c.open(p.chunk)
		version := c.Version
		for i := 0; i < len(items) && c.Version == version; i++ {
			order, name = items[i].Order&^nameOffsetBits, append(name[:0], in.name(p.index+i)...)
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
