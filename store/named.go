package store

import (
	"bytes"
	"math"

	"github.com/weir-io/weir/keygroups"
)

// The items of a Named collection are sorted by the hash of their names, and then by their names.

// NameOrder returns the lowest order that an item with that name can have.
func NameOrder(name []byte) int64 { return int64(keygroups.Hash(name)>>33) << 32 }

// seekName returns the index of the first item that is not before a name, and whether it has that name.
// In a row the hashes are spread evenly, so the item lies close to where its hash suggests.
func (c *chunk[V]) seekName(order int64, name []byte, isRow bool) (i int, found bool) {
	items := c.items
	if isRow {
		i = int(uint64(order>>31) * uint64(len(items)) >> 32)
		for i > 0 && items[i-1].Order >= order {
			i--
		}
		for i < len(items) && items[i].Order < order {
			i++
		}
	} else {
		i = search(items, order)
	}
	for ; i < len(items) && items[i].Order&^nameOffsetBits == order; i++ {
		if comparison := bytes.Compare(c.name(items[i].Order), name); comparison >= 0 {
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
	p.index, found = in.seekName(order, name, p.chunk == 0)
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
	p.index, _ = in.seekName(order, name, p.chunk == 0)
	in.ensureExtras()
	c.insertInto(in, p, charged, Item[V]{value, in.addName(order, name)}, stamp)
}

// EachNamed visits the items, which may be added and removed meanwhile. A visit must not change or keep its name or value.
func (c *Collection[V]) EachNamed(visit func(p Position, name []byte, value *V) bool) {
	p, items := c.From(math.MinInt64)
	for len(items) > 0 && !c.store.failed {
		names, version := extras{names: c.open(p.chunk).names}, c.Version
		var order int64
		var name []byte // names are never overwritten
		for i := 0; i < len(items) && c.Version == version; i++ {
			order, name = items[i].Order&^nameOffsetBits, names.name(items[i].Order)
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
