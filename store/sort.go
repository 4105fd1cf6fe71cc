package store

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// rank stands for an entry while sorting, since values may be large.
type rank struct {
	// prefix is the first eight bytes in which the keys can differ, padded with zeros.
	prefix uint64
	slot   uint32
	meta   uint32 // the slot's
}

func prefixOf(key []byte) uint64 {
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// sortRanks is a radix sort on the bits of the prefixes that vary. It compares
// keys only where prefixes are equal. Key appends a slot's key.
func sortRanks(ranks, spare []rank, key func(dst []byte, slot uint32) []byte) []rank {
	var varying uint64
	for _, r := range ranks {
		varying |= r.prefix ^ ranks[0].prefix
	}
	// A wider digit saves passes, and pays once there are more ranks than digits.
	width := min(max(bits.Len(uint(len(ranks)))-1, 6), maxDigitBits)
	for varying != 0 {
		shift := bits.TrailingZeros64(varying)
		mask := uint64(1)<<width - 1
		distribute(spare, ranks, shift, mask)
		ranks, spare, varying = spare, ranks, varying&^(mask<<shift)
	}
	var a, b []byte
	for end := 1; end < len(ranks); end++ {
		if ranks[end].prefix != ranks[end-1].prefix {
			continue
		}
		start := end - 1
		for end < len(ranks) && ranks[end].prefix == ranks[start].prefix {
			end++
		}
		slices.SortFunc(ranks[start:end], func(x, y rank) int {
			a, b = key(a[:0], x.slot), key(b[:0], y.slot)
			return bytes.Compare(a, b)
		})
	}
	return ranks
}

const maxDigitBits = 11

// distribute copies ranks in the order of one digit, and keeps the order of those in which it is equal.
func distribute(dst, ranks []rank, shift int, mask uint64) {
	var starts [1 << maxDigitBits]uint32
	shift, mask = shift&63, mask&(1<<maxDigitBits-1) // spares the loops their checks
	for _, r := range ranks {
		starts[r.prefix>>shift&mask]++
	}
	sum := uint32(0)
	for digit, count := range starts[:mask+1] {
		starts[digit], sum = sum, sum+count
	}
	for _, r := range ranks {
		next := &starts[r.prefix>>shift&mask]
		at := *next
		dst[at], *next = r, at+1
	}
}
