package store

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sort"
)

// directory lists the chunks of a large collection, in order.
type directory struct {
	chunks []chunkRef
	items  int
}

// chunkRef identifies a chunk. Its items all have an order of at least low, and those of earlier chunks at most low.
// serial orders chunks that have the same low.
type chunkRef struct {
	low    int64
	serial uint32
	items  int32
}

// lastBelow returns the number of the last chunk whose low is below order, or equal to it if orEqual is set. It returns
// 0 if there is none.
func (d *directory) lastBelow(order int64, orEqual bool) int {
	return sort.Search(len(d.chunks), func(i int) bool { return d.chunks[i].low > order || d.chunks[i].low == order && !orEqual })
}

func (c *Collection[V]) tag() tag { return newTag(c.state, c.shape.Slot, form(c.shape.Kind)) }

func (c *Collection[V]) selectChunk(ref chunkRef) {
	s := c.store
	low := NumberKey(ref.low)
	key := s.main.appendTableKey(c.chunkKey[:0], s.main.hash, s.main.row)
	key = append(binary.BigEndian.AppendUint32(key, uint32(c.tag())), low[:]...)
	c.chunkKey = binary.BigEndian.AppendUint32(key, ref.serial)
	c.chunkSet.selectChunk(c.chunkKey)
}

// fetch selects and returns a chunk of a large collection. It reads the chunk from the tables if necessary.
func (c *Collection[V]) fetch(number int) *chunk[V] {
	ref := c.inline().directory.chunks[number-1]
	c.selectChunk(ref)
	in := field[chunk[V]](c.chunkSet.row, c.chunkAt)
	if len(in.items) != int(ref.items) {
		c.store.fail(broken(c.store.annotate(c.state, c.store.AppendKey(nil), errors.New("a chunk of its collection is missing"))))
	}
	return in
}

func (c *Collection[V]) fromChunks(order int64) (Position, []Item[V]) {
	c.store.maybeEvict()
	number := max(c.inline().directory.lastBelow(order, c.shape.Kind == Named), 1)
	items := c.fetch(number).items
	if i := search(items, order); i < len(items) {
		return Position{number, i}, items[i:]
	}
	return c.Next(Position{chunk: number})
}

func (l limits) reachedBy(items int, heap int64) bool { return items >= l.items || heap >= l.heap }

// makeRoom returns the number of the chunk in which to insert an item with the given order. It splits a full chunk.
func (c *Collection[V]) makeRoom(order int64) int {
	if row := c.inline(); !row.isLarge() && !c.inlineLimits.reachedBy(len(row.items), row.heap) {
		return 0
	}
	return c.makeRoomInChunks(order)
}

func (c *Collection[V]) makeRoomInChunks(order int64) int {
	c.store.maybeEvict()
	if !c.inline().isLarge() {
		c.moveOutOfRow()
	}
	d := c.inline().directory
	number := d.lastBelow(order, true)
	if number == 0 {
		c.addChunk(0, math.MinInt64, chunk[V]{})
		return 1
	}
	if in := c.fetch(number); c.chunkLimits.reachedBy(len(in.items), in.heap) {
		c.split(number, order)
	}
	return d.lastBelow(order, true)
}

func (c *Collection[V]) moveOutOfRow() {
	row := c.edit(0)
	all := *row
	c.clear(row)
	row.extras = &extras{directory: &directory{items: len(all.items)}}
	c.store.bytes += row.bytes()
	c.addChunk(0, math.MinInt64, all)
}

// addChunk inserts a chunk after the chunk whose number is after.
func (c *Collection[V]) addChunk(after int, low int64, content chunk[V]) {
	row := c.edit(0)
	ref := chunkRef{low: low, items: int32(len(content.items))}
	charged := row.bytes()
	d := row.directory
	if after > 0 && d.chunks[after-1].low == low {
		ref.serial = d.chunks[after-1].serial + 1
	}
	d.chunks = insertAt(d.chunks, after, ref)
	c.selectChunk(ref)
	added := c.chunkSet.edit()
	*field[chunk[V]](added, c.chunkAt) = content
	added.filled = 1
	c.store.bytes += row.bytes() - charged + content.bytes()
}

// split makes room in a full chunk for an item with the given order. If the item belongs at the end, it adds an empty
// chunk instead of halving this one, so that a list which is only appended to has full chunks.
func (c *Collection[V]) split(number int, order int64) {
	d := c.inline().directory
	in := c.fetch(number)
	if order > in.items[len(in.items)-1].Order && c.shape.Kind != Named {
		c.addChunk(number, order, chunk[V]{})
		return
	}
	half := len(in.items) / 2
	if number < len(d.chunks) { // the new chunk's key must sort before the next chunk's
		half = search(in.items, d.chunks[number].low) / 2
	}
	low := in.items[half].Order
	if c.shape.Kind == Named { // names with the same hash must stay in one chunk
		low &^= nameOffsetBits
		half = search(in.items, low)
	}
	if half == 0 {
		return
	}
	in = c.edit(number)
	front, back := c.copyOf(in, 0, half), c.copyOf(in, half, len(in.items))
	c.store.bytes += front.bytes() - in.bytes()
	*in = front
	d.chunks[number-1].items = int32(half)
	c.addChunk(number, low, back)
}

func (c *Collection[V]) copyOf(from *chunk[V], first, end int) chunk[V] {
	part := chunk[V]{items: slices.Clone(from.items[first:end])}
	if c.shape.Stamps != nil {
		part.ensureExtras()
		part.stamps = slices.Clone(from.stamps[first:end])
	}
	if c.shape.Kind == Named {
		part.ensureExtras()
		start := from.nameOffset(first)
		part.names = slices.Clone(from.names[start:from.nameOffset(end)])
		part.moveNames(0, -start)
	}
	c.measureAll(&part)
	return part
}

// shrink is called after a deletion from the selected chunk. It drops the chunk if it is empty. If a single small chunk
// is left, it moves the items back into the key's row.
func (c *Collection[V]) shrink(number int, in *chunk[V]) {
	row := c.edit(0)
	d := row.directory
	if len(in.items) == 0 {
		c.dropSelectedChunk()
		charged := row.bytes()
		d.chunks = Without(d.chunks, number-1, 1)
		c.store.bytes += row.bytes() - charged
	}
	switch {
	case len(d.chunks) == 0:
		c.clear(row)
		c.emptyRow()
	case len(d.chunks) == 1 && !c.inlineLimits.reachedBy(4*d.items, 4*c.fetch(1).heap):
		rest := *c.edit(1)
		c.dropSelectedChunk()
		c.clear(row)
		*row = rest
		c.store.bytes += rest.bytes()
	}
}

func (c *Collection[V]) dropSelectedChunk() {
	c.clear(field[chunk[V]](c.chunkSet.row, c.chunkAt))
	c.chunkSet.row.filled = 0
	c.chunkSet.freeIfEmpty()
}

func (d *directory) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(d.chunks)))
	var last int64
	for _, ref := range d.chunks {
		dst = binary.AppendVarint(dst, ref.low-last)
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(ref.serial)), uint64(ref.items))
		last = ref.low
	}
	return dst
}

func decodeDirectory(payload []byte) (*directory, error) {
	in := decoder{rest: payload}
	d := &directory{chunks: make([]chunkRef, in.count())}
	var low int64
	for i := range d.chunks {
		low += in.varint()
		d.chunks[i] = chunkRef{low, uint32(in.uvarint()), int32(in.uvarint())}
		d.items += int(d.chunks[i].items)
	}
	return d, in.err()
}
