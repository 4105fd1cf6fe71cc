package e2e

import (
	"encoding/json"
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
	"github.com/weir-io/weir/savepoint/plan"
)

func init() { testJobs["test:next"] = nextJob }

// widerTally is tally with one more field, in another order.
type widerTally struct{ Total, Largest, Count int64 }

// dropLargest lets a job go back from widerTally to tally.
const dropLargest = "--drop totals-per-user/totals/Largest"

// nextJob is the next version of user-totals, with a fault or without.
func nextJob(j *jobs.Job) {
	fault := j.Flags.String("fault", "", "")
	payments, output := readPayments(j)
	switch *fault {
	case "migration":
		jobs.Migrate(j, func(tally) (widerTally, error) { return widerTally{}, errors.New("no way") })
	case "gated-migration":
		gatedMigration(j)
	case "endless-migration":
		jobs.Migrate(j, func(tally) (widerTally, error) { select {} })
	}
	state := jobs.Value[string, widerTally]("totals")
	jobs.Process(jobs.KeyBy(payments, userOf), "totals-per-user", func(c *totalsContext, p payment) error {
		t := state.Get(c)
		t = widerTally{t.Total + p.Amount, max(t.Largest, p.Amount), t.Count + 1}
		switch *fault {
		case "panic":
			panic("the new code is broken")
		case "wrong":
			t.Total = -1
		}
		state.Set(c, t)
		c.Emit(userTotal{c.Key(), t.Count, t.Total})
		return nil
	}, state).To("output", files.Write[userTotal](output))
}

func decode[T any](u *user, text string) (value T) {
	u.t.Helper()
	u.check(json.Unmarshal([]byte(text), &value))
	return value
}

// mustHaveHistory checks the cause and standing of each version.
func (u *user) mustHaveHistory(id string, want ...string) job.History {
	u.t.Helper()
	history := decode[job.History](u, u.run("history", "--json", id))
	var got []string
	for _, v := range history.Versions {
		got = append(got, fmt.Sprint(v.Cause, ": ", v.Standing))
	}
	if !slices.Equal(got, want) {
		u.t.Fatalf("the history is %q, want %q", got, want)
	}
	return history
}

// advance gives a running job the next portion, and waits until it has committed all so far.
func (f *feed) advance(id string) {
	f.u.t.Helper()
	f.more()
	f.catchUp(id)
}

func (f *feed) catchUp(id string) {
	f.u.t.Helper()
	f.u.awaitCommittedBySavepoints(id, "out", len(f.want)-f.left*int(f.portion))
}

// beginProbation starts an upgrade that never passes, and returns once its code has read a portion.
func (f *feed) beginProbation(id, j string) *background {
	f.u.t.Helper()
	f.catchUp(id)
	upgrade := f.u.begin(argv("upgrade --probation 1h ? "+j, id)...)
	f.u.await(id, "the probation", func(s job.Status) bool { return s.Probation })
	f.more()
	f.u.await(id, "the new code to read", func(s job.Status) bool { return s.Probation && s.RecordsIn == f.portion })
	return upgrade
}

func TestUpgradesAndRescalesKeepTheIdAndExactOutput(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(7, 3, 1000, 200)
		id := f.follow("-p 2 --backend ? --checkpoint-interval 20ms user-totals", backend)
		for _, step := range []struct{ command, says string }{
			{"rescale -p 5 ?", "parallelism: from 2 to 5"},
			{"upgrade --probation 50ms ? test:next", "field Largest is new"},
			{"rescale --key-groups 7 --backend memory ?", "key groups: from 128 to 7"},
			{"rescale -p 9 --key-groups 300 --backend badger --state-memory 64k ?", "backend: from memory to badger"},
			{"upgrade --probation 0 -p 1 " + dropLargest + " ? user-totals --rate 100000", `--rate: from its default to "100000"`},
		} {
			f.more()
			result := decode[job.Changed](u, u.mustSucceed(u.try(argv(strings.Replace(step.command, " ", " --json ", 1), id)...), step.says))
			if saved := u.inspect(result.Path); result.ID != id || saved.Kind != "native" || saved.Stopped || !saved.Committed {
				u.t.Fatalf("%s gave the id %s and the savepoint %+v", step.command, result.ID, saved)
			}
			if j := u.newestJob(); j.ID != id || j.State != job.Running || j.Version != result.Version || j.Probation {
				u.t.Fatalf("after %s the job is %+v", step.command, j)
			}
			u.killWorker(id)
		}
		f.advance(id)
		u.run("stop", id)
		u.mustHaveCommitted(f.want, "out")
		u.mustHaveNothingStaged()
		history := u.mustHaveHistory(id, "run: replaced", "rescale: replaced", "upgrade: replaced", "rescale: replaced", "rescale: replaced", "upgrade: current")
		if want := argv("--input=events --output=out --follow=true --rate=100000"); !slices.Equal(history.Versions[5].Args, want) {
			u.t.Fatalf("the last arguments are %q", history.Versions[5].Args)
		}
	})
}

