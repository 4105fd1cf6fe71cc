package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/sim/world"
)

const (
	// In a run of coverageSeeds or more, everything that the simulator counts must happen.
	coverageSeeds = 500
	// One seed in repeatOneIn is run again, to check that it gives the same digest.
	repeatOneIn   = 10
	failuresShown = 20
)

// replay prints a seed's trace and its digest.
func (s simulator) replay(ctx context.Context, seed uint64) error {
	b, err := s.runProcess(ctx, []uint64{seed}, os.Stdout)
	if err != nil {
		return err
	}
	r := b.results[0]
	fmt.Printf("seed %d: digest %s\n", seed, r.Digest)
	if r.Failure != "" {
		return fmt.Errorf("seed %d failed: %s", seed, r.Failure)
	}
	return nil
}

// findPlant fails unless some seed does.
func (s simulator) findPlant(ctx context.Context, seeds []uint64) error {
	b, err := s.runAll(ctx, seeds, true)
	if err != nil {
		return err
	}
	failures := b.failures()
	if len(failures) == 0 {
		return fmt.Errorf("%s was not found in %d seeds", s.plant, len(seeds))
	}
	fmt.Printf("%s is found by seed %d: %s\n", s.plant, failures[0].Seed, failures[0].Failure)
	return nil
}

// check fails if a seed does, if one cannot be repeated, or if the seeds leave something out.
func (s simulator) check(ctx context.Context, seeds []uint64) error {
	b, err := s.runAll(ctx, seeds, false)
	if err != nil {
		return err
	}
	missing := printCounts(b.results)
	failures := b.failures()
	for _, r := range failures[:min(len(failures), failuresShown)] {
		fmt.Printf("make sim SEED=%d: %s\n", r.Seed, r.Failure)
	}
	fmt.Printf("%d of %d seeds passed, at %.1f a second of one core's time\n", len(seeds)-len(failures), len(seeds), float64(len(seeds))/b.cpu.Seconds())
	if len(failures) > 0 {
		return errors.New("some seeds failed")
	}
	if len(seeds) >= coverageSeeds && len(missing) > 0 {
		return fmt.Errorf("this never happened: %s", strings.Join(missing, "; "))
	}
	return s.checkRepeats(ctx, b.results)
}

// printCounts prints how often each thing happened, and returns those that never did.
func printCounts(results []world.Result) (missing []string) {
	totals := map[string]int{}
	for _, r := range results {
		for name, count := range r.Counts {
			totals[name] += count
		}
	}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		fmt.Printf("%8d  %s\n", totals[name], name)
		if totals[name] == 0 {
			missing = append(missing, name)
		}
	}
	return missing
}

// checkRepeats runs some seeds again, backwards, so that each follows other seeds than before.
func (s simulator) checkRepeats(ctx context.Context, first []world.Result) error {
	digests := map[uint64]string{}
	var seeds []uint64
	for i := len(first) - 1; i >= 0; i -= repeatOneIn {
		seeds = append(seeds, first[i].Seed)
		digests[first[i].Seed] = first[i].Digest
	}
	again, err := s.runAll(ctx, seeds, false)
	if err != nil {
		return err
	}
	for _, r := range again.results {
		if r.Digest != digests[r.Seed] {
			return fmt.Errorf("seed %d gave the digest %s, and then %s", r.Seed, digests[r.Seed], r.Digest)
		}
	}
	fmt.Printf("%d of them were run again in another order, and gave the same digests\n", len(seeds))
	return nil
}
