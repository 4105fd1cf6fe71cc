package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:rekeyed"] = rekeyedJob }

// rekeyedJob is user-totals with the key function that --by names.
func rekeyedJob(j *jobs.Job) {
	by, name := j.Flags.String("by", "user", ""), j.Flags.String("state", "totals", "")
	payments, output := readPayments(j)
	key := userOf
	if *by == "merchant" {
		key = func(p payment) string { return fmt.Sprint("merchant-", p.Amount%5) }
	}
	state := jobs.Value[string, tally](*name)
	jobs.Process(jobs.KeyBy(payments, key), "totals-per-user", addTo(state), state).To("output", files.Write[userTotal](output))
}

func (u *user) writePayments(file string, count int) {
	lines := []string{"user,amount"}
	for i := range count {
		lines = append(lines, fmt.Sprintf("user-%d,%d", i%40, i))
	}
	u.write("events/"+file, strings.Join(lines, "\n")+"\n")
}

func TestProbationRollsBackCodeThatNoLongerFindsItsKeys(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, args string
		rolledBack  bool
	}{
		"another key":          {args: "--by merchant", rolledBack: true},
		"as was expected":      {flags: "--expect-new-keys", args: "--by merchant"},
		"with a new state":     {flags: "--drop totals-per-user", args: "--by merchant --state by-merchant"},
		"at a new parallelism": {flags: "-p 5", args: "--by user"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.writePayments("1.csv", 1000)
			id := u.run(argv("run -d -p 2 test:rekeyed --follow")...)
			u.awaitRecords(id, 1000)
			u.run("stop", id)

			// The end of the input ends the probation, so the new code has had every record when it is judged.
			u.writePayments("2.csv", 500)
			upgrade := u.try(argv("upgrade --probation 1h "+c.flags+" ? test:rekeyed --follow=false "+c.args, id)...)
			if !c.rolledBack {
				u.mustFail(upgrade, 0)
				u.awaitState(id, job.Finished)
				u.awaitCommitted("out", 1500)
				return
			}
			u.mustFail(upgrade, 1, `stopped finding its restored state "totals": 0 of the 5 keys in its first 500 records`, "--expect-new-keys", "--drop totals-per-user")
			u.mustHaveHistory(id, "run: current", "upgrade: rolled_back")
			if lines := u.committed("out"); len(lines) != 1000 {
				t.Fatalf("%d lines are committed, and the old code wrote 1000", len(lines))
			}
		})
	}
}

func TestKeysThatAreLostOutsideAProbationAreLogged(t *testing.T) {
	t.Parallel()
	const job = " test:rekeyed --follow --by "
	for name, restart := range map[string]string{
		"after a quiet probation": "upgrade --probation 0 totals",
		"on a resume":             "run -d --name totals --resume --checkpoint-interval 0",
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.writePayments("1.csv", 1000)
			id := u.detach("--name totals -p 2 --checkpoint-interval 0" + job + "user")
			u.stopAfter(id, 1000)
			if plan := u.run(argv("upgrade --dry-run totals" + job + "merchant")...); !strings.Contains(plan, "no key or value was read") {
				t.Errorf("the plan does not say what it leaves unchecked:\n%s", plan)
			}
			u.run(argv(restart + job + "merchant")...)
			u.run("savepoint", id) // with no record to judge by

			u.writePayments("2.csv", 500)
			u.awaitCommittedBySavepoints(id, "out", 1500)
			u.run("stop", id)
			if log := u.run("logs", id); strings.Count(log, `stopped finding its restored state "totals"`) != 1 {
				t.Errorf("the log is\n%s", log)
			}
		})
	}
}

func TestCodeThatLacksAFieldIsRefusedUnlessItIsDroppedOrRolledBack(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(4)
	id := f.follow("--name totals -p 2 --checkpoint-interval 1h user-totals")
	u.run(argv("upgrade --probation 0 ? test:next", id)...)
	f.advance(id)
	savepoint := u.run("savepoint", id)
	for _, command := range [][]string{
		argv("upgrade ? user-totals", id),
		argv("upgrade --dry-run ? user-totals", id),
		argv("run -s ? user-totals --input events", savepoint),
		argv("run --dry-run -s ? user-totals --input events", savepoint),
	} {
		u.mustFail(u.try(command...), 1, "field Largest is removed", dropLargest)
	}
	u.mustFail(u.try(argv("rollback --probation 0 ?", id)...), 0, "field Largest is removed")

	u.run(argv("upgrade --probation 0 ? test:next", id)...)
	f.advance(id)
	u.run("stop", id)
	const resume = "run -d --resume --name totals ? test:edited --follow" // code that has not been a version of the job
	u.mustFail(u.try(argv(strings.Replace(resume, "?", "", 1))...), 1, dropLargest)
	u.run(argv(strings.Replace(resume, "?", dropLargest, 1))...)
	u.killWorker(id)
	f.advance(id)
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
}

func TestByDefaultATimeInTheFarFutureMakesNoRecordOfAFileLate(t *testing.T) {
	u := newParallelUser(t)
	const year2999 = 32_472_144_000_000
	u.write("events.jsonl", strings.Join(eventsAt(1000, year2999, 2000), ""))
	const run = "run user-windows --window tumbling:10s" + windowEnds
	u.mustFail(u.try(argv(run)...), 1, "events.jsonl: record 2", "ahead of the clock")
	u.run(argv(run + " --skip-malformed")...)
	u.mustHaveObjects("out", windowOf(0, 10_000, 2))
}
