package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:half-commit"] = halfCommitJob
	testJobs["test:straggler"] = stragglerJob
	testJobs["test:chatty"] = func(j *jobs.Job) {
		payments, output := readPayments(j)
		line := strings.Repeat("chatter ", 8000)
		jobs.Filter(payments, func(payment) bool { fmt.Println(line); return false }).To("output", files.Write[payment](output))
	}
}

// halfJournal lets one subtask commit, and then holds the others until the cue "go-on".
type halfJournal struct {
	journal
	commits *atomic.Int64
}

func (j halfJournal) Commit(ctx context.Context, name string) error {
	if j.commits.Add(1) > 1 {
		giveCue("blocked", 1)
		waitToGoOn()
	}
	return j.journal.Commit(ctx, name)
}

func halfCommitJob(j *jobs.Job) {
	rate := j.Flags.Int("rate", 0, "")
	j.Parse()
	sink := halfJournal{journal{attempt: new(uint64)}, new(atomic.Int64)}
	jobs.From(j, "numbers", numbers{splits: 5, limit: 10_000}, jobs.Rate(*rate)).To("journal", jobs.ExactlyOnce(sink))
}

// stragglerJob is user-totals in which one subtask's part of a snapshot waits for the cue "go-on".
func stragglerJob(j *jobs.Job) {
	payments, output := readPayments(j)
	brakes := jobs.Value[string, brake]("brake")
	add := addTo(tallies)
	jobs.Process(jobs.KeyBy(payments, userOf), "totals-per-user", func(c *totalsContext, p payment) error {
		if p.User == "user-0-0" {
			brakes.Set(c, brake{On: true})
		}
		return add(c, p)
	}, brakes, tallies).To("output", files.Write[userTotal](output))
}

func TestACheckpointThatOnlySomeSubtasksWroteIsIgnored(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	running := u.begin(argv("run -p 4 --name totals --resume --checkpoint-interval 0 test:straggler --follow")...)
	j := u.awaitRecords(u.newestJob().ID, f.portion)
	saving := u.begin("savepoint", j.ID, "savepoints")
	eventually(t, "three runs and four staged files", func() bool {
		runs, _ := filepath.Glob(filepath.Join(j.Checkpoints, "runs", "1-1-*.run"))
		staged, _ := filepath.Glob(u.path("out", ".part-*"))
		return len(runs) == 3 && len(staged) == 4
	})
	running.kill()
	saving.wait()
	u.mustFail(u.try("inspect", j.Checkpoints), 1, "no complete checkpoint")

	u.write("go-on", "")
	u.mustSucceed(f.finish("-p 1 --name totals --resume test:straggler"), "starting with empty state")
	u.mustHaveNothingStaged()
	runs, _ := os.ReadDir(filepath.Join(j.Checkpoints, "runs"))
	if saved, _ := os.ReadDir(u.path("savepoints")); len(runs) != 1 || len(saved) > 0 {
		t.Fatalf("the runs %v and the savepoints %v are left", runs, saved)
	}
}

func TestStagedFilesOfFourSubtasksAreCommittedByOneOrNamedIfGone(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 4 --checkpoint-interval 0 user-totals")
	u.run("savepoint", id)
	u.run("cancel", id)
	u.awaitNoProcesses()
	// A commit is a rename, so this is how a kill just before them leaves the folder.
	parts, _ := filepath.Glob(u.path("out", "part-*"))
	staged := func(part string) string {
		return u.path("out", "."+strings.TrimSuffix(filepath.Base(part), "jsonl")+"staged")
	}
	for _, part := range parts {
		u.check(os.Rename(part, staged(part)))
	}
	receipts, _ := filepath.Glob(u.path("out", ".published-*"))
	for _, receipt := range receipts {
		u.check(os.Remove(receipt))
	}
	if len(parts) != 4 {
		t.Fatalf("the parts are %q", parts)
	}
	// A checkpoint's own folder does not say that it was committed, as the manifest does.
	checkpoints := u.newestJob().LastCheckpoint.Path
	last := staged(parts[3])
	u.check(os.Rename(last, u.path("aside")))
	u.mustFail(u.try(argv("run -p 1 -s ? test:edited", checkpoints)...), 1, parts[3], "--assume-committed")
	u.check(os.Rename(u.path("aside"), last))
	f.finish("-p 1 -s ? user-totals", checkpoints)
	u.mustHaveNothingStaged()
}

func TestAnUntouchedKeyAndAnOpenFileOutliveCleanUp(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(26, 1, 20, 300)
		u.write("events/rare.jsonl", `{"user":"rare","amount":5}`+"\n")
		id := f.follow("-p 2 --backend ? --checkpoint-interval 10ms --checkpoints-retained 2 user-totals", backend)
		for portions := 1; f.left > 1; portions++ {
			u.awaitCommitted("out", portions*int(f.portion)+1)
			f.more()
		}
		u.killWorker(id)
		u.run("cancel", id)
		j := u.newestJob()
		retained, _ := filepath.Glob(filepath.Join(j.Checkpoints, "chk-*"))
		if runs := u.inspect(j.Checkpoints).Runs; j.CheckpointsCompleted < 20 || len(retained) != 2 || runs <= 2 {
			u.t.Fatalf("after %d checkpoints %q are retained, and the last has %d runs", j.CheckpointsCompleted, retained, runs)
		}
		u.appendTo("events/rare.jsonl", `{"user":"rare","amount":2}`+"\n")
		f.want = append(f.want, `{"user":"rare","count":1,"total":5}`, `{"user":"rare","count":2,"total":7}`)
		f.finish("-p 3 -s ? user-totals", j.Checkpoints)
	})
}

