package e2e

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func eachFormat(t *testing.T, test func(u *user, format string)) {
	t.Parallel()
	for _, format := range []string{"canonical", "native"} {
		t.Run(format, func(t *testing.T) { test(newParallelUser(t), format) })
	}
}

func TestForksRunBesideEachOtherAndTheirParent(t *testing.T) {
	eachFormat(t, func(u *user, format string) {
		f := u.smallFeed(3)
		parent := f.follow("-p 2 --checkpoint-interval 20ms user-totals")
		savepoint := u.run("savepoint", "--format", format, parent, "savepoints")
		if kind := u.inspect(savepoint).Kind; kind != format {
			u.t.Fatalf("the savepoint is %s", kind)
		}
		before := u.tree(savepoint)
		running := map[string]string{"out": parent}
		for i, backend := range backends {
			u.check(os.MkdirAll(u.path(backend), 0o777))
			parts, _ := filepath.Glob(u.path("out", "part-*"))
			for _, part := range parts {
				u.check(os.Link(part, u.path(backend, filepath.Base(part))))
			}
			running[backend] = u.run(argv("run -d -p ? --backend ? --checkpoint-interval 20ms -s ? user-totals --input events --output ? --follow",
				[]string{"3", "1"}[i], backend, savepoint, backend)...)
		}
		for portions := 2; portions <= 3; portions++ {
			f.more()
			for out := range running {
				u.awaitCommitted(out, portions*int(f.portion))
			}
		}
		for out, id := range running {
			if j := u.awaitState(id, job.Running); j.Restarts > 0 {
				u.t.Errorf("the job that writes to %s was disturbed: %s", out, j.Error)
			}
			u.run("stop", id)
			u.run("rm", id)
			u.mustHaveCommitted(f.want, out)
		}
		u.mustBeUnchanged(savepoint, before)
	})
}

func TestJobsOutliveTheirSavepoints(t *testing.T) {
	eachFormat(t, func(u *user, format string) {
		f := u.smallFeed(4)
		parent := f.follow("-p 2 user-totals")
		savepoint := u.run("stop", "--format", format, "--savepointPath", "savepoints", parent)
		u.run("rm", parent)
		u.check(os.Rename(savepoint, u.path("moved here")))
		f.more()

		id := f.follow("-p 3 --checkpoint-interval 0 -s ? user-totals", "moved here")
		u.check(os.RemoveAll(u.path("moved here")))
		u.killWorker(id)
		u.awaitCommittedBySavepoints(id, "out", 2*int(f.portion))

		// The job's own savepoint is now its newest checkpoint.
		u.run("savepoint", "--dispose", u.run("savepoint", "--format", format, id))
		u.killWorker(id)
		f.more()
		f.more()
		u.awaitCommittedBySavepoints(id, "out", len(f.want))
		u.run("stop", id)
		u.mustHaveCommitted(f.want, "out")
		u.mustHaveNothingStaged()
	})
}

