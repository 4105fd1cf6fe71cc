package store

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// A segment is what one flush or merge wrote for one shard: entries in the order
// of their keys, packed into pages that are each one value of the backing. Badger
// costs microseconds for each of its own entries, so a barrier that wrote a
// million keys one by one took seconds.
//
//	page:  | entry | ... | entry |
//	entry: | key size (uvarint) | value size + 1, or 0 if deleted (uvarint) | key | value |
//
// The keys lack the bytes that they all begin with. A segment never changes once it is written.
type segment struct {
	prefix  []byte // of its pages' keys, which end in the page's number
	common  []byte // what its entries' keys begin with, up to maxCommon bytes
	epoch   uint64 // of its newest changes
	entries int
	size    int64 // with whole keys, so that segments can be compared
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

// maxCommon bounds how much a page grows when its keys are made whole.
const maxCommon = 16

func commonPrefix(a, b []byte) []byte {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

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
	return int64(192 + cap(s.firsts) + 4*cap(s.ends) + 8*len(s.filter))
}

// AppendEntry appends an entry as runs hold it.
func AppendEntry(dst []byte, e *Entry) []byte {
	return append(append(appendSizes(dst, len(e.Key), len(e.Value), e.Deleted), e.Key...), e.Value...)
}

func appendSizes(dst []byte, key, value int, deleted bool) []byte {
	if value++; deleted {
		value = 0
	}
	if key|value < 0x80 {
		return append(dst, byte(key), byte(value))
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(key)), uint64(value))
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

// appendWhole appends a page's entries with their whole keys.
func (s *segment) appendWhole(dst, page []byte) ([]byte, error) {
	if len(s.common) == 0 {
		return append(dst, page...), nil
	}
	for {
		if dst, page = s.appendShort(dst, page); len(page) == 0 {
			return dst, nil
		}
		var e Entry
		var ok bool
		if page, ok = CutEntry(page, &e); !ok {
			return nil, errPageLost
		}
		dst = appendSizes(dst, len(s.common)+len(e.Key), len(e.Value), e.Deleted)
		dst = append(append(append(dst, s.common...), e.Key...), e.Value...)
	}
}

// appendShort is appendWhole for as long as entries are short and dst has room. It moves
// pieces of a fixed size, which take no call, and overwrites what was too much.
func (s *segment) appendShort(dst, page []byte) (_, rest []byte) {
	const short = 16
	var common [maxCommon]byte
	shared, from, to := copy(common[:], s.common), 0, len(dst)
	for dst = dst[:cap(dst)]; from+2+short <= len(page) && to+2+maxCommon+short <= len(dst); {
		in, out := (*[2 + short]byte)(page[from:from+2+short]), (*[2 + maxCommon + short]byte)(dst[to:to+2+maxCommon+short])
		size := int(in[0]) + int(in[1]) - 1
		if in[1] == 0 || size > short {
			break
		}
		body := [short]byte(in[2:])
		out[0], out[1] = in[0]+byte(shared), in[1]
		*(*[maxCommon]byte)(out[2:]) = common
		*(*[short]byte)(out[2+shared:]) = body
		from, to = from+2+size, to+2+shared+size
	}
	return dst[:to], page[from:]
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