func TestNativeSavepointsOfChangesRestoreAtAnyParallelismOnEitherBackend(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(4, 2, 3000, 3000)
		f.rescale(backend, "--checkpoint-interval 0 --state-memory 256k", "user-totals", func(flags []string) string {
			id := u.follow(flags, "user-totals")
			u.awaitRecords(id, f.portion)
			full := u.inspect(u.run("savepoint", "--format", "native", id)).Bytes
			records := f.portion
			// The checkpoint after a merge writes its result.
			eventually(u.t, "a checkpoint of one change to write little", func() bool {
				records++
				name := fmt.Sprint("few-", f.left, "-", records)
				u.write("events/"+name+".jsonl", `{"user":"`+name+`","amount":1}`+"\n")
				f.want = append(f.want, `{"user":"`+name+`","count":1,"total":1}`)
				u.awaitRecords(id, records)
				u.run("savepoint", "--format", "native", id)
				return u.newestJob().CheckpointBytes <= full/10
			})
			savepoint := u.run("stop", "--format", "native", id)
			u.run("rm", id)
			return savepoint
		})
	})
}

func TestAFullDiskFailsACheckpointAndLosesNoChange(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(4, 1, 1000, 5000)
		id := f.follow("-p 1 --checkpoint-interval 0 --backend ? user-totals", backend)
		u.run("savepoint", id)
		j := u.newestJob()
		for portions := uint64(2); portions <= 3; portions++ {
			f.more()
			u.awaitRecords(id, portions*f.portion)
			u.check(os.Symlink("/dev/full", filepath.Join(j.Checkpoints, "runs", fmt.Sprintf(".1-%d-s1-1.run.draft", portions))))
			u.mustFail(u.try("stop", "--format", "native", id), 1, "no space left on device", "RUNNING")
		}
		if listed := u.run("list"); !strings.Contains(listed, "checkpoints are failing") || !strings.Contains(listed, "no space left") {
			u.t.Fatalf("the job is listed as:\n%s", listed)
		}
		u.run("savepoint", "--format", "native", id)
		if j = u.newestJob(); j.CheckpointError != "" || j.CheckpointsFailed != 2 || j.Restarts > 0 {
			u.t.Fatalf("the job is %+v", j)
		}
		u.run("cancel", id)
		f.finish("-s ? user-totals", j.Checkpoints)
	})
}

func TestAPoisonRecordIsPassedOverAsItsErrorSuggests(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"panic --in before", "error --in keyed", "permanent --in after", "error --in nowhere"} {
		t.Run(fault, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			poison := `{"user":"mallory","amount":2}`
			if strings.HasSuffix(fault, "nowhere") {
				poison = `{"user":`
			}
			u.write("events/it's:here.jsonl", "\n"+`{"user":"ann","amount":1}`+"\n\n"+poison+"\n"+`{"user":"ann","amount":1}`+"\n")
			f.want = append(f.want, `{"user":"ann","count":1,"total":1}`, `{"user":"ann","count":2,"total":2}`)
			flags := "--name totals --resume --restarts 1 -p 2 "
			j := " test:faulty --targeted --fault " + fault
			const hint = `--skip 'events:it'\''s:here.jsonl:4'`
			u.mustFail(u.try(argv("run "+flags+j)...), 1, hint)
			u.mustFail(u.try(argv("run "+flags+"--skip nothing:a:4"+j)...), 2, "UID:SPLIT:POSITION")
			u.mustSucceed(f.finish(flags+"--skip events:it's:here.jsonl:4"+j), "passing over record 4", "1 record")
		})
	}
}

func TestListAndTheLogGiveTheCauseOfARestart(t *testing.T) {
	u := newParallelUser(t)
	id := u.smallFeed(1).follow("test:faulty --fault panic --in keyed --attempts 1")
	j := u.await(id, "a restart", func(s job.Status) bool { return s.Restarts == 1 && s.State == job.Running })
	log, err := os.ReadFile(j.Log)
	u.check(err)
	stack := regexp.MustCompile(`(?s)panic: out of range.*faults_test\.go:\d+`)
	if listed := u.run("list"); !strings.Contains(listed, "panic: out of range") || !stack.Match(log) || !stack.MatchString(j.Error) {
		t.Fatalf("the job is listed as:\n%s\nand its error is %s", listed, j.Error)
	}
}

func TestLogsRotate(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	j := u.awaitState(u.run(argv("run -d test:chatty")...), job.Finished)
	eventually(t, "three old logs to be left", func() bool { logs, _ := filepath.Glob(j.Log + "?*"); return len(logs) == 3 })
	if log, err := os.ReadFile(j.Log); err != nil || len(log) > 10<<20 || !strings.Contains(string(log), "is FINISHED") {
		t.Fatalf("the log has %d bytes (%v)", len(log), err)
	}
}

func TestACheckpointThatWasNeverCompletedIsNotRestored(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("--checkpoint-interval 0 --checkpoints-retained 2 user-totals")
	u.run("savepoint", id)
	earlier := u.newestJob()
	manifestFolder := filepath.Join(earlier.Checkpoints, "_job")
	u.check(os.CopyFS(u.path("earlier-manifest"), os.DirFS(manifestFolder)))
	u.run("stop", id)
	staged := u.newestJob().LastCheckpoint.Path
	u.check(errors.Join(os.RemoveAll(manifestFolder), os.Rename(u.path("earlier-manifest"), manifestFolder)))

	u.mustFail(u.try(argv("run -s ? user-totals --input events --output other", staged)...), 1, "was never completed", "-s "+earlier.Checkpoints)
	u.run(argv("run -s ? user-totals --input events --output other", earlier.LastCheckpoint.Path)...)
}
