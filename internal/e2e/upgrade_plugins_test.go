package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/weir-io/weir/internal/job"
)

// These are parts of TestAnInstalledWeir, since they load plugins.

// buildCounts builds NAME.so from testdata/plugins/counts.go, with pairs of old and new text.
func (u *user) buildCounts(name string, edits ...string) {
	u.t.Helper()
	if !hasCue(u.path("counts")) {
		u.run("init", "counts")
		u.check(os.Remove(u.path("counts", "job_test.go")))
	}
	source, err := os.ReadFile("testdata/plugins/counts.go")
	u.check(err)
	u.write("counts/job.go", string(source))
	for edit := range slices.Chunk(edits, 2) {
		u.edit("counts/job.go", edit[0], edit[1])
	}
	u.run("build", "-o", name+".so", "counts")
}

var withSum = []string{"struct{ Count int64 }", "struct{ Count, Sum int64 }", "t.Count++", "t.Count++; t.Sum += e.Amount"}

// pay appends a payment of 5 by each of the first so many users, and returns what the job must say of them.
func (u *user) pay(users int, tally func(user int) string) (want []string) {
	var events strings.Builder
	for i := range users {
		fmt.Fprintf(&events, "{\"user\":\"u%d\",\"amount\":5}\n", i)
		want = append(want, fmt.Sprintf(`"u%d{%s}"`, i, tally(i)))
	}
	if !hasCue(u.path("events/0.jsonl")) {
		u.write("events/0.jsonl", "")
	}
	u.appendTo("events/0.jsonl", events.String())
	return want
}

func all(tally string) func(int) string { return func(int) string { return tally } }

func (u *user) mustCommit(id, dir string, want []string) {
	u.t.Helper()
	u.awaitCommittedBySavepoints(id, dir, len(want))
	u.mustHaveCommitted(want, dir)
}

func changesTypesThroughUpgrades(u *user) {
	u.buildCounts("v1")
	u.buildCounts("v2", withSum...)
	want := u.pay(1000, all("1"))
	id := u.run(argv("run -d -p 2 v1.so")...)
	u.mustCommit(id, "out", want)

	u.mustSucceed(u.try(argv("upgrade --probation 0 --key-groups 64 ? v1.so --step", id)...), "key groups: from 128 to 64")
	want = append(want, u.pay(1000, all("2"))...)
	u.mustCommit(id, "out", want)

	u.mustSucceed(u.try(argv("upgrade --probation 0 ? v2.so", id)...), "migrated, 1000 entries", "field Sum is new")
	u.mustCommit(id, "out", append(want, u.pay(500, all("3 5"))...))
	savepoint := u.run("stop", id)
	want = u.pay(1000, func(user int) string { return []string{"4 10", "3 5"}[user/500] })
	for _, backend := range backends {
		u.mustCommit(u.run(argv("run -d -p 3 --backend ? -s ? v2.so --output ?", backend, savepoint, backend)...), backend, want)
	}
}

func survivesFailedUpgrades(u *user) {
	u.buildCounts("v1")
	u.buildCounts("text", "Count int64", "Count string", "t.Count++", `t.Count += "I"`)
	u.buildCounts("panics", "t.Count++", `panic("the first record")`)
	want := u.pay(1000, all("1"))
	const service = "run -d --name counts --resume "
	id := u.run(argv(service + "v1.so")...)
	u.check(os.Rename(u.path("v1.so"), u.path("moved.so")))
	u.mustCommit(id, "out", want)

	worker := u.newestJob().PIDs
	u.mustFail(u.try("upgrade", id, "text.so"), 1, "field Count was int64 and is now string")
	u.mustFail(u.try("run", "-s", u.newestJob().Savepoint, "text.so"), 1, "field Count was int64 and is now string")
	if j := u.newestJob(); !slices.Equal(j.PIDs, worker) {
		u.t.Fatalf("a refused upgrade disturbed the job: %+v", j)
	}

	onProbation := func() *background {
		upgrade := u.begin(argv("upgrade --probation 1h counts panics.so")...)
		u.await(id, "the probation", func(s job.Status) bool { return s.Probation })
		return upgrade
	}
	upgrade := onProbation()
	want = append(want, u.pay(1000, all("2"))...)
	u.mustFail(upgrade.wait(), 1, "panic: the first record", "running version 1 again")
	u.mustCommit(id, "out", want)

	onProbation().signal(syscall.SIGINT)
	want = append(want, u.pay(1000, all("3"))...)
	u.await(id, "the old code to read on", func(s job.Status) bool { return s.Version == 1 && s.RecordsIn == 1000 })
	u.buildCounts("v2", withSum...)
	u.mustSucceed(u.try(argv("upgrade --probation 0 counts v2.so")...), "reading goes on after 3000 records")
	u.mustCommit(id, "out", append(want, u.pay(1, all("4 5"))...))

	u.run("stop", id)
	u.mustFail(u.try(argv(service+"moved.so")...), 1, "an upgrade has replaced")
	history := u.mustHaveHistory(id, "run: replaced", "upgrade: rolled_back", "upgrade: rolled_back", "upgrade: current")
	u.mustSucceed(u.try("upgrade", "--probation", "0", "--drop", "counts/tallies/Sum", id, history.Versions[0].Plugin), "field Sum is removed")
}

