// Package table reads and writes tables: immutable files of sorted entries, like SSTables. Working state, checkpoints
// and savepoints all use them. It is internal to the engine, and not an API for other programs.
//
// A table has numbered sections, each sorted by key. A section is stored as one or more partitions. Fixed-size numbers
// are little-endian.
//
//	table:           | partition | ... | partition | top index | size of the top index (4) | magic (8) |
//	partition:       | partition index | block | ... | block |
//	block:           | entry | ... | entry |
//	entry:           | key size (uvarint) | value size + 1, or 0 if deleted (uvarint) | key | value |
//	partition index: | blocks (4) | filter size (4) | filter | handle | ... | handle | rest of each fence |
//	handle:          | first 4 bytes of the fence | end of the rest (4) | end of the block (4) | CRC32C of the block (4) |
//	top index:       for each partition, as uvarints: its section, the size and CRC32C of its index, the size
//	                 of its blocks, its entries, its deletions and the size of its fence; and then that fence
//
// A block's fence is a separator key: it is greater than every key in the section's earlier blocks, and not greater
// than the block's first key. A partition's fence is that of its first block. Only the top index has to stay in memory.
//
// Every byte is checked before it is used. Info holds the checksum of the top index, the top index those of the
// partition indexes, and each partition index those of its blocks.
package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sort"
)

const (
	magic       = "weirtab2"
	footerBytes = 4 + len(magic)
	// MinKeyBytes is the minimum size of a key. Searches are fastest if keys differ in their first four bytes.
	MinKeyBytes = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// DamageError says that a table does not hold what was written to it.
type DamageError string

func (e DamageError) Error() string { return string(e) }

func damaged(format string, args ...any) error { return DamageError(fmt.Sprintf(format, args...)) }

// Info is what must be kept outside a table in order to open and check it.
type Info struct {
	Size int64
	// Checksum is the CRC32C of the whole table.
	Checksum                 uint32
	IndexSize, IndexChecksum uint32
}

// Table is the top index of a table. It never changes, so goroutines may share it.
type Table struct {
	Info
	partitions []partition
	// starts has one number for each partition: its section in the high half, and the first four bytes of its fence in
	// the low half. Most searches need nothing else.
	starts []uint64
}

type partition struct {
	fence                    string
	offset, blocksSize       int64
	indexSize, indexChecksum uint32
	entries, deletions       uint32
}

func (p *partition) blocksOffset() int64 { return p.offset + int64(p.indexSize) }
func (p *partition) end() int64          { return p.blocksOffset() + p.blocksSize }

func startOf(section uint32, key []byte) uint64 {
	return uint64(section)<<32 | uint64(binary.BigEndian.Uint32(key))
}

// Open reads a table's top index.
func Open(from io.ReaderAt, info Info) (*Table, error) {
	tailBytes := int64(info.IndexSize) + int64(footerBytes)
	if info.Size < tailBytes {
		return nil, damaged("it is too short to be a table")
	}
	tail, err := readAt(from, nil, info.Size-tailBytes, tailBytes)
	if err != nil {
		return nil, err
	}
	index, footer := tail[:info.IndexSize], tail[info.IndexSize:]
	if binary.LittleEndian.Uint32(footer) != info.IndexSize || string(footer[4:]) != magic {
		return nil, damaged("its footer is wrong")
	}
	if crc32.Checksum(index, castagnoli) != info.IndexChecksum {
		return nil, damaged("the checksum of its index does not match")
	}
	return parseTopIndex(index, info)
}

func parseTopIndex(index []byte, info Info) (*Table, error) {
	t := &Table{Info: info}
	malformed := damaged("its index does not fit it")
	var offset int64
	for len(index) > 0 {
		var numbers [7]uint32
		for i := range numbers {
			number, size := binary.Uvarint(index)
			if size <= 0 || number>>32 != 0 {
				return nil, malformed
			}
			numbers[i] = uint32(number)
			index = index[size:]
		}
		section := numbers[0]
		fenceSize := int(numbers[6])
		if fenceSize < MinKeyBytes || fenceSize > len(index) {
			return nil, malformed
		}
		p := partition{
			fence: string(index[:fenceSize]), offset: offset, indexSize: numbers[1], indexChecksum: numbers[2],
			blocksSize: int64(numbers[3]), entries: numbers[4], deletions: numbers[5],
		}
		t.partitions = append(t.partitions, p)
		t.starts = append(t.starts, startOf(section, index))
		offset = p.end()
		index = index[fenceSize:]
	}
	if offset+int64(info.IndexSize)+int64(footerBytes) != info.Size || !slices.IsSorted(t.starts) {
		return nil, malformed
	}
	return t, nil
}

// readAt reads size bytes at offset. It reuses buffer if that is large enough.
func readAt(from io.ReaderAt, buffer []byte, offset, size int64) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	n, err := from.ReadAt(buffer, offset)
	switch {
	case n == len(buffer):
		return buffer, nil
	case errors.Is(err, io.EOF):
		return nil, damaged("it ends before byte %d", offset+size)
	}
	return nil, err
}

// firstOf returns the first partition of a section, or of the next one that has any.
func (t *Table) firstOf(section uint32) int {
	i, _ := slices.BinarySearch(t.starts, uint64(section)<<32)
	return i
}

// partitionOf returns the only partition that can hold a key, or -1.
func (t *Table) partitionOf(section uint32, key []byte) int {
	start := startOf(section, key)
	after, tied := slices.BinarySearch(t.starts, start)
	if tied {
		after += sort.Search(len(t.starts)-after, func(i int) bool {
			return t.starts[after+i] > start || t.partitions[after+i].fence > string(key)
		})
	}
	if after == 0 || uint32(t.starts[after-1]>>32) != section {
		return -1
	}
	return after - 1
}

// fractionBefore estimates what fraction of a partition comes before a key. Most keys begin with a hash, so they are
// spread evenly.
func (t *Table) fractionBefore(partition int, key []byte) float64 {
	first := t.starts[partition]
	last := first | math.MaxUint32
	if partition+1 < len(t.starts) {
		last = min(last, t.starts[partition+1])
	}
	return float64(binary.BigEndian.Uint32(key)-uint32(first)) / float64(last-first+1)
}

// Extent describes some consecutive sections of a table.
type Extent struct {
	Offset, Size       int64
	Entries, Deletions int64
}

// Extent describes the sections from first up to, but not including, end.
func (t *Table) Extent(first, end uint32) (e Extent) {
	for i, p := range t.partitions[t.firstOf(first):t.firstOf(end)] {
		if i == 0 {
			e.Offset = p.offset
		}
		e.Size = p.end() - e.Offset
		e.Entries += int64(p.entries)
		e.Deletions += int64(p.deletions)
	}
	return e
}

// Copy verifies the checksums of the sections from first up to, but not including, end, and writes their bytes to out.
func (t *Table) Copy(out io.Writer, from io.ReaderAt, first, end uint32) (err error) {
	var content []byte
	for i := t.firstOf(first); i < t.firstOf(end); i++ {
		p := &t.partitions[i]
		if content, err = readAt(from, content, p.offset, p.end()-p.offset); err != nil {
			return err
		}
		index, err := p.parseIndex(content[:p.indexSize])
		if err != nil {
			return err
		}
		if err := index.checkBlocks(p, content[p.indexSize:], 0, index.blocks()); err != nil {
			return err
		}
		if _, err := out.Write(content); err != nil {
			return err
		}
	}
	return nil
}
