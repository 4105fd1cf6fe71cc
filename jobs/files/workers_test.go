package files

import (
	"bufio"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// In these tests each worker has a sink of its own.

func TestAWorkerThatOutlivesItsAttemptDisturbsNoSuccessor(t *testing.T) {
	for name, next := range map[string]jobs.Task{
		"restart": {JobID: jobA, Attempt: 2, UID: "output"},
		"restore": {JobID: jobB, Attempt: 1, UID: "output"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			dir := t.TempDir()
			stale, first, second := sinkAt(dir), sinkAt(dir), sinkAt(dir)
			stager, err := stale.Open(ctx, taskA)
			must(t, err)
			must(t, stager.Write(ctx, cleanEvents))
			owed, err := stager.Prepare(ctx, 1)
			must(t, err)

			start := jobs.Start{JobID: next.JobID, Attempt: next.Attempt, UID: "output", Covers: upTo(map[string]uint64{jobA: 1}), Abandoned: map[string]uint64{jobA: 1}}
			if next.JobID != jobA {
				must(t, first.CheckRewind(ctx, start))
				next.Checked = &start
			}
			again := make(chan error)
			go func() { again <- stale.Commit(ctx, owed) }()
			must(t, errors.Join(first.Commit(ctx, owed), first.Abort(ctx, start), <-again))

			must(t, stager.Write(ctx, []event{{"stale", 1}}))
			_, err = stager.Prepare(ctx, 2)
			must(t, err)
			fresh := prepare(t, second, next, 3)
			must(t, errors.Join(stager.Close(), second.Commit(ctx, fresh)))
			equal(t, mustRead(t, Read[event](dir), nil).records, slices.Repeat(cleanEvents, 2)...)
		})
	}
}

func TestWorkersNeverInterleaveShortLinesInOnePipe(t *testing.T) {
	const workers, lines = 3, 20_000
	from, to, err := os.Pipe()
	must(t, err)
	defer from.Close()
	var all sync.WaitGroup
	for range workers {
		fd, err := syscall.Dup(int(to.Fd()))
		must(t, err)
		w := &stdoutWriter[event]{out: os.NewFile(uintptr(fd), "stdout"), encoder: format.NewEncoder[event]()}
		all.Go(func() {
			if err := errors.Join(w.Write(t.Context(), slices.Repeat([]event{{"ann", 1}}, lines)), w.out.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	to.Close()
	whole := 0
	for scanner := bufio.NewScanner(from); scanner.Scan(); {
		if scanner.Text() == `{"user":"ann","amount":1}` {
			whole++
		}
	}
	all.Wait()
	equal(t, []int{whole}, workers*lines)
}
