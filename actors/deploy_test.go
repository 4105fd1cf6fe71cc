package actors

import (
	"slices"
	"testing"
)

func TestSubtasksAreSpreadEvenly(t *testing.T) {
	for workers := 1; workers <= 5; workers++ {
		place, total := placement{workers: workers}, make([]int, workers)
		for _, parallelism := range []int{4, 4, 1, 7, 1, 2, 10} {
			ofVertex := make([]int, workers)
			for index := range parallelism {
				worker := place.next(index, parallelism)
				ofVertex[worker]++
				total[worker]++
			}
			if slices.Max(ofVertex)-slices.Min(ofVertex) > 1 || slices.Max(total)-slices.Min(total) > 1 {
				t.Fatalf("a vertex is spread as %v, and the job so far as %v", ofVertex, total)
			}
		}
	}
}
