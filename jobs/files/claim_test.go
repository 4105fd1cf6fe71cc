package files

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func startOf(job string) *jobs.Start {
	return &jobs.Start{JobID: job, Attempt: 1, UID: "output", Covers: upTo(nil)}
}

func checkAs(t *testing.T, sink *folderSink[event], job string) error {
	return sink.CheckRewind(t.Context(), *startOf(job))
}

func TestOnlyALiveClaimOfAnotherJobIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stager, err := sinkAt(dir).Open(t.Context(), taskA)
	must(t, err)
	must(t, checkAs(t, sinkAt(dir), jobA))
	second := sinkAt(dir)
	refusedAs(t, checkAs(t, second, jobB), jobs.ErrDuplicates, jobA, dir, "--allow-duplicates")
	prepare(t, second, jobs.Task{JobID: jobB, Attempt: 1, UID: "output"}, 1) // as with that flag

	must(t, stager.Close())
	must(t, checkAs(t, sinkAt(dir), jobB))
	write(t, dir, claimName(taskA), "") // as a crash leaves it
	must(t, checkAs(t, sinkAt(dir), jobB))
}

func TestAClaimEndsWithItsAttemptEvenIfTheSinkIsNeverClosed(t *testing.T) {
	dir := t.TempDir()
	attempt, fail := context.WithCancel(t.Context())
	_, err := sinkAt(dir).Open(attempt, taskA)
	must(t, err)
	fail()
	must(t, checkAs(t, sinkAt(dir), jobB))
}

func TestOneOfTwoJobsThatStartTogetherIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir() + "/out"
	both := []string{jobA, jobB}
	for _, job := range both {
		must(t, checkAs(t, sinkAt(dir), job))
	}
	var all sync.WaitGroup
	var opened atomic.Int32
	for _, job := range both {
		all.Go(func() {
			stager, err := sinkAt(dir).Open(t.Context(), jobs.Task{JobID: job, Attempt: 1, UID: "output", Checked: startOf(job)})
			if err == nil {
				opened.Add(1)
				t.Cleanup(func() { stager.Close() })
			} else if !errors.Is(err, jobs.ErrDuplicates) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	equal(t, []int32{opened.Load()}, 1)
	equal(t, []int{len(names(t, dir))}, 1)
}

func TestAJobThatIsBetweenTwoAttemptsKeepsItsFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	prepare(t, sinkAt(dir), taskA, 1)
	must(t, sinkAt(dir).Abort(t.Context(), jobs.Start{JobID: jobA, Attempt: 2, UID: "output", Abandoned: map[string]uint64{jobA: 1}}))
	second := startOf(jobB)
	second.Restarting = []string{jobA}
	refusedAs(t, sinkAt(dir).CheckRewind(t.Context(), *second), jobs.ErrDuplicates, jobA, dir)
	must(t, sinkAt(t.TempDir()).CheckRewind(t.Context(), *second))
}

func TestAJobThatCameAndWentSinceTheCheckIsNoticed(t *testing.T) {
	dir := t.TempDir()
	quick := sinkAt(dir)
	must(t, checkAs(t, sinkAt(dir), jobB))
	part := prepare(t, quick, taskA, 1)
	must(t, quick.Commit(t.Context(), part))
	_, err := sinkAt(dir).Open(t.Context(), jobs.Task{JobID: jobB, Attempt: 1, UID: "output", Checked: startOf(jobB)})
	refusedAs(t, err, jobs.ErrDuplicates, part.Part)
	equal(t, dataNames(t, dir), part.Part)
}
