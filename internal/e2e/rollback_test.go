package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestARollbackBringsBackCodeAndArgumentsAndARewindTheStateToo(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(4)
	id := f.follow("test:edited")
	u.mustFail(u.try("rollback", id), 1, "no other code or arguments")
	u.run(argv("upgrade --probation 0 ? test:next --fault none", id)...)
	f.advance(id)
	u.run("rescale", "-p", "3", id)
	u.mustSucceed(u.try("rollback", "--probation", "0", id), "of version 1", "field Largest is removed", `--fault: from "none" to its default`)
	u.mustFail(u.try("rollback", "--to", "9", id), 1, "has no version 9")
	u.mustSucceed(u.try("rollback", "--probation", "0", "--to", "2", id), `--fault: from its default to "none"`)
	f.advance(id)

	u.mustSucceed(u.try(argv("upgrade --probation 0 ? -- --fault wrong", id)...), `--fault: from "none" to "wrong"`)
	good := u.committed("out")
	f.advance(id)
	u.mustFail(u.try("rollback", id, "--rewind"), 1, "output would be repeated", "the job is as it was")
	u.mustSucceed(u.try(argv("rollback --probation 0 ? --rewind -- --output mended", id)...), "of version 5", "from 3600 records to 2700 records")
	u.awaitCommittedBySavepoints(id, "mended", int(f.portion))
	u.write("mended/part-good", strings.Join(good, "\n")+"\n")
	u.mustHaveCommitted(f.want, "mended")

	history := u.mustHaveHistory(id, "run: replaced", "upgrade: replaced", "rescale: replaced", "rollback: replaced", "rollback: replaced", "upgrade: replaced", "rollback: current")
	if last := history.Versions[6]; last.Parallelism != 3 || !slices.Equal(last.Args, argv("--input=events --follow=true --fault=none --output=mended")) {
		t.Fatalf("the last version is %+v", last)
	}
}

// rewound returns a job that has written two portions to out, and then the second again to mended.
func (f *feed) rewound() string {
	u := f.u
	u.t.Helper()
	id := f.follow("--name totals test:next --fault none")
	u.run(argv("upgrade --probation 0 ? -- --fault wrong", id)...)
	f.advance(id)
	u.run(argv("rollback --probation 0 --rewind ? -- --output mended", id)...)
	u.awaitCommittedBySavepoints(id, "mended", int(f.portion))
	return id
}

func TestOutputThatARewindGaveUpIsNotTakenForCoveredLater(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.rewound()
	before := u.tree(u.path("out"))
	const repeats, again = "output would be repeated", " test:next --fault none --input events --follow --output "
	u.mustFail(u.try("rollback", id), 1, repeats, u.path("out"))
	u.mustFail(u.try(argv("upgrade ? -- --output out", id)...), 1, repeats)
	u.run("rescale", "-p", "3", id)

	savepoint := u.run("stop", id)
	u.mustRefuse(argv("-s ?"+again+"out", savepoint), repeats)
	u.write("state.jsonl", u.run("state", "export", savepoint))
	u.mustRefuse(argv("-s ?"+again+"out", u.run("state", "import", "state.jsonl", "imported")), repeats)
	u.mustFail(u.try(argv("upgrade ? -- --output out", id)...), 1, repeats)

	child := u.run(argv("run -d -s ?"+again+"mended", savepoint)...)
	u.mustRefuse(argv("-s ?"+again+"out", u.run("stop", child)), repeats)
	u.mustBeUnchanged(u.path("out"), before)
}

func TestALaterRewindKeepsTrackOfWhatWasGivenUp(t *testing.T) {
	const job, repeats = " test:next --fault none --input events --follow --output ", "output would be repeated"
	const run, damaged = "run -d --name totals --resume --allow-duplicates -s ?" + job + "mended", "run past a damaged checkpoint"
	for name, rewind := range map[string]string{
		"upgrade": "upgrade --probation 0 --allow-duplicates -s ? totals -- --output mended",
		"run":     run,
		damaged:   run,
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(3)
			id := f.follow("--name totals test:next --fault none")
			early := u.run("savepoint", id)
			f.advance(id)
			u.run("stop", id)
			u.run(argv("run -d --name totals --resume -s ?"+job+"mended", early)...)
			u.mustFail(u.try(argv("upgrade totals -- --output out")...), 1, repeats)

			later := u.run("savepoint", id)
			f.more()
			u.awaitCommittedBySavepoints(id, "mended", 2*int(f.portion))
			u.run("stop", id)
			if name == damaged {
				u.check(os.Truncate(filepath.Join(u.newestJob().LastCheckpoint.Path, "_metadata"), 20))
			}
			u.run(argv(rewind, later)...)
			u.mustFail(u.try(argv("upgrade totals -- --output out")...), 1, repeats)
			u.run("stop", id)
			u.run("resume", id) // the second rewind gave up nothing in mended
		})
	}
}

