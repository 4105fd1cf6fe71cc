package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// rot changes two bytes of each file that a pattern matches, in place.
func (u *user) rot(pattern string) {
	u.t.Helper()
	names, _ := filepath.Glob(pattern)
	if len(names) == 0 {
		u.t.Fatalf("nothing matches %s", pattern)
	}
	for _, name := range names {
		file, err := os.OpenFile(name, os.O_RDWR, 0)
		u.check(err)
		const at = 14
		var two [2]byte
		_, err = file.ReadAt(two[:], at)
		u.check(err)
		_, err = file.WriteAt([]byte{^two[0], ^two[1]}, at)
		u.check(err)
		u.check(file.Close())
	}
}

// The service takes no checkpoint unless it is asked to, or has a reason of its own.
const quietService = "--name totals --resume -p 2 --checkpoint-interval 0 user-totals"

// checkpointed returns a running job that has one checkpoint, of the first portion.
func (f *feed) checkpointed() (running *background, checkpoints string) {
	u := f.u
	running = u.begin(argv("run " + quietService + " --input events --output out --follow")...)
	job := u.awaitRecords(u.newestJob().ID, f.portion)
	u.run("savepoint", job.ID)
	return running, job.Checkpoints
}

func TestLiveStateIsGivenUpOnlyForASnapshotThatVerifies(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"SIGTERM", "stop --format native totals", "savepoint --format native totals", "rescale -p 3 totals", "upgrade --probation 0 totals user-totals"} {
		t.Run(command, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			running, checkpoints := f.checkpointed()
			u.rot(filepath.Join(checkpoints, "runs", "*.run"))
			if command != "SIGTERM" {
				u.run("inspect", "--verify", u.run(argv(command)...))
			}
			_ = running.cmd.Process.Signal(syscall.SIGTERM) // a stop has ended it already
			u.mustSucceed(running.wait())
			u.run("inspect", "--verify", u.newestJob().Savepoint)
			f.finish(quietService)
		})
	}
}

func TestAnEndedJobWhoseCheckpointIsDamagedResumesFromASavepoint(t *testing.T) {
	t.Parallel()
	for name, pattern := range map[string]string{"runs": "runs/*.run", "metadata": "chk-*/_metadata"} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			id := f.follow(quietService)
			saved := u.run("savepoint", id)
			u.run("cancel", id)
			u.rot(filepath.Join(u.newestJob().Checkpoints, pattern))
			u.mustFail(u.try("resume", id), 1, "is damaged")

			u.run("resume", "-s", saved, id)
			u.run("stop", id)
			f.finish(quietService)
		})
	}
}
