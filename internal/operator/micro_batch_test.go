package operator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/racetest"
	"github.com/weir-io/weir/jobs"
)

// A filter between a source and its exchange makes the records go one by one.
func TestMicroBatchesGiveWhatSingleRecordsGive(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		var input scriptedSource
		for now, steps := int64(0), 1+random.IntN(600); len(input) < 6; {
			b := jobs.Batch[int64, int]{Split: []string{"a", "b"}[random.IntN(2)]}
			for range random.IntN(700) {
				if random.IntN(steps) == 0 {
					now += 5
				}
				b.Records = append(b.Records, now-random.Int64N(3))
			}
			input = append(input, b)
		}
		seen := func(filtered bool) (all []string) {
			p := startPair(t, input, func(in jobs.Stream[int64]) {
				if filtered {
					in = jobs.Filter(in, func(int64) bool { return true })
				}
				jobs.Process(jobs.KeyBy(in, func(n int64) string { return fmt.Sprint(n % 7) }), "op", func(c *jobs.Context[string, int], n int64) error {
					all = append(all, fmt.Sprint(c.Key(), n, c.Time(), c.Watermark()))
					return nil
				})
			})
			for range input {
				p.read()
			}
			return all
		}
		if inRuns, singly := seen(false), seen(true); len(singly) == 0 || !slices.Equal(inRuns, singly) {
			t.Fatalf("seed %d: %d records in runs differ from %d one by one", seed, len(inRuns), len(singly))
		}
	}
}

func TestAFailureInAMicroBatchNamesItsRecord(t *testing.T) {
	records := slices.Repeat([]int64{9}, 600)
	records[400] = 0
	p := startPair(t, scriptedSource{{Split: "a", Records: records}}, func(in jobs.Stream[int64]) {
		jobs.Process(jobs.KeyBy(in, func(n int64) int64 { return 1 / n }), "op", func(*jobs.Context[int64, int], int64) error { return nil })
	})
	_, _, err := p.source.Feed().Read(func(b operator.Batch) { p.source.Offer(0, b) })
	p.must(err)
	if _, err := p.source.Work(); err == nil || !strings.Contains(err.Error(), "record 401 ") || !strings.Contains(err.Error(), "a:401") {
		t.Fatalf("got %v, want record 401 to be named, and how to skip it", err)
	}
}

type discard struct{}

func (discard) Write(context.Context, []int64) error { return nil }
func (discard) Flush(context.Context) error          { return nil }
func (discard) Close() error                         { return nil }

// From a source's batch through the exchange and the state to a sink, once the keys have their slots.
func TestRecordsAllocateNothing(t *testing.T) {
	counts := jobs.Value[string, [2]int64]("counts")
	names := []string{"a", "a key that is too long for its slot"}
	count := func(in jobs.Stream[int64]) jobs.Stream[int64] {
		return jobs.Process(jobs.KeyBy(in, func(n int64) string { return names[n%2] }), "op", func(c *jobs.Context[string, int64], n int64) error {
			sums := counts.Get(c)
			counts.Set(c, [2]int64{sums[0] + 1, sums[1] + n})
			c.Emit(sums[0])
			return nil
		}, counts)
	}
	for name, declare := range map[string]func(jobs.Stream[int64]) jobs.Stream[int64]{
		"in runs": count,
		"one by one": func(in jobs.Stream[int64]) jobs.Stream[int64] {
			return count(jobs.Filter(in, func(n int64) bool { return n >= 0 }))
		},
		"windows": func(in jobs.Stream[int64]) jobs.Stream[int64] {
			sum := jobs.Aggregator[int64, int64]{Add: func(sum *int64, n int64) error { *sum += n; return nil }}
			return jobs.Aggregate(byValue(in), "op", jobs.Tumbling(time.Hour), sum, func(*jobs.Context[int64, int64], jobs.Window, int64) error { return nil })
		},
	} {
		const rounds, each = 20, 4000
		records := make([]int64, each)
		for i := range records {
			records[i] = int64(i % 100)
		}
		p := startPairOf(t, 64<<10, slices.Repeat(scriptedSource{{Split: "a", Records: records}}, 3*rounds+1), func(in jobs.Stream[int64]) {
			declare(in).To("out", jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[int64], error) { return discard{}, nil }))
		})
		// A round has a few batches, and each of those may allocate.
		allocations := testing.AllocsPerRun(rounds, func() { p.read() })
		// The race detector has pools drop batches at random, which are grown anew. What a record allocates shows even in the best round.
		for i := 0; racetest.Enabled && i < rounds; i++ {
			allocations = min(allocations, testing.AllocsPerRun(1, func() { p.read() }))
		}
		if allocations > each/100 {
			t.Errorf("%s: %v allocations for %d records", name, allocations, each)
		}
	}
}
