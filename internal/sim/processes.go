package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/weir-io/weir/internal/sim/world"
)

const (
	seedsPerProcess = 50
	// seedTimeout ends a process in which one goroutine computes for ever.
	seedTimeout = 2 * time.Minute
)

// simulator is a build of this program with the seeded runtime.
type simulator struct {
	executable, plant string
}

// batch is what some seeds have given.
type batch struct {
	results []world.Result
	cpu     time.Duration
}

func (b *batch) add(other batch) {
	b.results = append(b.results, other.results...)
	b.cpu += other.cpu
}

func (b *batch) failures() []world.Result {
	return slices.DeleteFunc(slices.Clone(b.results), func(r world.Result) bool { return r.Failure == "" })
}

// runAll runs seeds on all cores, and returns their results by seed. With untilFailure it starts no process after a seed has failed.
func (s simulator) runAll(ctx context.Context, seeds []uint64, untilFailure bool) (batch, error) {
	var (
		mu       sync.Mutex
		all      batch
		firstErr error
	)
	take := func() []uint64 {
		mu.Lock()
		defer mu.Unlock()
		if firstErr != nil || untilFailure && len(all.failures()) > 0 {
			return nil
		}
		taken := seeds[:min(len(seeds), seedsPerProcess)]
		seeds = seeds[len(taken):]
		return taken
	}
	var processes sync.WaitGroup
	for range *cores {
		processes.Go(func() {
			for own := take(); len(own) > 0; own = take() {
				b, err := s.runInOrder(ctx, own)
				mu.Lock()
				all.add(b)
				firstErr = cmp.Or(firstErr, err)
				mu.Unlock()
			}
		})
	}
	processes.Wait()
	slices.SortFunc(all.results, func(a, b world.Result) int { return cmp.Compare(a.Seed, b.Seed) })
	return all, firstErr
}

// runInOrder runs seeds in one process, and in another after each that crashes it.
func (s simulator) runInOrder(ctx context.Context, seeds []uint64) (all batch, err error) {
	for len(all.results) < len(seeds) && err == nil {
		var b batch
		b, err = s.runProcess(ctx, seeds[len(all.results):], nil)
		all.add(b)
	}
	return all, err
}

// runProcess returns the results of seeds up to one that crashes the process, which has failed. The trace may be nil.
func (s simulator) runProcess(ctx context.Context, seeds []uint64, trace io.Writer) (b batch, err error) {
	args := []string{"-serve", "-trace=" + strconv.FormatBool(trace != nil)}
	for _, seed := range seeds {
		args = append(args, strconv.FormatUint(seed, 10))
	}
	var stderr bytes.Buffer
	process := exec.CommandContext(ctx, s.executable, args...)
	process.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=off", "GOMEMLIMIT=off", "TZ=UTC")
	process.Stderr = cmp.Or[io.Writer](trace, &stderr)
	stdout, err := process.StdoutPipe()
	if err != nil {
		return b, err
	}
	if err := process.Start(); err != nil {
		return b, err
	}
	watchdog := time.AfterFunc(seedTimeout, func() { _ = process.Process.Signal(syscall.SIGQUIT) })
	defer watchdog.Stop()
	for results := json.NewDecoder(stdout); ; watchdog.Reset(seedTimeout) {
		var r world.Result
		if results.Decode(&r) != nil {
			break
		}
		b.results = append(b.results, r)
	}
	crash := process.Wait()
	b.cpu = process.ProcessState.UserTime() + process.ProcessState.SystemTime()
	if len(b.results) < len(seeds) && ctx.Err() == nil {
		failure := fmt.Sprintf("the process crashed: %v\n%.2000s", crash, &stderr)
		b.results = append(b.results, world.Result{Seed: seeds[len(b.results)], Failure: failure})
	}
	return b, ctx.Err()
}
