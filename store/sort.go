package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// rank stands for an entry while sorting, since values may be large.
type rank struct {
	// prefix is the first eight bytes in which the keys can differ, padded with zeros.
	prefix uint64
	slot   uint32
}

var rankPool = sync.Pool{New: func() any { return new([]rank) }}

func prefixOf(key []byte) uint64 {
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// sortRanks is a radix sort on the bytes of the prefixes that vary. It compares
// keys only where prefixes are equal. Key appends a slot's key.
func sortRanks(ranks, spare []rank, key func(dst []byte, slot uint32) []byte) []rank {
	var varying uint64
	for _, r := range ranks {
		varying |= r.prefix ^ ranks[0].prefix
	}
	for shift := 0; varying>>shift != 0; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}
		var starts [256]uint32
		for _, r := range ranks {
			starts[byte(r.prefix>>shift)]++
		}
		sum := uint32(0)
		for digit, count := range starts {
			starts[digit], sum = sum, sum+count
		}
		for _, r := range ranks {
			spare[starts[byte(r.prefix>>shift)]] = r
			starts[byte(r.prefix>>shift)]++
		}
		ranks, spare = spare, ranks
	}
	var a, b []byte
	for start, end := 0, 0; start < len(ranks); start = end {
		for end++; end < len(ranks) && ranks[end].prefix == ranks[start].prefix; {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(ranks[start:end], func(x, y rank) int {
				a, b = key(a[:0], x.slot), key(b[:0], y.slot)
				return bytes.Compare(a, b)
			})
		}
	}
	return ranks
}
