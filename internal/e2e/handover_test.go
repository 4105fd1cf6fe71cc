package e2e

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
)

// gatedMigration writes its worker's pid to the file "migrating", and then waits for the file "gate".
func gatedMigration(j *jobs.Job) {
	pass := sync.OnceValue(func() error {
		err := os.WriteFile("migrating", []byte(strconv.Itoa(os.Getpid())), 0o666)
		for _, closed := os.Stat("gate"); closed != nil; _, closed = os.Stat("gate") {
			time.Sleep(5 * time.Millisecond)
		}
		return err
	})
	jobs.Migrate(j, func(old tally) (widerTally, error) { return widerTally{Total: old.Total, Count: old.Count}, pass() })
}

// beginGatedUpgrade returns once a new worker is migrating state.
func (u *user) beginGatedUpgrade(id, flags string) (upgrade *background, worker int) {
	u.t.Helper()
	upgrade = u.begin(argv("upgrade --probation 0 "+flags+" ? test:next --fault gated-migration", id)...)
	eventually(u.t, "the migration", func() bool {
		pid, _ := os.ReadFile(u.path("migrating"))
		worker, _ = strconv.Atoi(string(pid))
		return worker != 0
	})
	return upgrade, worker
}

// publish gives a job that takes its own checkpoints the next portion, and waits until it has committed all so far.
func (f *feed) publish() {
	f.u.t.Helper()
	f.more()
	eventually(f.u.t, "the output", func() bool { return len(f.u.committed("out")) == len(f.want)-f.left*int(f.portion) })
}

func (u *user) mustBeUndisturbed(before job.Status) {
	u.t.Helper()
	if j := u.newestJob(); !slices.Equal(j.PIDs, before.PIDs) || j.Version != before.Version || j.State != job.Running {
		u.t.Fatalf("the job was %+v, and is %+v", before, j)
	}
}

func TestTheOldCodePublishesWhileTheNewMigratesAndItsChangesAreTakenOver(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-p 3", "-p 3 --key-groups 7", "--backend memory --key-groups 256"} {
		t.Run(flags, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.newFeed(5, 2, 300, 2000) // so that a portion changes only some of the keys
			id := f.follow("-p 2 --checkpoint-interval 20ms test:edited")
			f.publish()
			before := u.newestJob()
			upgrade, _ := u.beginGatedUpgrade(id, flags)
			f.publish()
			f.publish()
			u.mustBeUndisturbed(before)

			u.write("gate", "")
			saved := u.mustSucceed(upgrade.wait())
			f.publish()
			u.run("inspect", "--verify", saved)
			u.run("inspect", "--verify", u.run("stop", id))
			u.mustHaveCommitted(f.want, "out")
		})
	}
}

func TestANewWorkerThatDiesBeforeTheSwitchCostsTheJobNothing(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 2 --checkpoint-interval 20ms --savepoint-dir saved test:edited")
	before := u.newestJob()
	upgrade, worker := u.beginGatedUpgrade(id, "-p 3")
	u.check(syscall.Kill(worker, syscall.SIGKILL))
	u.mustFail(upgrade.wait(), 1, "the job is as it was", "died")
	f.publish()
	u.mustBeUndisturbed(before)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveHistory(id, "run: current")
	if left, _ := os.ReadDir(u.path("saved")); len(left) > 0 {
		t.Errorf("the upgrade has left %v", left)
	}
}
