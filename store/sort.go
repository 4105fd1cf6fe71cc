package store

import "math/bits"

// sortKey stands for an entry during a sort. offset locates the entry in its buffer.
type sortKey struct {
	order  uint64
	offset int
}

const maxDigitBits = 11

// radixSort sorts keys by order. It is stable, and skips the bits that are the same in all keys. It needs a second
// buffer, and returns the unused one for the next call.
func radixSort(keys, spare []sortKey) (sorted, room []sortKey) {
	var varying uint64
	for _, r := range keys {
		varying |= r.order ^ keys[0].order
	}
	if cap(spare) < len(keys) {
		spare = make([]sortKey, cap(keys))
	}
	spare = spare[:len(keys)]
	// A wider digit saves passes, but pays only if there are more keys than values of a digit.
	width := min(max(bits.Len(uint(len(keys)))-1, 6), maxDigitBits)
	for varying != 0 {
		shift := bits.TrailingZeros64(varying)
		mask := uint64(1)<<width - 1
		distribute(spare, keys, shift, mask)
		keys, spare = spare, keys
		varying &^= mask << shift
	}
	return keys, spare
}

// distribute is one pass of the sort: it copies the keys to dst, stably sorted by one digit.
func distribute(dst, keys []sortKey, shift int, mask uint64) {
	var starts [1 << maxDigitBits]uint32
	shift &= 63
	mask &= 1<<maxDigitBits - 1 // lets the compiler drop the bounds checks below
	for _, r := range keys {
		starts[r.order>>shift&mask]++
	}
	sum := uint32(0)
	for digit, count := range starts[:mask+1] {
		starts[digit] = sum
		sum += count
	}
	for _, r := range keys {
		next := &starts[r.order>>shift&mask]
		at := *next
		dst[at] = r
		*next = at + 1
	}
}
