package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

// openStager returns a stager that stays open until the test ends.
func openStager(t *testing.T, sink *folderSink[event], task jobs.Task) jobs.Stager[event, transaction] {
	t.Helper()
	stager, err := sink.Open(t.Context(), task)
	must(t, err)
	t.Cleanup(func() { stager.Close() })
	return stager
}

func stageEvents(t *testing.T, stager jobs.Stager[event, transaction], checkpoint uint64) transaction {
	t.Helper()
	must(t, stager.Write(t.Context(), cleanEvents))
	prepared, err := stager.Prepare(t.Context(), checkpoint)
	must(t, err)
	return prepared
}

func TestACommitIsKnownWhateverBecameOfItsPart(t *testing.T) {
	for name, consume := range map[string]func(part string) error{
		"moved":   func(part string) error { return os.Rename(part, filepath.Join(t.TempDir(), "taken")) },
		"deleted": os.Remove,
		"emptied": func(part string) error { return os.Truncate(part, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			sink := sinkAt(dir)
			stager := openStager(t, sink, taskA)
			owed := []transaction{stageEvents(t, stager, 1), stageEvents(t, stager, 2)}
			for _, p := range owed {
				must(t, errors.Join(sink.Commit(t.Context(), p), consume(p.String())))
			}
			for _, p := range owed {
				must(t, sinkAt(dir).Commit(t.Context(), p))
			}
			equal(t, mustRead(t, Read[event](dir), nil).records)
		})
	}
}

func TestAReceiptProvesNoOtherCommit(t *testing.T) {
	for name, c := range map[string]struct {
		task       jobs.Task
		checkpoint uint64
	}{
		"a later checkpoint": {taskA, 6},
		"another subtask":    {jobs.Task{JobID: jobA, Attempt: 1, UID: "output", Subtask: 1}, 5},
		"another attempt":    {jobs.Task{JobID: jobA, Attempt: 2, UID: "output"}, 4},
		"another sink":       {jobs.Task{JobID: jobA, Attempt: 1, UID: "late"}, 5},
		"another job":        {jobs.Task{JobID: jobB, Attempt: 1, UID: "output"}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, sinkAt(dir).Commit(t.Context(), prepare(t, sinkAt(dir), taskA, 5)))
			removed := prepare(t, sinkAt(dir), c.task, c.checkpoint)
			must(t, os.Remove(removed.stagedPath()))
			refusedAs(t, sinkAt(dir).Commit(t.Context(), removed), jobs.ErrCommitLost, removed.Part)
		})
	}
}

func TestAReceiptWhosePartWasNeverPublishedProvesNothing(t *testing.T) {
	dir := t.TempDir()
	owed := prepare(t, sinkAt(dir), taskA, 1)
	part, _ := partFile.parse(owed.Part)
	must(t, writeReceipt(dir, part)) // and then a crash

	rewind := jobs.Start{
		JobID: jobA, Attempt: 2, UID: taskA.UID, Restored: true,
		Covers: func(string, uint64) bool { return false }, Abandoned: map[string]uint64{jobA: 1},
	}
	must(t, sinkAt(dir).CheckRewind(t.Context(), rewind))
	must(t, sinkAt(dir).Abort(t.Context(), rewind))
	refusedAs(t, sinkAt(dir).Commit(t.Context(), owed), jobs.ErrCommitLost, owed.Part)
}

func TestAFolderThatIsRemovedUnderARunningJobLosesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	sink := sinkAt(dir)
	stager := openStager(t, sink, taskA)
	many := slices.Repeat(cleanEvents, 10_000)
	must(t, os.RemoveAll(dir))
	must(t, stager.Write(t.Context(), many))
	must(t, os.RemoveAll(dir))
	prepared, err := stager.Prepare(t.Context(), 1)
	must(t, err)
	equal(t, names(t, dir), stagedName(prepared.Part), claimName(taskA))
	must(t, os.RemoveAll(dir))
	must(t, sink.Commit(t.Context(), prepared))
	equal(t, mustRead(t, Read[event](dir), nil).records, many...)
}

func TestACommitWaitsForAFolderThatIsUnavailable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	owed := prepare(t, sinkAt(dir), taskA, 1)
	mustWait := func() {
		t.Helper()
		if err := sinkAt(dir).Commit(t.Context(), owed); !errors.Is(err, jobs.ErrCommitLost) || !jobs.IsTransient(err) {
			t.Fatalf("got %v, want a lost commit that may yet be found", err)
		}
	}
	must(t, os.Rename(dir, dir+".away"))
	mustWait()
	must(t, os.Mkdir(dir, 0o777)) // an empty mount point
	mustWait()
	must(t, errors.Join(os.Remove(dir), os.Rename(dir+".away", dir)))
	must(t, sinkAt(dir).Commit(t.Context(), owed))
	equal(t, mustRead(t, Read[event](dir), nil).records, cleanEvents...)
}

