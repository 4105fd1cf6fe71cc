package store

import (
	"slices"
	"unsafe"
)

// Item is one element of a Collection.
type Item[V any] struct {
	Value V
	// Order is the item's sort key. In a Named collection its high half is the hash of the item's name, and its low
	// half is the offset of the name in the chunk's names.
	Order int64
}

// chunk holds consecutive items of a collection. The chunk in a key's row holds either all the items, or a directory of
// the chunks that hold them.
type chunk[V any] struct {
	items []Item[V]
	// extras is nil unless the collection has names, stamps or a directory.
	*extras
	// heap is the number of bytes that the values point to.
	heap int64
}

type extras struct {
	// names has the items' names, in the order of the items.
	names     []byte
	stamps    []int64 // one for each item, or none
	directory *directory
}

func (c *chunk[V]) isLarge() bool { return c.extras != nil && c.directory != nil }

func (c *chunk[V]) isEmpty() bool { return len(c.items) == 0 && !c.isLarge() }

func (c *chunk[V]) ensureExtras() {
	if c.extras == nil {
		c.extras = new(extras)
	}
}

func (c *chunk[V]) bytes() int64 {
	total := c.heap
	if len(c.items) > 0 {
		total += int64(cap(c.items)) * int64(unsafe.Sizeof(Item[V]{}))
	}
	if c.extras != nil {
		total += c.extras.bytes()
	}
	return total
}

func (e *extras) bytes() int64 {
	total := int(unsafe.Sizeof(*e)) + cap(e.names) + 8*cap(e.stamps)
	if e.directory != nil {
		total += cap(e.directory.chunks) * int(unsafe.Sizeof(chunkRef{}))
	}
	return int64(total)
}

// search returns the index of the first item whose order is at least the given one.
func search[V any](items []Item[V], order int64) int {
	low, high := 0, len(items)
	if high == 0 || items[high-1].Order < order {
		return high
	}
	if items[0].Order >= order {
		return 0
	}
	for low < high {
		middle := int(uint(low+high) / 2)
		if items[middle].Order < order {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// searchAfter returns the index of the first item whose order is above the given one.
func searchAfter[V any](items []Item[V], order int64) int {
	if len(items) == 0 || items[len(items)-1].Order <= order {
		return len(items)
	}
	return search(items, order+1)
}

// insertAt inserts an element at index i. It grows a long slice by only a quarter, since most collections soon stop
// growing.
func insertAt[E any](list []E, i int, element E) []E {
	if len(list) == cap(list) {
		room := min(len(list), 4) + len(list)/4
		list = append(slices.Grow([]E(nil), len(list)+max(room, 1)), list...)
	}
	list = list[:len(list)+1]
	if i < len(list)-1 {
		copy(list[i+1:], list[i:])
	}
	list[i] = element
	return list
}

// Without removes n elements, starting at index i. Removing from the front of a long slice copies nothing. If most of
// the capacity ends up unused, it returns a smaller slice.
func Without[E any](list []E, i, n int) []E {
	const short = 32
	if i == 0 && len(list)-n > short {
		clear(list[:n])
		return list[n:]
	}
	list = slices.Delete(list, i, i+n)
	if cap(list) > 4*len(list)+short {
		return append(slices.Grow([]E(nil), 2*len(list)), list...)
	}
	return list
}
