package store

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/weir-io/weir/keygroups"
)

// A segment is what one flush or merge wrote for one shard: entries in the order
// of their keys, packed into pages that are each one value of the backing. Badger
// costs microseconds for each of its own entries, so a barrier that wrote a
// million keys one by one took seconds.
//
//	page:  | entry | ... | entry |
//	entry: | key size (uvarint) | value size + 1, or 0 if deleted (uvarint) | key | value |
//
// A segment never changes once it is written.
type segment struct {
	prefix  []byte // of its pages' keys, which end in the page's number
	epoch   uint64 // of its newest changes
	entries int
	size    int64
	// deletions are among the entries, and payload is the size of the others' keys and values.
	deletions, payload int

	firsts []byte   // each page's first key, one after another
	ends   []uint32 // of those
	filter filter
}

// A page ends with the entry that reaches either limit. The second keeps searches short, so
// it is left out for a segment that is unlikely to be searched.
const (
	pageBytes   = 4 << 10
	pageEntries = 128
)

func (s *segment) pageKey(dst []byte, page int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, s.prefix...), uint32(page))
}

// pageOf returns the only page that can hold a key, or -1.
func (s *segment) pageOf(key []byte) int {
	return sort.Search(len(s.ends), func(page int) bool {
		start := uint32(0)
		if page > 0 {
			start = s.ends[page-1]
		}
		return bytes.Compare(s.firsts[start:s.ends[page]], key) > 0
	}) - 1
}

func (s *segment) memory() int64 {
	return int64(128 + cap(s.firsts) + 4*cap(s.ends) + 8*len(s.filter))
}

// AppendEntry appends an entry as pages and runs hold it.
func AppendEntry(dst []byte, e *Entry) []byte {
	size := uint64(len(e.Value)) + 1
	if e.Deleted {
		size = 0
	}
	if len(e.Key) < 0x80 && size < 0x80 {
		dst = append(dst, byte(len(e.Key)), byte(size))
	} else {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(e.Key))), size)
	}
	return append(append(dst, e.Key...), e.Value...)
}

// CutEntry reads the entry that b begins with into e, and reports whether there is one.
func CutEntry(b []byte, e *Entry) (rest []byte, ok bool) {
	var keySize, valueSize uint64
	if len(b) >= 2 && b[0]|b[1] < 0x80 {
		keySize, valueSize, b = uint64(b[0]), uint64(b[1]), b[2:]
	} else {
		var n, m int
		if keySize, n = binary.Uvarint(b); n <= 0 {
			return nil, false
		}
		if valueSize, m = binary.Uvarint(b[n:]); m <= 0 {
			return nil, false
		}
		b = b[n+m:]
	}
	if e.Deleted = valueSize == 0; !e.Deleted {
		valueSize--
	}
	if keySize > uint64(len(b)) || valueSize > uint64(len(b))-keySize {
		return nil, false
	}
	e.Key, e.Value = b[:keySize], b[keySize:][:valueSize]
	return b[keySize+valueSize:], true
}

// packer writes one segment.
type packer struct {
	*segment
	put      func(key, value []byte) error
	page     []byte
	inPage   int
	searched bool
	key      []byte
}

func (p *packer) add(e *Entry) error {
	if p.inPage == 0 {
		p.firsts = append(p.firsts, e.Key...)
		p.ends = append(p.ends, uint32(len(p.firsts)))
	}
	if p.filter != nil {
		p.filter.add(keygroups.Hash(e.Key))
	}
	if p.page = AppendEntry(p.page, e); e.Deleted {
		p.deletions++
	} else {
		p.payload += len(e.Key) + len(e.Value)
	}
	if p.inPage++; (p.inPage < pageEntries || !p.searched) && len(p.page) < pageBytes {
		return nil
	}
	return p.endPage()
}

func (p *packer) endPage() error {
	if p.inPage == 0 {
		return nil
	}
	p.key = p.pageKey(p.key[:0], len(p.ends)-1)
	page := p.page
	p.entries, p.size = p.entries+p.inPage, p.size+int64(len(page))
	p.page, p.inPage = page[:0], 0
	return p.put(p.key, page)
}

// filter is a Bloom filter that sets all the bits of a key in one word. At twelve
// bits a key it passes about one absent key in a hundred. A nil one passes all.
type filter []uint64

func newFilter(keys int) filter { return make(filter, keys*12/64+1) }

// place leaves alone the bits of the hash that all the keys of a group share.
func (f filter) place(hash uint64) (word *uint64, bits uint64) {
	mixed := hash * 0x9E3779B97F4A7C15
	bits = 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63) | 1<<(mixed>>34&63)
	return &f[uint64(uint32(hash))*uint64(len(f))>>32], bits
}

func (f filter) add(hash uint64) {
	word, bits := f.place(hash)
	*word |= bits
}

func (f filter) mayHave(hash uint64) bool {
	if f == nil {
		return true
	}
	word, bits := f.place(hash)
	return *word&bits == bits
}
