package e2e

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/job"
)

// These are parts of TestAnInstalledWeir: the test binary was not built as a
// weir is, so it loads no plugins.

func (u *user) mustTotalOneEvent(run ...string) {
	u.t.Helper()
	u.write("one.csv", "user,amount\nann,5\n")
	got := u.run(slices.Concat([]string{"run"}, run, []string{"--input", "one.csv"})...)
	if want := `{"user":"ann","count":1,"total":5}`; got != want {
		u.t.Fatalf("got %s, want %s", got, want)
	}
}

func runsAnotherEntry(u *user) {
	u.run("init", "job")
	u.write("job/more.go", `package main

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func Copy(j *jobs.Job) {
	j.Parse()
	jobs.From(j, "events", files.Read[Event]("one.csv")).To("output", files.Write[Event]("-"))
}

func Bare() {}
`)
	u.run("build", "job")
	u.mustTotalOneEvent("job.so")
	if got, want := u.run("run", "-c", "Copy", "job.so"), `{"user":"ann","amount":5}`; got != want {
		u.t.Fatalf("got %s, want %s", got, want)
	}
	u.mustFail(u.try("run", "-c", "Missing", "job.so"), 1, `no entry "Missing"`, "func Missing(j *jobs.Job)")
	u.mustFail(u.try("run", "-d", "-c", "Bare", "job.so"), 1, "has the type func()", "func Bare(j *jobs.Job)")
	u.mustFail(u.try("run", "job/more.go"), 1, "job/more.go is not a Go plugin")

	u.edit("job/more.go", "j.Parse()", "j.Prase()")
	u.mustFail(u.try("run", "./job"), 1, "\njob/more.go:9:4: j.Prase undefined")
}

func refusesAnotherWeirsPlugin(u *user, other string) {
	u.run("init", "my job")
	u.run("build", "-o", "job.so", "my job")

	u.tool(".", "cp", "job.so", "old.so")

	weir := u.weir
	u.weir = other
	refusal := u.try("run", "-d", "job.so", "--input", "one.csv")
	u.mustFail(refusal, 1, "job.so was built for another weir", "jobs/files", "Rebuild it with: weir build ")
	_, command, _ := strings.Cut(refusal.stderr, "Rebuild it with: ")
	u.tool(".", "sh", "-c", `PATH="$0:$PATH"; `+command, filepath.Dir(other))
	u.mustTotalOneEvent("job.so")

	u.weir = weir
	movesToAnotherBuild(u, "old.so", "job.so", other)
}

// movesToAnotherBuild runs a plugin, which the other build cannot load, and a built-in job, which it can run.
func movesToAnotherBuild(u *user, plugin, rebuilt, other string) {
	f := u.newFleet("node", "shared", 3)
	events := u.smallFeed(2)
	ids := map[string]string{}
	for output, j := range map[string]string{"plugged": plugin, "built-in": "user-totals"} {
		ids[output] = f.run(argv("run -d -p 3 ? --input events --output ? --follow", j, output)...)
		f.awaitOn(ids[output], 3)
		f.awaitRecords(ids[output], events.portion)
	}
	f.stop(f.members[2])
	f.weir = other
	f.mustFail(f.try(f.members[2].args()...), 1, "build")
	f.stop(f.members[:2]...)
	f.restart()
	events.more()

	suspended := f.awaitState(ids["plugged"], job.Suspended)
	if listed := f.run("list"); !strings.Contains(listed, "SUSPENDED") || !strings.Contains(suspended.Error, "built for another weir") {
		u.t.Fatalf("the job is suspended because %q, and listed so:\n%s", suspended.Error, listed)
	}
	f.mustFail(f.try("upgrade", ids["plugged"], plugin), 1, "built for another weir")
	f.run("upgrade", "--probation", "0", ids["plugged"], rebuilt)
	f.mustFail(f.try("rollback", ids["plugged"]), 1, "that this weir can load")
	f.run("cancel", ids["plugged"])
	f.run("resume", ids["plugged"])
	versions := decode[job.History](u, f.run("history", "--json", ids["plugged"])).Versions
	f.run("upgrade", "--dry-run", ids["plugged"], versions[len(versions)-1].Plugin)
	for output, id := range ids {
		eventually(u.t, "output to be committed", func() bool {
			f.awaitState(id, job.Running)
			f.run("savepoint", id)
			return len(u.committed(output)) >= len(events.want)
		})
		f.run("stop", id)
		u.mustHaveCommitted(events.want, output)
	}
}
