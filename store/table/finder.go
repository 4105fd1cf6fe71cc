package table

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"unsafe"
)

// Cache holds the partition indexes and the last blocks that some finders have read. It belongs to one goroutine.
type Cache struct {
	// Limit bounds the bytes of the indexes.
	Limit int64

	bytes   int64
	indexes []cachedIndex
	// spare is the index last read that was not kept, and spareBuffer its memory.
	spare       index
	spareBuffer []byte
	// blocks spare a read for keys that come in order, as those of timers do.
	blocks      [8]cachedBlock
	oldestBlock int
}

type cachedIndex struct {
	finder    *Finder
	partition int
}

func (c cachedIndex) bytes() int64 {
	const overhead = 96
	return int64(c.finder.table.partitions[c.partition].indexSize) + overhead
}

type cachedBlock struct {
	finder  *Finder
	offset  int64
	content []byte
}

// Bytes returns the memory of the indexes that it holds.
func (c *Cache) Bytes() int64 { return c.bytes }

// admits makes room for an index now and then, since most that a full cache took in would leave unused.
func (c *Cache) admits(entry cachedIndex) bool {
	const oneIn = 16
	if c.bytes+entry.bytes() > c.Limit && rand.IntN(oneIn) > 0 {
		return false
	}
	c.trimTo(c.Limit - entry.bytes())
	return c.bytes+entry.bytes() <= c.Limit
}

// Trim drops indexes until the cache is within a Limit that has been lowered.
func (c *Cache) Trim() { c.trimTo(c.Limit) }

func (c *Cache) trimTo(limit int64) {
	for c.bytes > limit && len(c.indexes) > 0 {
		i := rand.IntN(len(c.indexes))
		last := len(c.indexes) - 1
		c.forget(c.indexes[i])
		c.indexes[i] = c.indexes[last]
		c.indexes = slices.Delete(c.indexes, last, last+1)
	}
}

func (c *Cache) forget(entry cachedIndex) {
	c.bytes -= entry.bytes()
	entry.finder.indexes[entry.partition] = index{}
}

// Finder looks up single keys in a table. It belongs to its cache's goroutine.
type Finder struct {
	table   *Table
	from    io.ReaderAt
	cache   *Cache
	aimed   int     // at this partition
	indexes []index // by partition; one that is not in the cache has no handles
}

// NewFinder returns a finder, which must be closed.
func (t *Table) NewFinder(from io.ReaderAt, cache *Cache) *Finder {
	return &Finder{table: t, from: from, cache: cache, indexes: make([]index, len(t.partitions))}
}

// Close takes the finder's indexes and blocks out of its cache.
func (f *Finder) Close() {
	f.cache.indexes = slices.DeleteFunc(f.cache.indexes, func(entry cachedIndex) bool {
		if entry.finder == f {
			f.cache.forget(entry)
		}
		return entry.finder == f
	})
	for i := range f.cache.blocks {
		if block := &f.cache.blocks[i]; block.finder == f {
			block.finder = nil
		}
	}
}

// Lookup is a key to look for in any number of tables.
type Lookup struct {
	section uint32
	key     []byte
	hash    uint64
}

// NewLookup keeps key.
func NewLookup(section uint32, key []byte) Lookup { return Lookup{section, key, filterHash(key)} }

// Aim precedes Find. It returns the address of the first memory that this will read, or 0.
// A caller that prefetches those of several tables waits for them together.
func (f *Finder) Aim(l *Lookup) uintptr {
	f.aimed = f.table.partitionOf(l.section, l.key)
	if f.aimed < 0 || len(f.indexes[f.aimed].filter) == 0 {
		return 0
	}
	word, _ := f.indexes[f.aimed].filter.place(l.hash)
	return uintptr(unsafe.Pointer(unsafe.SliceData(word)))
}

// Find reports whether the table has an entry for a key, and puts it in e. That is valid until the cache is next used.
func (f *Finder) Find(l *Lookup, e *Entry) (bool, error) {
	i := f.aimed
	if i < 0 {
		return false, nil
	}
	x, err := f.index(i)
	if err != nil || !x.filter.mayHave(l.hash) {
		return false, err
	}
	block, err := f.block(&f.table.partitions[i], x, x.blockOf(l.key, f.table.shareBefore(i, l.key)))
	if err != nil {
		return false, err
	}
	start := binary.BigEndian.Uint32(l.key)
	for len(block) > 0 {
		var ok bool
		block, ok = CutEntry(block, e)
		if !ok || len(e.Key) < MinKeyBytes {
			return false, damaged("the partition at byte %d has a malformed entry", f.table.partitions[i].offset)
		}
		if found := binary.BigEndian.Uint32(e.Key); found > start {
			break
		} else if found == start && bytes.Equal(e.Key, l.key) {
			return true, nil
		}
	}
	return false, nil
}

func (f *Finder) index(partition int) (_ *index, err error) {
	if x := &f.indexes[partition]; x.handles != nil {
		return x, nil
	}
	c := f.cache
	p := &f.table.partitions[partition]
	entry := cachedIndex{f, partition}
	if !c.admits(entry) {
		c.spare, c.spareBuffer, err = p.readIndex(f.from, c.spareBuffer)
		return &c.spare, err
	}
	f.indexes[partition], _, err = p.readIndex(f.from, nil)
	if err == nil {
		c.indexes, c.bytes = append(c.indexes, entry), c.bytes+entry.bytes()
	}
	return &f.indexes[partition], err
}

func (f *Finder) block(p *partition, x *index, number int) ([]byte, error) {
	c := f.cache
	offset := p.blocksOffset() + x.end(number-1)
	for i := range c.blocks {
		if b := &c.blocks[i]; b.offset == offset && b.finder == f {
			return b.content, nil
		}
	}
	oldest := &c.blocks[c.oldestBlock]
	oldest.finder = nil
	content, err := x.readBlocks(p, f.from, oldest.content, number, number+1)
	if err == nil && len(content) <= partitionBytes {
		*oldest, c.oldestBlock = cachedBlock{f, offset, content}, (c.oldestBlock+1)%len(c.blocks)
	}
	return content, err
}