func TestSnapshotsAreFoundByEveryFormOfPath(t *testing.T) {
	u := newParallelUser(t)
	fileURL := func(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
	f := u.smallFeed(2)
	id := u.run(argv("run -d --checkpoint-dir ? --savepoint-dir ? user-totals --input ? --output ? --follow",
		fileURL(u.path("my checkpoints")), fileURL(u.path("100% safe")), fileURL(u.path("events")), fileURL(u.path("out")))...)
	u.awaitRecords(id, f.portion)
	given, byDefault := u.run("savepoint", id, fileURL(u.path("größe"))), u.run("stop", id)
	if filepath.Dir(given) != u.path("größe") || filepath.Dir(byDefault) != u.path("100% safe") {
		t.Fatalf("the savepoints are %s and %s", given, byDefault)
	}
	f.more()
	for _, from := range []string{
		fileURL(given), byDefault + "/", filepath.Join(byDefault, "_metadata"), "file:" + given,
		filepath.Join("my checkpoints", id), u.awaitState(id, job.Finished).LastCheckpoint.Path,
	} {
		u.run("run", "--backend", "memory", "-s", from, "user-totals", "--input", "events", "--output", "rest")
		u.mustHaveCommitted(f.want, "out", "rest")
		u.check(os.RemoveAll(u.path("rest")))
	}
}

func TestUnwritableSavepointFolderLeavesTheJobRunning(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	u.write("a-file", "")
	id := f.follow("-p 2 user-totals")
	u.mustFail(u.try("savepoint", id, "a-file/savepoints"), 1, "cannot write a savepoint in "+u.path("a-file/savepoints"), "RUNNING")
	f.more()
	u.mustFail(u.try("stop", "--savepointPath", "a-file", id), 1, "cannot write a savepoint in "+u.path("a-file"), "RUNNING")
	f.more()
	if j := u.awaitRecords(id, 3*f.portion); j.Restarts > 0 {
		t.Fatalf("the job restarted: %s", j.Error)
	}
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
}

func TestStopThatFailsAfterItsBarrierLeavesTheJobRunning(t *testing.T) {
	eachFormat(t, func(u *user, format string) {
		f := u.smallFeed(2)
		id := f.follow("-p 2 --checkpoint-interval 0 test:maps")
		stopping := u.begin("stop", "--format", format, "--savepointPath", "savepoints", id)
		u.takeCue("snapshotting")
		u.check(os.RemoveAll(u.path("savepoints")))
		u.write("savepoints", "")
		u.write("go-on", "")
		u.mustFail(stopping.wait(), 1, "the savepoint failed", u.path("savepoints"), "RUNNING")
		f.more()
		if j := u.awaitRecords(id, 2*f.portion); j.Restarts > 0 {
			u.t.Fatalf("the job restarted: %s", j.Error)
		}
		u.run("stop", id)
		u.mustHaveCommitted(f.want, "out")
	})
}

func TestWorkerKilledDuringAStopFailsOnlyTheStop(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 2 --checkpoint-interval 0 test:maps")
	stopping := u.begin("stop", "--savepointPath", "savepoints", id)
	u.takeCue("snapshotting")
	u.killWorker(id)
	u.mustFail(stopping.wait(), 1, "the savepoint failed")
	if left, _ := os.ReadDir(u.path("savepoints")); len(left) > 0 {
		t.Fatalf("the failed stop left %v", left)
	}
	u.write("go-on", "")
	f.finish("-s ? test:maps", u.run("stop", id))
	u.mustHaveNothingStaged()
}

func TestRewindIsRefusedUnlessDuplicatesAreAllowed(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 2 user-totals")
	older := u.run("savepoint", id)
	early := u.committed("out")
	f.more()
	u.awaitRecords(id, 2*f.portion)
	u.run("stop", id)
	u.awaitNoProcesses()

	u.mustRefuse(argv("-s ? test:edited", older), "output would be repeated", u.path("out"), "--allow-duplicates")
	u.mustRefuse(argv("test:edited"), "output would be repeated")
	u.mustSucceed(u.try(argv("run -s ? test:edited --output -", older)...), "warning", "will repeat any output")
	u.mustSucceed(u.try(argv("run -s ? --allow-duplicates test:edited", older)...), "warning", "--allow-duplicates")
	late := slices.DeleteFunc(slices.Clone(f.want), func(line string) bool { return slices.Contains(early, line) })
	u.mustHaveCommitted(slices.Concat(f.want, late), "out")
}

func TestLostCommitIsRefusedUnlessAssumed(t *testing.T) {
	u := newParallelUser(t)
	f, savepoint := u.stopAfterOnePortion()
	checkpoints := u.newestJob().LastCheckpoint.Path // which does not say that it was committed, as the manifest does
	u.check(os.Rename(u.path("out"), u.path("consumed")))

	u.mustRefuse(argv("-s ? test:edited", checkpoints), `operator "output"`, u.path("out", "part-"), "--assume-committed")
	u.mustSucceed(u.try(argv("run -s ? --assume-committed test:edited --output assumed", checkpoints)...), "warning", "its records are lost")
	u.mustHaveCommitted(f.want, "consumed", "assumed")

	// The savepoint is marked as committed, so it needs no earlier output.
	u.run(argv("run -s ? test:edited", savepoint)...)
	u.mustHaveCommitted(f.want, "consumed", "out")
}

func TestDrainedSnapshotIsRefusedUnlessAllowed(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	u.run(argv("run user-totals --input events --output out")...)
	checkpoints := u.newestJob().Checkpoints
	f.more()
	u.mustRefuse(argv("-s ? test:edited", checkpoints), "after the end of its job's input", "--allow-drained")
	f.finish("-s ? --allow-drained user-totals", checkpoints)
}

func TestDisposeAndRmDeleteOnlyTheirOwnFiles(t *testing.T) {
	eachFormat(t, func(u *user, format string) {
		f := u.smallFeed(2)
		id := f.follow("--checkpoint-dir checkpoints --work-dir work user-totals")
		disposed, shared := u.run("savepoint", "--format", format, id), u.run("savepoint", "--format", format, id)
		kept := u.run("stop", "--format", format, "--savepointPath", filepath.Join("checkpoints", id), id)
		u.awaitNoProcesses()
		u.check(os.WriteFile(filepath.Join(shared, "notes.txt"), nil, 0o666))

		want := u.tree(u.dir)
		for _, notASavepoint := range []string{"checkpoints", "events", filepath.Join("checkpoints", id), u.newestJob().LastCheckpoint.Path} {
			u.mustFail(u.try("savepoint", "--dispose", notASavepoint), 1)
		}
		u.mustBeUnchanged(u.dir, want)

		for _, dir := range []string{disposed, shared} {
			for path := range u.tree(dir) {
				if path != shared && filepath.Base(path) != "notes.txt" {
					delete(want, path)
				}
			}
			u.run("savepoint", "-d", dir)
		}
		u.mustBeUnchanged(u.dir, want)

		u.run("rm", id)
		for dir, want := range map[string]int{filepath.Join("checkpoints", id): 1, "work": 0, "home/jobs": 0} {
			if left, _ := os.ReadDir(u.path(dir)); len(left) != want {
				u.t.Errorf("rm left %v in %s", left, dir)
			}
		}
		f.finish("-s ? user-totals", kept)
	})
}

func TestOnlyTheNewestCheckpointsAreRetained(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	id := f.follow("--checkpoint-interval 10ms --checkpoints-retained 3 user-totals")
	u.await(id, "checkpoints", func(s job.Status) bool { return s.CheckpointsCompleted > 5 })
	u.run("cancel", id)
	j := u.newestJob()
	retained, _ := filepath.Glob(filepath.Join(j.Checkpoints, "chk-*"))
	if len(retained) != 3 || !slices.Contains(retained, j.LastCheckpoint.Path) {
		t.Fatalf("%q are retained, and the last is %s", retained, j.LastCheckpoint.Path)
	}
	for _, checkpoint := range retained {
		u.inspect(checkpoint)
	}

	// A damaged checkpoint never means an older one.
	u.awaitNoProcesses()
	metadata := filepath.Join(j.LastCheckpoint.Path, "_metadata")
	u.check(os.Truncate(metadata, 40))
	u.mustRefuse(argv("-s ? test:edited", j.Checkpoints), metadata, "damaged")
}
