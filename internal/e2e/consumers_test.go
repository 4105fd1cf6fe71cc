package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

// takeParts moves the published parts from the folder "out" to "taken".
func (u *user) takeParts() {
	u.t.Helper()
	u.check(os.MkdirAll(u.path("taken"), 0o777))
	parts, _ := filepath.Glob(u.path("out", "part-*"))
	for _, part := range parts {
		u.check(os.Rename(part, u.path("taken", filepath.Base(part))))
	}
}

func TestAKilledJobGoesOnWhateverAConsumerHasDoneWithItsOutput(t *testing.T) {
	for name, c := range map[string]struct {
		removesFolder bool
		from          func(job.Status) string
	}{
		"the receipts tell":  {from: func(j job.Status) string { return j.LastCheckpoint.Path }},
		"the manifest tells": {removesFolder: true, from: func(j job.Status) string { return j.Checkpoints }},
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			running := u.begin(argv("run -p 3 --checkpoint-interval 0 user-totals --input events --output out --follow")...)
			id := u.newestJob().ID
			u.awaitRecords(id, f.portion)
			u.run("savepoint", id)
			u.takeParts()
			if c.removesFolder {
				u.check(os.RemoveAll(u.path("out")))
			}
			u.check(running.cmd.Process.Kill())
			running.wait()
			u.awaitNoProcesses()

			f.more()
			u.run(argv("run -s ? user-totals --input events --output out", c.from(u.newestJob()))...)
			u.mustHaveCommitted(f.want, "taken", "out")
		})
	}
}

func TestARewindIsRefusedThoughAConsumerHasTakenTheParts(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 2 user-totals")
	older := u.run("savepoint", id)
	f.more()
	u.awaitRecords(id, 2*f.portion)
	newer := u.run("stop", id)
	u.awaitNoProcesses()
	u.takeParts()

	u.mustRefuse(argv("-s ? test:edited", older), "output would be repeated", "taken away", "--allow-duplicates")
	u.run(argv("run -s ? test:edited", newer)...)
	u.mustHaveCommitted(f.want, "taken", "out")
	u.run(argv("run -s ? --allow-duplicates test:edited", older)...)
}

func TestAJobThatWaitsToRestartKeepsOthersFromItsOutput(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	id := f.follow("-p 1 --checkpoint-interval 0 --work-dir work user-totals")
	// With a file in the place of its working folder, no attempt gets as far as the sink.
	u.check(os.Rename(u.path("work"), u.path("old work")))
	u.write("work", "")
	u.check(syscall.Kill(u.awaitState(id, job.Running).PIDs[0], syscall.SIGKILL))
	u.await(id, "a failed restart", func(s job.Status) bool { return s.Restarts >= 2 && s.State == job.Restarting })

	u.mustFail(u.try(argv("run user-totals --input events --output out")...), 1, "output would be repeated", id)
	u.check(os.Remove(u.path("work")))
	u.awaitRecords(id, f.portion)
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
}
