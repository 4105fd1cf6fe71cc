package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:cannot-open"] = func(j *jobs.Job) {
		payments, output := readPayments(j)
		totals := totalsOf(payments)
		totals.To("output", files.Write[userTotal](output))
		totals.To("copy", jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[userTotal], error) {
			return nil, errors.New("the database is down")
		}))
	}
}

// unit is the one command line of a service.
const unit = "run --name totals --resume --checkpoint-dir checkpoints --checkpoint-interval 20ms"

// beginUntilCommitted runs a job on the feed in the foreground, until it has committed all that there is so far.
func (f *feed) beginUntilCommitted(flags string, values ...string) *background {
	f.u.t.Helper()
	running := f.u.begin(argv(flags+" user-totals --input events --output out --follow", values...)...)
	lines := 0
	for name := range f.rest {
		lines += strings.Count(f.u.contentOf(name), "\n")
	}
	f.u.awaitCommitted("out", lines)
	return running
}

func (b *background) kill() outcome {
	b.u.t.Helper()
	b.signal(syscall.SIGKILL)
	return b.wait()
}

func TestOneCommandLineStartsResumesAndFindsTheJobFinished(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(4)
	first := f.beginUntilCommitted(unit)
	id := u.newestJob().ID
	for _, rival := range []string{unit, "run --name totals --checkpoint-dir checkpoints --fresh"} {
		u.mustFail(u.try(argv(rival+" user-totals --input events --output other")...), 1, id+` is running under the name "totals"`)
	}
	u.mustFail(first.kill(), -1, "starting with empty state")

	f.more()
	second := f.beginUntilCommitted(unit + " -p 3")
	second.signal(syscall.SIGTERM)
	u.mustSucceed(second.wait(), "resuming job "+id, "restored from")

	// Another machine has the checkpoints, and none of this one's records.
	u.check(os.RemoveAll(u.path("home")))
	f.finish(strings.TrimPrefix(unit, "run ") + " user-totals")
	u.appendTo("events/events-0.jsonl", `{"user":"ann","amount":1}`+"\n")
	u.mustSucceed(u.try(argv(unit+" user-totals --input events --output out")...), "its input had ended")
	u.mustHaveCommitted(f.want, "out")
	if all := u.jobs(); len(all) != 1 || all[0].ID != id || all[0].State != job.Finished {
		t.Fatalf("the jobs are %+v", all)
	}
}

func TestAnEmptyStartOverANamedJobsCheckpointsNeedsFresh(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	f.beginUntilCommitted(unit).kill()
	u.awaitNoProcesses()
	old := u.newestJob()
	again := "run --name totals --checkpoint-dir checkpoints "
	u.mustFail(u.try(argv(again+"user-totals --input events --output other")...), 1, old.ID, "--resume", "--fresh")
	u.mustFail(u.try(argv(again+"--fresh user-totals --input events --output out")...), 1, "--allow-duplicates")
	u.run(argv(again + "--fresh user-totals --input events --output other")...)
	u.mustHaveCommitted(f.want, "other")

	// The name has passed on, and the old job's checkpoints are as they were.
	u.inspect(old.Checkpoints)
	u.run("rm", old.ID)
	u.mustSucceed(u.try(argv(unit+" user-totals --input events --output other")...), "its input had ended")
	u.run("rm", "totals")
	u.mustSucceed(u.try(argv(unit+" user-totals --input events --output third")...), "starting with empty state")
}

func TestTheNewestCheckpointWinsOverTheSameSavepointAndAnotherRewindsOnce(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(5)
	began := u.run("stop", f.follow("user-totals"))
	f.more()
	running := f.beginUntilCommitted(unit+" -s ?", began)
	other := u.run("savepoint", "totals")
	early := u.committed("out")
	running.kill()
	u.check(os.RemoveAll(began))
	f.more()
	u.mustFail(f.beginUntilCommitted(unit+" -s ?", began).kill(), -1, "newest checkpoint wins over a -s")
	repeated := slices.DeleteFunc(u.committed("out"), func(line string) bool { return slices.Contains(early, line) })

	u.mustFail(u.try(argv(unit+" -s ? user-totals --input events --output out", other)...), 1, "--allow-duplicates")
	running = u.begin(argv(unit+" -s ? --allow-duplicates user-totals --input events --output out --follow", other)...)
	u.awaitCommitted("out", len(early)+2*len(repeated))
	u.mustFail(running.kill(), -1, "is rewound to it, this once")
	f.want = append(f.want, repeated...)
	if o := f.finish(strings.TrimPrefix(unit, "run ")+" -s ? user-totals", other); strings.Contains(o.stderr, "rewound") {
		t.Fatalf("the job was rewound again:\n%s", o.stderr)
	}
}

