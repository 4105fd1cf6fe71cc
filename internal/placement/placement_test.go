package placement

import (
	"slices"
	"testing"
)

const megabyte, gigabyte = 1_000_000, 1_000_000_000

func TestWorkersShareHalfOfTheMemoryAsTheyComeAndGo(t *testing.T) {
	pool := Pool{Usable: func() int64 { return 9 * gigabyte }}
	var first, second int64
	mustHave := func(share, want int64) {
		t.Helper()
		if share != want {
			t.Fatalf("the share is %d, want %d", share, want)
		}
	}
	pool.Join(0, func(share int64) { first = share })
	mustHave(first, 2900*megabyte) // 1.5 × 2900 + 150 = 4500
	leavers := []func(){pool.Join(0, func(share int64) { second = share })}
	mustHave(first, 1400*megabyte)
	mustHave(second, 1400*megabyte)

	leavers = append(leavers, pool.Join(600*megabyte, nil), pool.Join(0, nil))
	mustHave(first, 1000*megabyte)
	leavers = append(leavers, pool.Join(1<<60-1, nil))
	mustHave(first, leastDefaultStateMemory)

	for _, leave := range leavers {
		leave()
	}
	mustHave(first, 2900*megabyte)
}

func TestWorkGoesWhereThereIsMemoryAndNotWhereThereAreFewWorkers(t *testing.T) {
	small, large := Demand(0), Demand(4*gigabyte)
	loads := []Load{{"one large", 16 * gigabyte, large}, {"five small", 16 * gigabyte, 5 * small}, {"tiny and empty", 2 * gigabyte, 0}}
	if got, want := Assign(loads, []int64{large, small, large}), []string{"five small", "tiny and empty", "one large"}; !slices.Equal(got, want) {
		t.Errorf("they go to %q, want %q", got, want)
	}
}

func TestNoMoveIsWorthUndoing(t *testing.T) {
	for here := range int64(10) {
		for there := range int64(10) {
			from, to := Load{"from", 10, here + 1}, Load{"to", 20, there}
			if Improves(from, to, 1) && Improves(Load{"to", 20, there + 1}, Load{"from", 10, here}, 1) {
				t.Errorf("a job goes back and forth between %v and %v", from, to)
			}
		}
	}
	if !Improves(Load{"from", 10, 2}, Load{"to", 10, 0}, 1) || Improves(Load{"from", 10, 1}, Load{"to", 10, 0}, 1) {
		t.Error("an empty node should get one of two jobs, and not another node's only job")
	}
}