func TestARewindByRunKeepsWhatARollbackGaveUp(t *testing.T) {
	const job = " test:next --fault none --input events --follow --output mended"
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.rewound()
	u.run(argv("run -d --name totals --resume --allow-duplicates -s ?"+job, u.run("stop", id))...)
	u.mustFail(u.try(argv("upgrade totals -- --output out")...), 1, "output would be repeated")
}

func TestARewindIsUndoneByAnotherToTheVersionThatItEnded(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	id := f.rewound()
	u.mustSucceed(u.try(argv("rollback --probation 0 --rewind --to 2 ?", id)...), `--output: from "mended" to "out"`)
	f.advance(id)
	if lines := len(u.committed("out")); lines != len(f.want) {
		t.Errorf("out has %d lines, want %d", lines, len(f.want))
	}
	u.mustFail(u.try(argv("rollback --rewind --to 4 ?", id)...), 1, "version 4 took no savepoint")
}

func TestAnEndedJobIsNotRevivedIntoTheFolderOfItsSuccessor(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("--allow-duplicates user-totals")
	successor := u.run(argv("run -d -s ? user-totals --input events --output out --follow", u.run("stop", id))...)
	f.advance(successor)
	for _, command := range []string{"resume ?", "rescale -p 3 ?", "upgrade ? user-totals"} {
		o := u.try(argv(command, id)...)
		u.mustFail(o, 1, "output would be repeated", "the job is as it was")
		if strings.Count(o.stderr, "output would be repeated") != 1 {
			t.Errorf("%s says its error more than once:\n%s", command, o.stderr)
		}
	}
	u.mustFail(u.try("rescale", "-p", "3", id), 1, `"weir resume" takes the flags`)
	u.mustHaveCommitted(f.want, "out")
}

func TestAResumeKeepsAnUpgradeThatWasMadeFromAnotherHome(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	const unit = "--name totals --checkpoint-dir checkpoints --resume test:edited"
	id := f.follow(unit)
	u.run("stop", id)

	other := newUserIn(t, u.dir)
	other.env = append(other.env, "WEIR_HOME="+u.path("other-home"))
	other.run(argv("run -d " + unit + " --input events --output out --follow")...)
	other.run(argv("upgrade --probation 0 ? test:next --fault none", id)...)
	other.run("stop", id)

	u.run("resume", id)
	f.advance(id)
	u.mustHaveCommitted(f.want, "out")
	history := u.mustHaveHistory(id, "run: replaced", "upgrade: replaced", "resume: current")
	if last := history.Versions[2]; last.Job != "test:next" || !slices.Contains(last.Args, "--fault=none") {
		t.Fatalf("the job runs as %+v", last)
	}
}

func TestAResumedJobListensIfAsked(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	id := u.smallFeed(1).follow("user-totals")
	u.run("stop", id)
	o := u.try("resume", "--listen", "127.0.0.1:0", id)
	u.mustSucceed(o, "serving the API at")
	s := &apiServer{u: u, url: apiAnnouncement.FindStringSubmatch(o.stderr)[1], token: apiToken, id: id}
	s.ask("GET /v1/weir/jobs/ID", "", http.StatusOK, `"state":"RUNNING"`)
}

func TestAFailedJobIsResumedAsItWas(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 3 user-totals")
	f.catchUp(id)
	u.mustFail(u.try("resume", id), 1, "only one that has ended")
	u.write("events/bad.csv", "user,amount\nann,much\n")
	u.await(id, "the job to fail", func(s job.Status) bool { return s.State == job.Failed })
	u.mustSucceed(u.try("list"), "1 FAILED")
	f.more()
	u.run("resume", "--skip", "events:bad.csv:2", id)
	f.catchUp(id)
	u.mustHaveCommitted(f.want, "out")
	if j := u.newestJob(); j.ID != id || j.Parallelism != 3 {
		t.Fatalf("the job is %+v", j)
	}
	u.mustHaveHistory(id, "run: replaced", "resume: current")
}

