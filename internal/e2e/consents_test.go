package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestAllowDrainedAppliesToEachDrainedCheckpoint(t *testing.T) {
	u := newParallelUser(t)
	var want []string
	for n := 1; n <= 3; n++ {
		u.write(fmt.Sprintf("events/%d.csv", n), "user,amount\nann,1\n")
		u.run(argv("run --name totals --resume --allow-drained user-totals --input events --output out")...)
		want = append(want, fmt.Sprintf(`{"user":"ann","count":%d,"total":%[1]d}`, n))
		u.mustHaveCommitted(want, "out")
	}
}

func TestAssumeCommittedIsSpentOnlyWithItsEffect(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	service := argv("run -d -p 2 --name totals --resume --assume-committed --checkpoint-interval 0 test:edited --follow")
	id := u.run(service...) // the flag has nothing to do here
	u.awaitRecords(id, f.portion)
	loseCommits := func() {
		u.oweCommits(id)
		u.check(os.RemoveAll(u.path("out")))
	}
	loseCommits()
	u.mustSucceed(u.try(service...), "because of --assume-committed")

	// Its effect was stored with it, so a kill before the next checkpoint does not bring the refusal back.
	u.killJob(id)
	u.mustSucceed(u.try(service...), "--assume-committed has had its effect")

	u.write(filepath.Join("events", "more.csv"), "user,amount\nann,1\n")
	u.awaitRecords(id, 1)
	loseCommits()
	u.mustFail(u.try(service...), 1, "--assume-committed has had its effect", "commit is lost")
	u.run("resume", "--assume-committed", id)
}

func TestAllowNonRestoredStateIsSpentOnlyWhenItDropsSome(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	start := func(j string) outcome {
		return u.try(argv("run -d --name totals --resume -n " + j + " --input events --output out --follow")...)
	}
	for range 2 {
		u.run("stop", u.mustSucceed(start("user-totals")))
	}
	id := u.mustSucceed(start("test:chatty"), "dropped")
	u.run("cancel", id)
	u.awaitState(id, job.Canceled)
	u.mustFail(start("wordcount"), 1, "--allowNonRestoredState has had its effect", "no place")
}