func TestAnUpgradeThatCannotWorkIsRefusedWhileTheOldCodeRuns(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	u.run(argv("run user-totals --input events --output taken")...)
	id := f.follow("-p 2 user-totals --rate 1000000")
	before := u.newestJob()
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{"upgrade --reset-args ? test:edited --edit type", 1, "field Total was int64 and is now string"},
		{"upgrade --reset-args ? test:edited --edit uid", 1, `if it was renamed to "sums-per-user"`},
		{"upgrade ? test:edited", 2, "the job was running with --rate"},
		{"upgrade --reset-args ? user-totals", 2, "--input is required"},
		{"upgrade ? user-totals --probation 1s", 2, `is a flag of "weir upgrade"`},
		{"upgrade ? user-totals --output taken", 1, "--allow-duplicates"},
		{"upgrade -s nowhere ? user-totals", 1, "does not exist"},
		{"upgrade ? no-such-job", 1, "neither a plugin"},
		{"rescale -p 129 ?", 1, "more than the 128 key groups"},
		{"rescale ?", 2, "say what is to change"},
		{"rescale --dry-run -p 129 ?", 1, "more than the 128 key groups"},
		{"rescale --dry-run -p 3 ?", 0, ""},
	} {
		u.mustFail(u.try(argv(c.args, id)...), c.status, c.says)
		if j := u.newestJob(); !slices.Equal(j.PIDs, before.PIDs) || j.Savepoint != "" || j.State != job.Running {
			t.Fatalf("%s disturbed the job: %+v", c.args, j)
		}
	}
	f.advance(id)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveHistory(id, "run: current")
}

func TestFailingCodeIsRolledBack(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(4)
	id := f.follow("-p 2 --checkpoint-interval 20ms test:edited")
	u.mustFail(u.try(argv("upgrade ? test:next --fault migration", id)...), 1, `state "totals", key "user-`, "no way", "the job is as it was")

	upgrade := u.begin(argv("upgrade --probation 1h ? test:next --fault panic", id)...)
	u.await(id, "the probation", func(s job.Status) bool { return s.Probation })
	f.more()
	u.mustFail(upgrade.wait(), 1, "the new code is broken", "upgrade_test.go", "running version 1 again")

	upgrade = f.beginProbation(id, "test:next --fault wrong")
	u.check(syscall.Kill(u.newestJob().PIDs[0], syscall.SIGKILL))
	u.mustFail(upgrade.wait(), 1, "died", "running version 1 again")

	f.advance(id)
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveNothingStaged()
	history := u.mustHaveHistory(id, "run: current", "upgrade: rolled_back", "upgrade: rolled_back")
	if j := u.newestJob(); j.Restarts != 0 || !strings.Contains(history.Versions[1].Error, "the new code is broken") {
		t.Fatalf("the job is %+v, and its history %+v", j, history)
	}
}

func TestProbationWithholdsOutputAndRefusesOtherChangesAndStopRollsItBack(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	id := f.follow("-p 2 --checkpoint-interval 5ms test:edited")
	upgrade := f.beginProbation(id, "test:next --fault wrong")
	for _, command := range []string{"savepoint ?", "rescale -p 3 ?", "upgrade ? test:next"} {
		u.mustFail(u.try(argv(command, id)...), 1, "in the middle of its upgrade to version 2")
	}
	if lines := len(u.committed("out")); lines != int(f.portion) {
		t.Fatalf("%d lines are committed, and the old code wrote %d", lines, f.portion)
	}
	savepoint := u.run("stop", id)
	u.mustFail(upgrade.wait(), 1, "asked to stop")
	f.finish("-s ? test:edited", savepoint)
	u.mustHaveNothingStaged()
}