func keepsEmptyValuesInAPlugin(u *user) {
	u.buildCounts("v1")
	u.write("events/0.csv", "user,amount\n\"\",1\n")
	id := u.run(argv("run -d -c Empties v1.so")...)
	u.awaitRecords(id, 1)
	var want []string
	for _, restore := range []func(){
		func() { u.run("savepoint", "--format", "native", id); u.killWorker(id) },
		func() { id = u.run(argv("run -d -p 3 --backend memory -c Empties -s ? v1.so", u.run("stop", id))...) },
	} {
		restore()
		u.appendTo("events/0.csv", "\"\",0\nabsent,0\n")
		want = append(want, `"<> has 5, of which 5 are as they were"`, `"<absent> has 0, of which 0 are as they were"`)
		u.mustCommit(id, "out", want)
	}
}

// inFreshContainers gives each command a weir home of its own, so that only the checkpoints' folder carries the job.
func inFreshContainers(u *user) {
	u.buildCounts("v1")
	u.buildCounts("v2", "t.Count++", "t.Count += 10")
	u.buildCounts("panics", "t.Count++", `panic("the first record")`)
	const service = "run -d --name counts --resume --checkpoint-dir checkpoints "
	containers := 0
	container := func() *user {
		containers++
		fresh := *u
		fresh.env = append(slices.Clone(u.env), "WEIR_HOME="+u.path(fmt.Sprint("container", containers)))
		u.t.Cleanup(func() { fresh.try("cancel", "counts") })
		return &fresh
	}
	first := container()
	want := u.pay(100, all("1"))
	id := first.run(argv(service + "v1.so")...)
	first.mustCommit(id, "out", want)
	first.run("stop", id)
	u.check(errors.Join(os.RemoveAll(u.path("container1")), os.Remove(u.path("v1.so"))))

	want = append(want, u.pay(100, all("11"))...)
	u.mustFail(container().try(argv(service+"--probation 1h panics.so")...), 1, "is on probation", "panic: the first record", "The job is not running")
	u.mustHaveCommitted(want[:100], "out")

	second := container()
	u.mustSucceed(second.try(argv(service+"--probation 200ms v2.so")...), "the plan for version 3", "on probation for 200ms", "is now at version 3")
	second.mustCommit(id, "out", want)
	second.run("stop", id)

	third := container()
	if o := third.try(argv(service + "v2.so")...); u.mustSucceed(o) != id || strings.Contains(o.stderr, "probation") {
		u.t.Fatalf("the same code starts so:\n%s", o.stderr)
	}
	third.mustHaveHistory(id, "run: replaced", "resume: rolled_back", "resume: current")
	if log := third.run("logs", id); !strings.Contains(log, "the upgrade to version 2 failed") {
		u.t.Fatalf("the log lacks the events of earlier containers:\n%s", log)
	}
	third.run("rollback", "--probation", "0", id)
	third.mustCommit(id, "out", append(want, u.pay(100, all("12"))...))
	third.run("stop", id)
	third.run("rm", id)
	if hasCue(u.path("checkpoints", id)) {
		u.t.Fatalf("the job's folder is left, with %v", u.tree("checkpoints"))
	}
}