func TestAStaleWorkerNeverPublishesAgainWhatItsSuccessorDid(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	stale := sinkAt(dir)
	owed := stageEvents(t, openStager(t, stale, taskA), 1)
	must(t, sinkAt(dir).Commit(t.Context(), owed))
	must(t, os.RemoveAll(dir))
	refusedAs(t, stale.Commit(t.Context(), owed), jobs.ErrCommitLost)
	equal(t, names(t, filepath.Dir(dir)))
}

func TestNoCheckpointCoversAStagedFileThatWasRemoved(t *testing.T) {
	sink := sinkAt(t.TempDir())
	stager := openStager(t, sink, taskA)
	published, waiting := stageEvents(t, stager, 1), stageEvents(t, stager, 2)
	must(t, sink.Commit(t.Context(), published))
	must(t, stager.(jobs.Perishable).Recheck(t.Context()))
	must(t, os.Remove(waiting.stagedPath()))
	if err := stager.(jobs.Perishable).Recheck(t.Context()); err == nil || fault.IsPermanent(err) {
		t.Fatalf("got %v, want a restart", err)
	}
}

func TestTheSinksOwnFilesDoNotGrowWithTheJobsAge(t *testing.T) {
	const subtasks = 3
	dir := t.TempDir()
	for _, job := range []string{jobA, jobB} {
		for attempt := range uint64(4) {
			sink := sinkAt(dir)
			for subtask := range subtasks {
				stager := openStager(t, sink, jobs.Task{JobID: job, Attempt: attempt + 1, UID: "output", Subtask: subtask})
				for checkpoint := range uint64(3) {
					p := stageEvents(t, stager, 3*attempt+checkpoint+1)
					must(t, errors.Join(sink.Commit(t.Context(), p), os.Remove(p.String())))
				}
				must(t, stager.Close())
			}
		}
	}
	if left := names(t, dir); len(left) != subtasks+1 {
		t.Fatalf("the folder has %q, want a receipt for each subtask and one claim", left)
	}
}

func TestARewindIsRefusedAfterAConsumerHasTakenTheParts(t *testing.T) {
	dir := t.TempDir()
	sink := sinkAt(dir)
	taken := prepare(t, sink, taskA, 6)
	must(t, errors.Join(sink.Commit(t.Context(), taken), os.Remove(taken.String())))
	restoredAt := func(checkpoint uint64) jobs.Start {
		return jobs.Start{JobID: jobB, UID: "output", Restored: true, Covers: upTo(map[string]uint64{jobA: checkpoint})}
	}
	must(t, sink.CheckRewind(t.Context(), restoredAt(6)))
	refusedAs(t, sink.CheckRewind(t.Context(), restoredAt(5)), jobs.ErrDuplicates, taken.Part, "taken away", "--allow-duplicates")

	// A job that starts empty may use the emptied folder, and may later be restored there.
	must(t, checkAs(t, sink, jobB))
	openStager(t, sink, jobs.Task{JobID: jobB, Attempt: 1, UID: "output", Checked: startOf(jobB)})
	must(t, sink.CheckRewind(t.Context(), restoredAt(0)))
}

func TestAListingKeepsNoPartInMemory(t *testing.T) {
	const parts = 5 * namesAtOnce
	dir := t.TempDir()
	first := write(t, dir, partName(taskA, 0), "")
	for checkpoint := uint64(1); checkpoint < parts; checkpoint++ {
		must(t, os.Link(first, filepath.Join(dir, partName(taskA, checkpoint))))
	}
	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := liveBytes()
	judged := 0
	grown := int64(0)
	covers := func(string, uint64) bool {
		judged++
		if judged == parts-1 {
			grown = liveBytes() - before
		}
		return true
	}
	must(t, sinkAt(dir).CheckRewind(t.Context(), jobs.Start{JobID: jobB, Covers: covers}))
	if judged != parts || grown > 1<<20 {
		t.Fatalf("%d parts were judged, and the heap grew by %d bytes", judged, grown)
	}

	judged = 0
	for subtask := range 8 {
		openStager(t, sinkAt(dir), jobs.Task{JobID: jobB, Attempt: 1, UID: "output", Subtask: subtask, Checked: &jobs.Start{JobID: jobB, Covers: covers}})
	}
	equal(t, []int{judged}, parts)
}

func TestAFaultOfTheOutputsDiskMayPass(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EACCES, syscall.EIO, syscall.ESTALE} {
		if err := unwritable("out", fmt.Errorf("write: %w", cause)); fault.IsPermanent(err) {
			t.Errorf("%v would end the job", err)
		}
	}
	link := filepath.Join(t.TempDir(), "out")
	must(t, os.Symlink("unmounted", link))
	if _, err := sinkAt(link).Open(t.Context(), taskA); err == nil || fault.IsPermanent(err) || !strings.Contains(err.Error(), link) {
		t.Errorf("a link to a folder that is away gave %v", err)
	}
}