func TestAnAbandonedUpgradeLeavesNothingForTheNextToReplay(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newParallelUser(t)
			f := u.newFeed(3, 2, 500, 50)
			id := f.follow("--checkpoint-interval 0 test:edited")
			upgrade := f.beginProbation(id, "test:next --fault wrong")
			first := u.newestJob().Savepoint
			upgrade.signal(signal)
			u.await(id, "the rollback", func(s job.Status) bool { return s.Version == 1 && s.State == job.Running && s.RecordsIn == f.portion })
			f.more()
			u.awaitRecords(id, 2*f.portion)
			second := u.mustSucceed(u.try(argv("upgrade --probation 0 ? test:next", id)...), "reading goes on after 3000 records")
			u.mustHaveCommitted(f.want, "out")
			if second == first || u.newestJob().RecordsIn != 0 {
				t.Fatalf("the second upgrade went through %s, and left the job as %+v", second, u.newestJob())
			}
		})
	}
}

func TestAnUpgradeWhoseSavepointOrFirstCheckpointFailsLeavesTheOldCodeRunning(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 1 --checkpoint-interval 0 --savepoint-dir saved test:edited")
	u.check(os.RemoveAll(u.path("saved")))
	u.write("saved", "a file")
	u.mustFail(u.try(argv("upgrade ? test:next", id)...), 1, "the savepoint failed, and the job runs on")
	u.check(os.Remove(u.path("saved")))

	for checkpoint := range 10 { // the new code is the second attempt
		u.check(os.Symlink("/dev/full", filepath.Join(u.newestJob().Checkpoints, "runs", fmt.Sprintf(".2-%d-s1-1.run.draft", checkpoint))))
	}
	u.mustFail(u.try(argv("upgrade --probation 0 ? test:next", id)...), 1, "its first checkpoint failed", "no space left", "running version 1 again")
	f.advance(id)
	u.mustHaveCommitted(f.want, "out")
}

func TestInputThatEndsDuringProbationPassesIt(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("test:edited")
	f.more()
	u.run(argv("upgrade --probation 1h ? test:next --follow=false", id)...)
	u.awaitState(id, job.Finished)
	u.mustHaveCommitted(f.want, "out")
	u.mustFail(u.try("rescale", "-p", "3", id), 1, "nothing to rescale")
	u.mustHaveHistory(id, "run: replaced", "upgrade: current")
}

func TestACrashingOrFailedJobUpgradesFromItsNewestCheckpoint(t *testing.T) {
	for state, restarts := range map[job.State]string{job.Restarting: "unlimited", job.Failed: "0"} {
		t.Run(string(state), func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(3)
			savepoint := u.run("stop", f.follow("test:edited"))
			id := u.run(argv("run -d -p 3 --restarts ? -s ? test:next --fault panic --follow", restarts, savepoint)...)
			f.more()
			u.await(id, "the job to fail", func(s job.Status) bool { return s.State == state })

			elsewhere := *u
			elsewhere.dir = t.TempDir()
			u.mustFail(elsewhere.try(argv("upgrade --probation 1h ? test:next", id)...), 1, "the new code is broken")
			if j := u.newestJob(); j.State.Ended() != state.Ended() || j.Version != 1 {
				t.Fatalf("after a failed upgrade the job is %+v", j)
			}
			u.mustSucceed(elsewhere.try(argv("upgrade --probation 0 ? test:next --fault none", id)...), `--fault: from "panic" to "none"`)
			f.advance(id)
			u.mustHaveCommitted(f.want, "out")
			u.mustHaveHistory(id, "run: replaced", "upgrade: rolled_back", "upgrade: current")
		})
	}
}

func TestAnUpgradeWithASavepointRewinds(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	id := f.follow("test:edited")
	before := u.run(argv("upgrade --probation 0 ? test:next --fault wrong", id)...)
	good := u.committed("out")
	f.advance(id)
	untouched := u.tree(before)

	u.mustFail(u.try(argv("upgrade -s ? ? test:next", u.newestJob().Checkpoints, id)...), 1, "own checkpoints", "cancel the job")
	u.mustFail(u.try(argv("upgrade --reset-args -s ? ? test:edited --follow", before, id)...), 1, "--allow-duplicates", "the job is as it was")
	u.mustSucceed(u.try(argv("upgrade --probation 0 --reset-args -s ? ? test:edited --follow --output mended", before, id)...),
		`position of operator "events": from 1800 records to 900 records`)
	u.mustBeUnchanged(before, untouched)
	u.check(os.RemoveAll(before))
	u.killWorker(id)
	f.more()
	u.awaitCommittedBySavepoints(id, "mended", 2*int(f.portion))
	u.write("mended/part-good", strings.Join(good, "\n")+"\n")
	u.mustHaveCommitted(f.want, "mended")
}

