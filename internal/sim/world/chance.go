package world

import (
	"math"
	"math/rand/v2"
	"time"
)

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

func oneIn(n int) bool { return rand.IntN(n) == 0 }

func pick[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

// between returns a time that is as likely to be in one order of magnitude as in another.
func between(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), rand.Float64()))
}

// weighted is a choice, and how likely it is.
type weighted[T any] struct {
	weight int
	choice T
}

// favour returns choices with new weights. Some become 0 and some large, so that each seed has a character of its own.
func favour[T any](choices []weighted[T]) []weighted[T] {
	favoured := make([]weighted[T], len(choices))
	for i, c := range choices {
		favoured[i] = weighted[T]{c.weight * pick(0, 1, 1, 4), c.choice}
	}
	favoured[rand.IntN(len(favoured))].weight++
	return favoured
}

func pickWeighted[T any](choices []weighted[T]) T {
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	left := rand.IntN(total)
	for _, c := range choices[:len(choices)-1] {
		if left < c.weight {
			return c.choice
		}
		left -= c.weight
	}
	return choices[len(choices)-1].choice
}
