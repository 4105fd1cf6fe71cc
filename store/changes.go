package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weir-io/weir/store/table"
)

// changes buffers the encoded rows of one key group during a flush, unsorted. Each row is
//
//	| size of the key (2) | size of the value, or 0 if deleted (4) | key | value |
type changes struct {
	group           int
	data            []byte
	sortKeys, spare []sortKey
	// isPart is set if more changes of the same group may follow.
	isPart bool
}

const changeHeaderBytes = 6

var changesPool = sync.Pool{New: func() any { return new(changes) }}

// newChanges returns a buffer with room for the given number of rows, of about rowBytes each.
func newChanges(group, rows, rowBytes int) *changes {
	c := changesPool.Get().(*changes)
	c.group = group
	c.data = slices.Grow(c.data[:0], min(rows*rowBytes, maxQueued))
	c.sortKeys = slices.Grow(c.sortKeys[:0], rows)
	return c
}

func (c *changes) release() {
	if cap(c.data) <= maxQueued {
		changesPool.Put(c)
	}
}

func (c *changes) bytes() int64 {
	const sortKeyBytes = 16
	return int64(len(c.data) + sortKeyBytes*len(c.sortKeys))
}

// add encodes a row, and returns by how many bytes the buffer grew.
func (c *changes) add(set *rowSet, hash uint32, row *header) int64 {
	data := set.appendTableKey(append(c.data, 0, 0, 0, 0, 0, 0), hash, row)
	keyEnd := len(data)
	if row.filled > 0 {
		data = set.appendRow(data, row)
	}
	return c.endRow(data, keyEnd)
}

// addTombstone is add for a row that is deleted, given its table key.
func (c *changes) addTombstone(key []byte) int64 {
	data := append(append(c.data, 0, 0, 0, 0, 0, 0), key...)
	return c.endRow(data, len(data))
}

// endRow takes data, which is c.data and one more row, and fills in that row's header.
func (c *changes) endRow(data []byte, keyEnd int) int64 {
	before := c.bytes()
	start := len(c.data)
	binary.LittleEndian.PutUint16(data[start:], uint16(keyEnd-start-changeHeaderBytes))
	binary.LittleEndian.PutUint32(data[start+2:], uint32(len(data)-keyEnd))
	c.data = data
	c.sortKeys = append(c.sortKeys, sortKey{uint64(binary.BigEndian.Uint32(data[start+changeHeaderBytes:])), start})
	return c.bytes() - before
}

func (c *changes) entry(r sortKey) table.Entry {
	data := c.data[r.offset:]
	keyEnd := changeHeaderBytes + int(binary.LittleEndian.Uint16(data))
	value := data[keyEnd:][:binary.LittleEndian.Uint32(data[2:])]
	return table.Entry{Key: data[changeHeaderBytes:keyEnd], Value: value, Deleted: len(value) == 0}
}

// addTo sorts the rows, and adds them to a table.
func (c *changes) addTo(b *builder) error {
	c.sortKeys, c.spare = radixSort(c.sortKeys, c.spare)
	for first, end := 0, 1; first < len(c.sortKeys); first, end = end, end+1 {
		for end < len(c.sortKeys) && c.sortKeys[end].order == c.sortKeys[first].order {
			end++
		}
		if end > first+1 {
			slices.SortFunc(c.sortKeys[first:end], func(x, y sortKey) int { return bytes.Compare(c.entry(x).Key, c.entry(y).Key) })
		}
		for _, r := range c.sortKeys[first:end] {
			row := c.entry(r)
			if err := b.add(c.group, &row); err != nil {
				return err
			}
		}
	}
	return nil
}