func TestAServiceIsNotRewoundToItsSavepointAfterARewindByHand(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	began := u.run("stop", f.follow("user-totals"))
	const service = "run -d --name totals --resume -s ? user-totals --input events --output out --follow"
	id := u.run(argv(service, began)...)
	f.advance(id)
	byHand := u.run("stop", id)
	u.mustSucceed(u.try(argv(service, byHand)...), "is rewound to it")
	f.advance(id)
	u.check(os.Rename(began, u.path("moved")))
	for _, spent := range []string{began, "moved", byHand} {
		u.run("stop", id)
		u.mustSucceed(u.try(argv(service, spent)...), "newest checkpoint wins over a -s")
	}
	u.mustHaveCommitted(f.want, "out")
}

func TestAResumeWhoseSinkDoesNotOpenLeavesTheJobAsItWas(t *testing.T) {
	t.Parallel()
	const service = "run -d -p 2 --name totals --resume --checkpoint-interval 0 "
	for name, change := range map[string]string{"rewind": "-s early", "drop state": "--drop totals-per-user", "drop commits": "--drop output"} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(3)
			id := u.run(argv(service + "test:edited --follow")...)
			u.awaitRecords(id, f.portion)
			u.check(os.Rename(u.run("savepoint", id), u.path("early")))
			f.more()
			u.awaitRecords(id, 2*f.portion)
			u.oweCommits(id)

			u.mustFail(u.try(argv(service+change+" test:cannot-open")...), 1, "the database is down")
			u.mustSucceed(f.finish("--name totals --resume test:edited"), fmt.Sprintf("reading goes on after %d records", 2*f.portion))
		})
	}
}

func TestANewJobGivesUpItsParentsCommitsOnlyIfItStarts(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1).owing()
	parent := u.newestJob().Checkpoints
	u.mustFail(u.try(argv("run -s ? --drop output test:cannot-open", parent)...), 1, "the database is down")
	if owed, _ := filepath.Glob(u.path("out", ".part-*")); len(owed) != 2 {
		t.Fatalf("of what the parent's two subtasks owe, the refused job left %q", owed)
	}
	u.run(argv("run -s ? --drop output test:edited", parent)...)
	u.mustHaveNothingStaged()
}

func TestARewindDiscardsTheCommitsThatItGivesUp(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	const service = "run -d -p 2 --name totals --resume --checkpoint-dir checkpoints --checkpoint-interval 0 "
	id := u.run(argv(service + "test:edited --follow")...)
	u.awaitRecords(id, f.portion)
	early := u.run("savepoint", id)
	f.more()
	u.awaitRecords(id, 2*f.portion)
	u.oweCommits(id)
	u.check(os.RemoveAll(u.path("home")))
	u.run(argv(service+"-s ? test:edited --follow", early)...)
	u.awaitRecords(id, f.portion)
	u.run("stop", id)
	u.mustHaveNothingStaged()
}

func TestAFlagThatGivesUpStateDoesSoOnlyOnceInAService(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/a.jsonl", "")
	for i, flags := range []string{unit, unit + " --drop totals-per-user", unit + " --drop totals-per-user"} {
		u.appendTo("events/a.jsonl", `{"user":"ann","amount":1}`+"\n")
		running := u.begin(argv(flags + " user-totals --input events --output out --follow")...)
		u.awaitCommitted("out", i+1)
		running.kill()
	}
	once := `{"user":"ann","count":1,"total":1}`
	twice := `{"user":"ann","count":2,"total":2}`
	u.mustHaveCommitted([]string{once, once, twice}, "out")
}

func TestANamedJobWhoseCheckpointsAreGoneDoesNotStartEmpty(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1).beginUntilCommitted(unit).kill()
	u.awaitNoProcesses()
	u.check(os.RemoveAll(u.newestJob().Checkpoints))
	u.mustFail(u.try(argv(unit+" user-totals --input events --output other")...), 1, "are gone", "--fresh")
}

func TestResumeTakesARepairedSavepointForAnotherThanItsOriginal(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/0.csv", "user,amount\nann,5\n")
	first := u.run(argv("run -d user-totals --input events --follow")...)
	u.awaitRecords(first, 1)
	original := u.run("stop", first)
	const service = "run -d --name totals --resume -s ? user-totals --input events --output out --follow"
	u.run("stop", u.run(argv(service, original)...))
	u.write("state.jsonl", strings.Replace(u.run("state", "export", original), `"Total":5`, `"Total":50`, 1))
	id := u.mustSucceed(u.try(argv(service, u.run("state", "import", "state.jsonl", "repaired"))...), "rewound")
	u.write("events/1.csv", "user,amount\nann,1\n")
	u.awaitCommittedBySavepoints(id, "out", 1)
	u.mustHaveCommitted([]string{`{"user":"ann","count":2,"total":51}`}, "out")
}
