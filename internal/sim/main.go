// Sim runs weir's deterministic simulator, which docs/simulator.md explains.
//
// It builds itself once more, with the seeded runtime, and runs that build as one process for each core.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"

	"github.com/weir-io/weir/internal/sim/overlay"
)

const (
	ownPackage = "github.com/weir-io/weir/internal/sim"
	allPlants  = "all"
	// plantSeeds is how many seeds it may take to find a plant.
	plantSeeds = 1000
)

var (
	seedCount = flag.Uint64("seeds", 500, "how many seeds to run")
	firstSeed = flag.Uint64("first", 1, "the first of those")
	oneSeed   = flag.Uint64("seed", 0, "replay this seed, and print its trace")
	plant     = flag.String("plant", "", "the fault to plant and look for, or "+allPlants)
	cores     = flag.Int("cores", runtime.NumCPU(), "how many processes to run at a time")
	serving   = flag.Bool("serve", false, "run the seeds that follow in this process, which must have the seeded runtime")
	tracing   = flag.Bool("trace", false, "with -serve, print each seed's trace")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sim:", err)
		os.Exit(1)
	}
}

func run() error {
	if *serving {
		return serve(flag.Args())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "weir-sim-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	plants := []string{*plant}
	if *plant == allPlants {
		plants = overlay.Plants()
	}
	var errs []error
	for _, name := range plants {
		s := simulator{executable: filepath.Join(dir, "sim"), plant: name}
		if err := overlay.Build(ctx, ownPackage, name, s.executable); err != nil {
			return err
		}
		switch {
		case *oneSeed != 0:
			errs = append(errs, s.replay(ctx, *oneSeed))
		case name != "":
			errs = append(errs, s.findPlant(ctx, seedRange(*firstSeed, plantSeeds)))
		default:
			errs = append(errs, s.check(ctx, seedRange(*firstSeed, *seedCount)))
		}
	}
	return errors.Join(errs...)
}

func seedRange(first, count uint64) []uint64 {
	seeds := make([]uint64, count)
	for i := range seeds {
		seeds[i] = first + uint64(i)
	}
	return seeds
}
