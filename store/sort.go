package store

import "math/bits"

// rank stands for an entry while sorting.
type rank struct {
	order  uint64
	offset int
}

const maxDigitBits = 11

// sortRanks is a stable radix sort on the bits of the orders that vary. It returns the sorted ranks, and room for the next call.
func sortRanks(ranks, spare []rank) (sorted, room []rank) {
	var varying uint64
	for _, r := range ranks {
		varying |= r.order ^ ranks[0].order
	}
	if cap(spare) < len(ranks) {
		spare = make([]rank, cap(ranks))
	}
	spare = spare[:len(ranks)]
	// A wider digit saves passes, and pays once there are more ranks than digits.
	width := min(max(bits.Len(uint(len(ranks)))-1, 6), maxDigitBits)
	for varying != 0 {
		shift := bits.TrailingZeros64(varying)
		mask := uint64(1)<<width - 1
		distribute(spare, ranks, shift, mask)
		ranks, spare, varying = spare, ranks, varying&^(mask<<shift)
	}
	return ranks, spare
}

// distribute copies ranks in the order of one digit, and keeps the order of those in which it is equal.
func distribute(dst, ranks []rank, shift int, mask uint64) {
	var starts [1 << maxDigitBits]uint32
	shift &= 63
	mask = mask & (1<<maxDigitBits - 1) // spares the loops their checks
	for _, r := range ranks {
		starts[r.order>>shift&mask]++
	}
	sum := uint32(0)
	for digit, count := range starts[:mask+1] {
		starts[digit] = sum
		sum += count
	}
	for _, r := range ranks {
		next := &starts[r.order>>shift&mask]
		at := *next
		dst[at] = r
		*next = at + 1
	}
}