func TestResumeRefusesWhatAnUpgradeHasReplacedAndKeepsARescale(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	const service = "run -d --name totals --resume "
	id := u.run(argv(service + "test:edited --follow")...)
	u.run(argv("upgrade --probation 0 totals test:next")...)
	u.run(argv("upgrade --probation 0 totals test:next --fault none")...)
	u.run(argv("rescale -p 5 totals")...)
	u.run("stop", id)
	for _, replaced := range []string{"test:edited --follow", "test:edited", "test:next --follow"} {
		for _, dry := range []string{"", "--dry-run "} {
			u.mustFail(u.try(argv(service+dry+replaced)...), 1, "an upgrade has replaced", "test:next --follow=true --fault=none")
		}
	}
	u.run(argv(service + "test:next --fault none --follow")...)
	if j := u.newestJob(); j.ID != id || j.Parallelism != 5 || j.Version != 4 {
		t.Fatalf("the resumed job is %+v", j)
	}
	f.advance(id)
	u.mustHaveCommitted(f.want, "out")
}

func TestADryRunPrintsThePlanAndLeavesNoTrace(t *testing.T) {
	u := newParallelUser(t)
	_, savepoint := u.stopAfterOnePortion()
	before := u.tree(u.dir)
	text := u.run(argv("run --dry-run -p 20 --key-groups 32 --backend memory -s ? test:next", savepoint)...)
	for _, line := range []string{
		`state "totals" of operator "totals-per-user": migrated, 60 entries`, "field Largest is new", "has its fields reordered", "reading goes on after 900 records",
		"parallelism: from 2 to 20", "key groups: from 16 to 32", "backend: from badger to memory", "every stored state and field has a place",
	} {
		if !strings.Contains(text, line) {
			t.Errorf("the plan does not say %q:\n%s", line, text)
		}
	}
	for _, c := range []struct {
		args      string
		ok, loses bool
		fate      plan.Fate
	}{
		{"-s ? test:edited", true, false, plan.Restored},
		{"-s ? -n test:edited --edit uid", true, true, plan.Dropped},
		{"-s ? test:edited --edit type", false, false, plan.Incompatible},
		{"--name ? --resume test:edited", true, false, plan.Empty},
	} {
		value := map[bool]string{true: savepoint, false: "totals"}[c.args[1] == 's']
		o := u.try(argv("run --dry-run --json "+c.args, value)...)
		p := decode[plan.Plan](u, o.stdout)
		hasFate := func(change plan.Change) bool { return change.State == "totals" && change.Fate == c.fate }
		if p.OK != c.ok || (o.status == 0) != c.ok || p.LosesData != c.loses || !slices.ContainsFunc(p.Changes, hasFate) {
			t.Errorf("%s exited %d with %s", c.args, o.status, o.stdout)
		}
	}
	u.awaitNoProcesses()
	u.mustBeUnchanged(u.dir, before)
}

func TestKeyGroupsChangeOnlyWhenAskedAndEveryCountGoesOn(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFeed(5, 2, 4000, 500)
	savepoint := u.run("stop", f.follow("-p 3 user-totals"))
	for i, groups := range []uint32{64, 1, 1000} {
		f.more()
		id := f.follow(fmt.Sprintf("-p %d --key-groups %d --backend %s -s ? user-totals", min(groups, 5), groups, backends[i%2]), savepoint)
		u.killWorker(id)
		savepoint = u.run("stop", id)
		if saved := u.inspect(savepoint); saved.KeyGroups != groups || u.operatorIn(saved, "totals-per-user").States[0].Entries != 1000 {
			t.Fatalf("with %d key groups the savepoint is %+v", groups, saved)
		}
	}
	if o := f.finish("-s ? user-totals", savepoint); strings.Contains(o.stderr, "key groups") {
		t.Fatalf("the key groups changed unasked:\n%s", o.stderr)
	}
}
