package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weir-io/weir/store/table"
)

// changes is encoded rows of one key group, in no order. Each is
//
//	| size of the key (2) | size of the value, or 0 if deleted (4) | key | value |
type changes struct {
	group        int
	data         []byte
	ranks, spare []rank
	// isPart says that more of the group may follow.
	isPart bool
}

const changeHeaderBytes = 6

var spareChanges = sync.Pool{New: func() any { return new(changes) }}

// newChanges makes room for so many rows of some size.
func newChanges(group, rows, rowBytes int) *changes {
	c := spareChanges.Get().(*changes)
	c.group, c.data, c.ranks = group, slices.Grow(c.data[:0], min(rows*rowBytes, mostQueued)), slices.Grow(c.ranks[:0], rows)
	return c
}

func (c *changes) release() {
	if cap(c.data) <= mostQueued {
		spareChanges.Put(c)
	}
}

func (c *changes) bytes() int64 {
	const rankBytes = 16
	return int64(len(c.data) + rankBytes*len(c.ranks))
}

// add encodes a row, and returns the bytes that this has taken.
func (c *changes) add(set *rowSet, hash uint32, row *header) int64 {
	before := c.bytes()
	start := len(c.data)
	data := set.appendTableKey(append(c.data, 0, 0, 0, 0, 0, 0), hash, row)
	keyEnd := len(data)
	if row.filled > 0 {
		data = set.appendRow(data, row)
	}
	binary.LittleEndian.PutUint16(data[start:], uint16(keyEnd-start-changeHeaderBytes))
	binary.LittleEndian.PutUint32(data[start+2:], uint32(len(data)-keyEnd))
	c.data, c.ranks = data, append(c.ranks, rank{uint64(binary.BigEndian.Uint32(data[start+changeHeaderBytes:])), start})
	return c.bytes() - before
}

func (c *changes) entry(r rank) table.Entry {
	data := c.data[r.offset:]
	keyEnd := changeHeaderBytes + int(binary.LittleEndian.Uint16(data))
	value := data[keyEnd:][:binary.LittleEndian.Uint32(data[2:])]
	return table.Entry{Key: data[changeHeaderBytes:keyEnd], Value: value, Deleted: len(value) == 0}
}

// addTo sorts the rows, and adds them to a table.
func (c *changes) addTo(b *builder) error {
	c.ranks, c.spare = sortRanks(c.ranks, c.spare)
	for first, end := 0, 1; first < len(c.ranks); first, end = end, end+1 {
		for end < len(c.ranks) && c.ranks[end].order == c.ranks[first].order {
			end++
		}
		if end > first+1 {
			slices.SortFunc(c.ranks[first:end], func(x, y rank) int { return bytes.Compare(c.entry(x).Key, c.entry(y).Key) })
		}
		for _, r := range c.ranks[first:end] {
			row := c.entry(r)
			if err := b.add(c.group, &row); err != nil {
				return err
			}
		}
	}
	return nil
}
