package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestASecondLiveJobIsRefusedTheSameOutputFolder(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	savepoint := u.run("stop", f.follow("-p 2 user-totals"))
	const fork = "-s ? user-totals --input events --output out --follow"
	first := u.run(argv("run -d -p 3 "+fork, savepoint)...)
	u.killWorker(first)
	u.mustFail(u.try(argv("run -d "+fork, savepoint)...), 1, "output would be repeated", first, "--allow-duplicates")

	second := u.run(argv("run -d --allow-duplicates "+fork, savepoint)...)
	u.killWorker(first)
	u.killWorker(second)
	u.run("stop", first)
	u.run("stop", second)
	f.finish("-s ? user-totals", savepoint)
	u.mustHaveNothingStaged()
}

func TestAJobThatDiedDoesNotHoldItsOutputFolder(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	savepoint := u.run("stop", f.follow("-p 2 user-totals"))
	fork := u.begin(argv("run -s ? user-totals --input events --output out --follow", savepoint)...)
	eventually(t, "the fork to start", func() bool { return len(u.jobs()) == 2 })
	u.awaitState(u.newestJob().ID, job.Running)
	fork.signal(syscall.SIGKILL)
	u.awaitNoProcesses()
	f.finish("-s ? user-totals", savepoint)
}

func TestAnOutputWithinTheInputIsRefused(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	u.mustRefuse(argv("--allow-duplicates user-totals --input events --output events/out"), "is within the input")
	u.mustRefuse(argv("user-windows --window tumbling:1s --input events --output out --late-output events"), `"late-output"`, "is within the input")
}

func TestSnapshotsWithinTheInputAreNotRead(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	const job = "--checkpoint-dir events --checkpoint-interval 20ms --savepoint-dir events/saved user-totals"
	id := f.follow(job)
	u.run("savepoint", id)
	f.more()
	u.awaitCommitted("out", 2*int(f.portion))
	u.check(os.Rename(u.run("stop", id), u.path("events", "monday")))
	u.check(os.Rename(u.path("events", id), u.path("events", "old-checkpoints")))
	f.finish("-s events/monday " + job)
	u.mustFail(u.try(argv("run user-totals --input events/monday")...), 1, "saved state, not records")
}
