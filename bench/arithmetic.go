package bench

import (
	"math"
	"math/bits"
)

func splitmix64(i uint64) uint64 {
	z := (i + 1) * 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// modulus takes remainders by multiplying, since a 64-bit division can cost more than the rest of an event.
type modulus struct {
	divisor, reciprocal uint64
}

func newModulus(divisor uint64) modulus { return modulus{divisor, math.MaxUint64 / divisor} }

// of returns n % divisor, for both below 2^63.
func (m modulus) of(n uint64) uint64 {
	quotient, _ := bits.Mul64(n, m.reciprocal) // exact, or one too small
	rest := n - quotient*m.divisor
	return min(rest, rest-m.divisor)
}
