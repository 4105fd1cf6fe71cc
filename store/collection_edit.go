package store

import "unsafe"

// SetStamp changes an item's stamp.
func (c *Collection[V]) SetStamp(p Position, stamp int64) { c.edit(p.chunk).stamps[p.index] = stamp }

// Edit returns a pointer through which an item's value may be changed. The caller must not store memory in it that
// others can change, and must call Edited before any other method.
func (c *Collection[V]) Edit(p Position) *V {
	in := c.edit(p.chunk)
	value := &in.items[p.index].Value
	if c.hasHeap {
		c.editing = value
		c.editingIn = in
		c.editingBytes = c.codec.Footprint(value)
	}
	return value
}

// EditInline is a cheaper Edit for an item in the key's row. It needs no Edited, but the caller must call Remeasure
// from time to time.
func (c *Collection[V]) EditInline(p Position) *V { return &c.edit(0).items[p.index].Value }

// EditLast is a fast path for Lookup, Edit and Edited. It returns nil unless the last item in the key's row has the
// given order, the row is already dirty, and the value type holds no pointers.
func (c *Collection[V]) EditLast(order int64) *V {
	row := c.store.main.row
	items := field[chunk[V]](row, c.inlineAt).items
	if len(items) == 0 || items[len(items)-1].Order != order || row.flags&dirty == 0 || c.hasHeap {
		return nil
	}
	c.Version++
	return &items[len(items)-1].Value
}

// Edited ends an Edit, and updates the store's memory count.
func (c *Collection[V]) Edited() {
	if c.hasHeap {
		c.edited()
	}
}

func (c *Collection[V]) edited() {
	c.strings.Intern(c.editing)
	growth := max(int64(c.codec.Footprint(c.editing)-c.editingBytes), -c.editingIn.heap)
	c.editingIn.heap += growth
	c.store.bytes += growth
	c.editing = nil
	c.editingIn = nil
}

// Insert adds an item, after any others with the same order. The value must not share memory that others can change.
func (c *Collection[V]) Insert(order int64, value V, stamp int64) Position {
	number := c.makeRoom(order)
	in := c.edit(number)
	p := Position{number, searchAfter(in.items, order)}
	c.insertInto(in, p, in.bytes(), Item[V]{value, order}, stamp)
	return p
}

// insertInto inserts an item into a chunk. charged is the size at which the store's memory count has the chunk now.
func (c *Collection[V]) insertInto(in *chunk[V], p Position, charged int64, item Item[V], stamp int64) {
	if p.chunk == 0 && len(in.items) == 0 {
		c.store.main.row.filled++
	}
	in.items = insertAt(in.items, p.index, item)
	if c.shape.Stamps != nil {
		in.ensureExtras()
		in.stamps = insertAt(in.stamps, p.index, stamp)
	}
	if c.hasHeap {
		c.strings.Intern(&in.items[p.index].Value)
		in.heap += int64(c.codec.Footprint(&in.items[p.index].Value))
	}
	c.store.bytes += in.bytes() - charged
	c.count(p.chunk, 1)
}

// Delete removes n items, starting at p. They must all be in one chunk.
func (c *Collection[V]) Delete(p Position, n int) {
	in := c.edit(p.chunk)
	charged := in.bytes()
	for i := p.index; i < p.index+n && c.hasHeap; i++ {
		in.heap = max(in.heap-int64(c.codec.Footprint(&in.items[i].Value)), 0)
	}
	if c.shape.Kind == Named {
		in.removeNames(p.index, n)
	}
	in.items = Without(in.items, p.index, n)
	if c.shape.Stamps != nil {
		in.stamps = Without(in.stamps, p.index, n)
	}
	c.store.bytes += in.bytes() - charged
	c.count(p.chunk, -n)
	if p.chunk > 0 {
		c.shrink(p.chunk, in)
	} else if len(in.items) == 0 {
		c.emptyRow()
	}
}

// emptyRow notes that the collection has become empty. Its slice is kept until FinishKey, because a timer that moves is
// deleted and then set again at once.
func (c *Collection[V]) emptyRow() {
	s := c.store
	s.main.row.filled--
	if !c.emptied {
		c.emptied = true
		s.touched = append(s.touched, c)
		s.needsFinish = true
	}
}

// finishKey frees the memory of a collection that is still empty. It keeps a slice of up to one cache line, which the
// next key to get this row can also use, because windows and timers are added and removed all the time.
func (c *Collection[V]) finishKey() {
	c.emptied = false
	row := c.inline()
	if !row.isEmpty() {
		return
	}
	room := row.items
	c.clear(row)
	if uintptr(cap(room))*unsafe.Sizeof(Item[V]{}) <= lineBytes {
		row.items = room
	}
}

func (c *Collection[V]) clear(in *chunk[V]) {
	c.store.bytes -= in.bytes()
	*in = chunk[V]{}
}

// DeleteThrough removes the items whose order is at most the given one.
func (c *Collection[V]) DeleteThrough(order int64) {
	for !c.store.failed {
		p, items := c.First()
		n := searchAfter(items, order)
		if n > 0 {
			c.Delete(p, n)
		}
		if n == 0 || n < len(items) {
			return
		}
	}
}

// count updates the entry counts and the directory after a chunk has gained or lost items.
func (c *Collection[V]) count(number, change int) {
	if c.shape.Kind != Hidden {
		c.state.counts[c.store.shard] += int64(change)
	}
	if c.shape.Stamps != nil {
		c.shape.Stamps.counts[c.store.shard] += int64(change)
	}
	if number > 0 {
		d := c.edit(0).directory
		d.items += change
		d.chunks[number-1].items += int32(change)
	}
}
