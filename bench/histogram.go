package bench

import (
	"math"
	"time"
)

// histogram counts delays in steps of histogramStep.
type histogram []uint64

const histogramStep = 100 * time.Microsecond

func (h *histogram) add(delay time.Duration) {
	step := int(max(delay, 0) / histogramStep)
	if step >= len(*h) {
		*h = append(*h, make(histogram, step+1-len(*h))...)
	}
	(*h)[step]++
}

func sumOf(all []histogram) (sum histogram) {
	for _, h := range all {
		sum = append(sum, make(histogram, max(len(h)-len(sum), 0))...)
		for step, count := range h {
			sum[step] += count
		}
	}
	return sum
}

// quantile returns the delay, in milliseconds and rounded up to a step, below which the given fraction of the delays
// lies.
func (h histogram) quantile(share float64) float64 {
	var total, below uint64
	for _, count := range h {
		total += count
	}
	for step, count := range h {
		if below += count; below >= uint64(math.Ceil(share*float64(total))) {
			return float64(time.Duration(step+1)*histogramStep) / float64(time.Millisecond)
		}
	}
	return 0
}
