package store

import (
	"math"
	"reflect"

	"github.com/weir-io/weir/internal/codec"
)

// Kind says what a collection's items are to a reader of snapshots.
type Kind form

// Numbered items are entries whose subkey is their order, and Named ones entries with any subkey.
// Parts continue values that are too large to lie in one piece. Hidden items are no entries.
const (
	Numbered = Kind(numberedForm)
	Named    = Kind(namedForm)
	Parts    = Kind(partsForm)
	Hidden   = Kind(hiddenForm)
)

// Shape describes a Collection.
type Shape struct {
	Kind Kind
	// Slot, from 0 to 3, tells the collections of one state apart.
	Slot int
	// Stamps, if set, gives each item a time, which is an entry of that state.
	Stamps *State
	// Encoded says that each value is a string which holds a value of the state, encoded.
	Encoded bool
	// Inline, if set, is how many items may lie in a key's row. Otherwise a few hundred light ones do.
	Inline int
}

// Collection is a column with a sorted sequence of items for each key. Its methods act on the key that its Store has selected.
//
// A small one lies in the key's row. A large one is cut into chunks, which are rows of their own.
// So it may outgrow memory, and touching one item costs the same however many there are.
type Collection[V any] struct {
	store              *Store
	inlineAt, chunkAt  uintptr
	weighed, emptied   bool
	shape              Shape
	inlineMost, chunks limits
	// Version changes whenever an item of any key is added, removed or changed.
	Version uint64

	// The hash of the name that was last looked for, and where it was.
	soughtOrder int64
	soughtIndex int

	// The value between Edit and Edited, its chunk, and its weight before.
	editing       *V
	editingIn     *chunk[V]
	editingWeight int

	state    *State
	codec    *codec.Codec[V]
	strings  codec.Interner[V]
	chunkSet rowSet
	chunkKey []byte
	_        apart
}

// limits say when a chunk is full.
type limits struct {
	items int
	heap  int64
}

// Position is the place of an item. It is valid until an item is added or removed.
type Position struct {
	// chunk counts from 1, and is 0 for the row itself.
	chunk, index int
}

// Plus returns the position of a later item among those that came with p.
func (p Position) Plus(items int) Position { return Position{p.chunk, p.index + items} }

// NewCollection adds a column to a state.
func NewCollection[V any](s *Store, state *State, shape Shape, values *codec.Codec[V]) *Collection[V] {
	const itemsBytes, itemsInRow, itemsInChunk = 64 << 10, 256, 128
	c := &Collection[V]{store: s, weighed: !values.Fixed(), shape: shape, state: state, codec: values, strings: values.Interner()}
	fitting := max(itemsBytes/int((&chunk[V]{items: make([]Item[V], 1)}).bytes()), 1)
	c.inlineMost = limits{min(fitting, itemsInRow), itemsBytes}
	c.chunks = limits{min(fitting, itemsInChunk), itemsBytes}
	if shape.Inline > 0 {
		c.inlineMost = limits{shape.Inline, MaxValueBytes / 4}
	}
	c.chunkSet.init(s, false)
	c.inlineAt, c.chunkAt = addField[chunk[V]](&s.main.layout), addField[chunk[V]](&c.chunkSet.layout)
	s.main.columns = append(s.main.columns, collectionColumn[V]{c, c.inlineAt})
	c.chunkSet.columns = []column{collectionColumn[V]{c, c.chunkAt}}
	l := &s.main.layout
	if shape.Kind != Parts {
		l.pointers.note(reflect.TypeFor[[]Item[V]](), c.inlineAt)
	}
	if shape.Kind == Named || shape.Stamps != nil {
		l.pointers.note(reflect.TypeFor[*extras](), c.inlineAt+extrasOffset)
		l.extras = append(l.extras, c.inlineAt+extrasOffset)
	}
	return c
}

func (c *Collection[V]) inline() *chunk[V] { return field[chunk[V]](c.store.main.row, c.inlineAt) }

// open returns a chunk to be read.
func (c *Collection[V]) open(number int) *chunk[V] {
	if number == 0 {
		return c.inline()
	}
	return c.fetch(number)
}

// edit returns a chunk to be changed.
func (c *Collection[V]) edit(number int) *chunk[V] {
	c.Version++
	if number == 0 {
		return field[chunk[V]](c.store.main.edit(), c.inlineAt)
	}
	c.fetch(number)
	return field[chunk[V]](c.chunkSet.edit(), c.chunkAt)
}

// Name returns that of its state.
func (c *Collection[V]) Name() string { return c.state.Name }

// Len returns the number of items.
func (c *Collection[V]) Len() int {
	row := c.inline()
	if row.isLarge() {
		return row.directory.items
	}
	return len(row.items)
}

// Inline returns all the items if they lie in the row. Their values may be changed in place if the row has been, and then Reweigh must follow.
func (c *Collection[V]) Inline() (items []Item[V], ok bool) {
	row := c.inline()
	return row.items, !row.isLarge()
}

// Reweigh takes note of the memory that the items in the row point at.
func (c *Collection[V]) Reweigh() {
	if c.weighed {
		row := c.inline()
		before := row.heap
		c.weighAll(row)
		c.store.bytes += row.heap - before
	}
}

func (c *Collection[V]) weighAll(in *chunk[V]) {
	in.heap = 0
	for i := 0; c.weighed && i < len(in.items); i++ {
		in.heap += int64(c.codec.Footprint(&in.items[i].Value))
	}
}

// From returns the first item whose order is at least the given one, and some of those after it.
// It returns none if there is no such item. They must not be changed, and are current for as long as Version stays.
func (c *Collection[V]) From(order int64) (Position, []Item[V]) {
	row := c.inline()
	if row.isLarge() {
		return c.fromChunks(order)
	}
	i := search(row.items, order)
	return Position{0, i}, row.items[i:]
}

// Lookup finds the item with an order, in a collection where no two have the same.
func (c *Collection[V]) Lookup(order int64) (Position, bool) {
	p, items := c.From(order)
	return p, len(items) > 0 && items[0].Order == order
}

// First is From for the first item of all.
func (c *Collection[V]) First() (Position, []Item[V]) {
	row := c.inline()
	if row.isLarge() {
		return c.fromChunks(math.MinInt64)
	}
	return Position{}, row.items
}

// Next returns the items that follow those which came with a position.
func (c *Collection[V]) Next(p Position) (Position, []Item[V]) {
	if p.chunk == 0 || p.chunk == len(c.inline().directory.chunks) {
		return Position{}, nil
	}
	c.store.relieveIfGrown()
	return Position{p.chunk + 1, 0}, c.fetch(p.chunk + 1).items
}

// Last returns the last item, or nil.
func (c *Collection[V]) Last() (Position, *Item[V]) {
	in := c.inline()
	number := 0
	if in.isLarge() {
		number = len(in.directory.chunks)
		in = c.fetch(number)
	}
	if len(in.items) == 0 {
		return Position{}, nil
	}
	last := len(in.items) - 1
	return Position{number, last}, &in.items[last]
}

// CountBefore returns how many items lie before a position.
func (c *Collection[V]) CountBefore(p Position) int {
	count := p.index
	if p.chunk > 0 {
		for _, ref := range c.inline().directory.chunks[:p.chunk-1] {
			count += int(ref.items)
		}
	}
	return count
}

// Stamps returns those of the items that came with a position.
func (c *Collection[V]) Stamps(p Position) []int64 { return c.open(p.chunk).stamps[p.index:] }
