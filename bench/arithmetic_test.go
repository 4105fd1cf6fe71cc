package bench

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAModulusAgreesWithDivision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	divisors := []uint64{1, 2, 3, 1 << 20, 1_000_000, 1<<32 - 1, 1<<32 + 1, MaxSize}
	for range 2000 {
		divisors = append(divisors, 1+random.Uint64N(MaxSize)>>random.IntN(60))
	}
	for _, d := range divisors {
		multiple := math.MaxInt64 / d * d
		for _, n := range []uint64{0, d - 1, d, d + 1, multiple - 1, multiple, math.MaxInt64, random.Uint64() >> 1} {
			if got := newModulus(d).of(n); got != n%d {
				t.Fatalf("%d %% %d = %d, want %d", n, d, got, n%d)
			}
		}
	}
}
