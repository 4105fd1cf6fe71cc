package table

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sort"
)

const (
	indexHeaderBytes = 8
	handleBytes      = 16
	// The offsets of the fields within a handle.
	fenceEndAt, blockEndAt, checksumAt = 4, 8, 12
)

// index is a partition's index. It is searched in its stored form, so loading one costs little more than its checksum.
type index struct {
	filter          filter
	handles, fences []byte
}

func (x *index) blocks() int { return len(x.handles) / handleBytes }

// field returns a field of a block's handle. For block -1 every field is 0.
func (x *index) field(block, at int) uint32 {
	if block < 0 {
		return 0
	}
	return binary.LittleEndian.Uint32(x.handles[block*handleBytes+at:])
}

// end returns the offset at which a block ends, relative to the partition's first block.
func (x *index) end(block int) int64 { return int64(x.field(block, blockEndAt)) }

// readIndex reads and checks a partition's index. It also returns the buffer that holds the index, for reuse.
func (p *partition) readIndex(from io.ReaderAt, buffer []byte) (index, []byte, error) {
	buffer, err := readAt(from, buffer, p.offset, int64(p.indexSize))
	if err != nil {
		return index{}, nil, err
	}
	x, err := p.parseIndex(buffer)
	return x, buffer, err
}

func (p *partition) parseIndex(content []byte) (index, error) {
	if len(content) < indexHeaderBytes || crc32.Checksum(content, castagnoli) != p.indexChecksum {
		return index{}, damaged("the checksum of the index at byte %d does not match", p.offset)
	}
	handles := handleBytes * int(binary.LittleEndian.Uint32(content))
	filterSize := int(binary.LittleEndian.Uint32(content[4:]))
	content = content[indexHeaderBytes:]
	if handles > 0 && filterSize%8 == 0 && filterSize+handles <= len(content) {
		x := index{content[:filterSize], content[filterSize:][:handles], content[filterSize+handles:]}
		if x.fits(p) {
			return x, nil
		}
	}
	return index{}, damaged("the index at byte %d does not fit its blocks", p.offset)
}

func (x *index) fits(p *partition) bool {
	var fenceEnd, blockEnd uint32
	for handle := x.handles; len(handle) >= handleBytes; handle = handle[handleBytes:] {
		nextFence, nextBlock := binary.LittleEndian.Uint32(handle[fenceEndAt:]), binary.LittleEndian.Uint32(handle[blockEndAt:])
		if nextFence < fenceEnd || nextBlock <= blockEnd {
			return false
		}
		fenceEnd = nextFence
		blockEnd = nextBlock
	}
	return int(fenceEnd) == len(x.fences) && int64(blockEnd) == p.blocksSize
}

// blockOf returns the only block that can hold a key, or block 0 if the key is below all blocks. fraction estimates how
// much of the partition comes before the key, and narrows the search.
func (x *index) blockOf(key []byte, fraction float64) int {
	const margin = 3
	low := 1
	high := x.blocks()
	guess := int(fraction * float64(x.blocks()))
	if guess-margin > low && !x.isAbove(guess-margin-1, key) {
		low = guess - margin
	}
	if guess+margin < high && x.isAbove(guess+margin, key) {
		high = guess + margin
	}
	return low + sort.Search(high-low, func(i int) bool { return x.isAbove(low+i, key) }) - 1
}

func (x *index) isAbove(block int, key []byte) bool {
	fence, start := binary.BigEndian.Uint32(x.handles[block*handleBytes:]), binary.BigEndian.Uint32(key)
	return fence > start || fence == start && bytes.Compare(x.restOfFence(block), key[MinKeyBytes:]) > 0
}

func (x *index) restOfFence(block int) []byte {
	return x.fences[x.field(block-1, fenceEndAt):x.field(block, fenceEndAt)]
}

// readBlocks reads and checks the blocks from first up to, but not including, end.
func (x *index) readBlocks(p *partition, from io.ReaderAt, buffer []byte, first, end int) ([]byte, error) {
	buffer, err := readAt(from, buffer, p.blocksOffset()+x.end(first-1), x.end(end-1)-x.end(first-1))
	if err != nil {
		return nil, err
	}
	return buffer, x.checkBlocks(p, buffer, first, end)
}

func (x *index) checkBlocks(p *partition, content []byte, first, end int) error {
	for block := first; block < end; block++ {
		size := x.end(block) - x.end(block-1)
		if crc32.Checksum(content[:size], castagnoli) != x.field(block, checksumAt) {
			return damaged("the checksum of the block at byte %d does not match", p.blocksOffset()+x.end(block-1))
		}
		content = content[size:]
	}
	return nil
}