func TestAProbationDoesNotClaimToWithholdWhatASinkCannot(t *testing.T) {
	u := newParallelUser(t)
	id := u.smallFeed(1).follow("user-totals")
	u.mustSucceed(u.try(argv("upgrade --probation 0 ? user-totals", id)...), "its output is withheld")
	u.mustSucceed(u.try(argv("upgrade --probation 0 ? -- --output -", id)...), "only exactly-once sinks withhold")
}

func TestConsentToDuplicatesDoesNotPassToAnotherDestination(t *testing.T) {
	u := newParallelUser(t)
	u.write("out/part-foreign", "{}\n")
	u.write("taken/part-foreign", "{}\n")
	id := u.smallFeed(1).follow("--allow-duplicates user-totals")
	const upgrade = "upgrade --probation 0 ? "
	u.run("rescale", "-p", "3", id)
	u.mustSucceed(u.try(argv(upgrade+"user-totals", id)...), "--allow-duplicates lets the job")
	u.mustFail(u.try(argv(upgrade+"-- --output taken", id)...), 1, "output would be repeated", u.path("taken"))

	u.run(argv(upgrade+"-- --output clean", id)...)
	u.write("clean/part-foreign", "{}\n")
	u.mustFail(u.try(argv(upgrade+"user-totals", id)...), 1, "output would be repeated", u.path("clean"))
}

func TestTheRewindOfAnEndedJobCanBeUndone(t *testing.T) {
	t.Parallel()
	const service = "run -d --name totals --resume user-totals --input events --output out --follow"
	for _, rewind := range []string{"resume --allow-duplicates -s ? totals", strings.Replace(service, "--resume", "--resume --allow-duplicates -s ?", 1)} {
		t.Run(rewind, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			id := u.run(argv(service)...)
			u.awaitRecords(id, f.portion)
			early := u.run("savepoint", id)
			f.advance(id)
			last := u.newestJob().Savepoint
			want := u.run("state", "export", "--operator", "totals-per-user", last)
			u.run("savepoint", "--dispose", last)
			u.run("cancel", id)

			u.run(argv(rewind, early)...)
			_, kept, _ := strings.Cut(u.run("state", "export", "--operator", "totals-per-user", u.newestJob().Savepoint), "\n")
			if !strings.HasSuffix(want, "\n"+kept) {
				t.Errorf("the job's last savepoint holds\n%.500s\nand not the state that the rewind gave up:\n%.500s", kept, want)
			}
		})
	}
}

func TestAJobThatResumesFromTheSavepointOfItsStopMakesNoCopyOfIt(t *testing.T) {
	u := newParallelUser(t)
	id := u.smallFeed(1).follow("user-totals")
	saved := u.run("stop", id)
	u.run("resume", "-s", saved, id)
	if last := u.newestJob().Savepoint; last != saved {
		t.Errorf("the job has made %s besides %s", last, saved)
	}
}

func TestAFolderThatARunningJobHasLeftIsFreeForAnother(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/.keep", "")
	id := u.run(argv("run -d user-totals --input events --output first --follow")...)
	u.run("upgrade", "--probation", "0", id, "--", "--output", "second")
	u.run(argv("run -d user-totals --input events --output first --follow")...)
}

func TestAStopDuringTheProbationOfAJobThatHadEndedLeavesItAsItWas(t *testing.T) {
	u := newParallelUser(t)
	id := u.smallFeed(1).follow("user-totals")
	u.run("cancel", id)
	upgrade := u.begin("upgrade", "--probation", "1h", id, "--", "--rate", "1000")
	eventually(t, "the probation", func() bool { return u.newestJob().Probation })
	o := u.try("stop", id)
	u.mustFail(o, 1, "is CANCELED")
	if strings.Contains(o.stderr, "does not answer") {
		t.Fatal(o.stderr)
	}
	u.mustFail(upgrade.wait(), 1, "the job was asked to stop")
	u.mustHaveHistory(id, "run: current", "upgrade: rolled_back")
}
