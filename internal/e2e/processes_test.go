package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestSignalStopsAForegroundJobWithANativeSavepoint(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			running := u.begin(argv("run -p 2 user-totals --input events --output out --follow")...)
			id := u.awaitRecords(u.newestJob().ID, f.portion).ID
			running.signal(signal)
			savepoint := u.mustSucceed(running.wait(), "stopping with a savepoint")
			if s := u.inspect(savepoint); s.Kind != "native" || !s.Stopped || !s.Committed {
				t.Fatalf("the savepoint is %+v", s)
			}
			if j := u.awaitState(id, job.Finished); j.Restarts > 0 || j.Savepoint != savepoint {
				t.Fatalf("the job ended as %+v", j)
			}
			f.finish("-s ? user-totals", savepoint)
		})
	}
}

func TestSecondSignalCancels(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	running := u.begin(argv("run --checkpoint-interval 0 --savepoint-dir savepoints test:maps --follow")...)
	id := u.awaitRecords(u.newestJob().ID, f.portion).ID
	running.signal(syscall.SIGINT)
	u.takeCue("snapshotting")
	running.signal(syscall.SIGINT)
	u.mustFail(running.wait(), 1, "cancelled")
	u.awaitState(id, job.Canceled)
	u.awaitNoProcesses()
	if left, _ := os.ReadDir(u.path("savepoints")); len(left) > 0 || len(u.committed("out")) > 0 {
		t.Fatalf("the cancelled job left the savepoints %v, and committed %d lines", left, len(u.committed("out")))
	}
}

func TestSignalWhoseSavepointFailsExitsOneAndKeepsCheckpoints(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	running := u.begin(argv("run --checkpoint-interval 20ms --savepoint-dir savepoints user-totals --input events --output out --follow")...)
	u.awaitCommitted("out", 1)
	u.check(os.Remove(u.path("savepoints")))
	u.write("savepoints", "")
	running.signal(syscall.SIGTERM)
	checkpoints := u.newestJob().Checkpoints
	u.mustFail(running.wait(), 1, "cannot write a savepoint", checkpoints)
	f.finish("-s ? user-totals", checkpoints)
}

func TestSignalDuringTheStartLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, run := range []string{"run", "run -d"} {
		t.Run(run, func(t *testing.T) {
			u := newParallelUser(t)
			u.smallFeed(1)
			starting := u.begin(argv(run + " test:faulty --fault block --in open")...)
			u.takeCue("blocked")
			starting.signal(syscall.SIGINT)
			u.mustFail(starting.wait(), 1, "cancelled")
			u.awaitNoProcesses()
			if len(u.jobs()) > 0 {
				t.Fatalf("a job is left: %+v", u.jobs())
			}
		})
	}
}

func TestKilledWorkersAreReplacedWithExactOutput(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		const kills = 5
		f := u.newFeed(kills+1, 4, 2000, 200)
		id := u.follow(argv("-p 3 --checkpoint-interval 10ms --backend ?", backend), "user-totals --rate 30000")
		for kill := range kills {
			u.awaitCommitted("out", kill*int(f.portion)+1)
			u.killWorker(id)
			f.more()
		}
		u.awaitCommitted("out", len(f.want))
		if j := u.awaitState(id, job.Running); j.Restarts != kills || !strings.Contains(j.Error, "killed") {
			u.t.Errorf("the job has restarted %d times, last because %s", j.Restarts, j.Error)
		}
		u.run("stop", id)
		u.mustHaveCommitted(f.want, "out")
		u.mustHaveNothingStaged()
	})
}

func TestRestartFromADamagedCheckpointFailsTheJob(t *testing.T) {
	u := newParallelUser(t)
	id := u.smallFeed(1).follow("-p 1 --checkpoint-interval 0 --checkpoints-retained 2 user-totals")
	u.run("savepoint", id)
	u.run("savepoint", id)
	j := u.newestJob()
	runs, _ := filepath.Glob(filepath.Join(j.Checkpoints, "runs", "*.run"))
	run := slices.Max(runs)
	u.check(os.Truncate(run, 20))
	u.check(syscall.Kill(j.PIDs[0], syscall.SIGKILL))
	if j = u.awaitState(id, job.Failed); !strings.Contains(j.Error, run) {
		t.Fatalf("the job failed because %s", j.Error)
	}
	if log, _ := os.ReadFile(j.Log); strings.Contains(string(log), "Its newest checkpoint is kept") {
		t.Fatalf("the log recommends the damaged checkpoint:\n%s", log)
	}
}

func TestKilledSupervisorTakesItsWorkerAlongAndCanBeRecovered(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFeed(3, 4, 2000, 200)
	running := u.begin(argv("run -p 3 --checkpoint-dir checkpoints --checkpoint-interval 20ms user-totals --input events --output out --follow --rate 20000")...)
	u.awaitCommitted("out", 1)
	f.more()
	u.check(running.cmd.Process.Kill())
	running.wait()
	u.awaitNoProcesses()

	j := u.newestJob()
	if j.State != job.Failed || !strings.Contains(j.Error, "supervisor was killed") || len(j.PIDs) > 0 || j.LastCheckpoint == nil {
		t.Fatalf("the job is listed as %+v", j)
	}
	u.mustFail(u.try("stop", j.ID), 1, "FAILED", j.LastCheckpoint.Path)
	f.finish("-p 2 -s ? user-totals", filepath.Join("checkpoints", j.ID))
	u.mustHaveNothingStaged()
	u.run("rm", j.ID)
	if left, _ := os.ReadDir(u.path("home", "work")); len(left) > 0 {
		t.Fatalf("rm left the working state %v", left)
	}
}

func TestBlockedWorkerDiesWithItsSupervisor(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	running := u.begin(argv("run --checkpoint-interval 10ms test:faulty --fault block --in keyed")...)
	u.takeCue("blocked")
	u.check(running.cmd.Process.Kill())
	u.awaitNoProcesses()
}

func TestHomeMayHaveAVeryLongPath(t *testing.T) {
	u := newParallelUser(t)
	u.env = append(u.env, "WEIR_HOME="+u.path(strings.Repeat(strings.Repeat("long ", 40)+"/", 5)))
	f := u.smallFeed(2)
	f.finish("-s ? user-totals", u.run("stop", f.follow("user-totals")))
}

// readOneLine runs a command as a shell does when it is piped into "head -1".
func (u *user) readOneLine(connect func(cmd *exec.Cmd, pipe *os.File), args ...string) (*background, string) {
	u.t.Helper()
	head, pipe, err := os.Pipe()
	u.check(err)
	defer head.Close()
	running := u.beginWith(func(cmd *exec.Cmd) { connect(cmd, pipe) }, args...)
	u.check(pipe.Close())
	line, err := bufio.NewReader(head).ReadString('\n')
	u.check(err)
	return running, line
}

func TestClosedStdoutEndsTheJobWithoutRestarts(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*exec.Cmd, *os.File){
		"stdout": func(cmd *exec.Cmd, pipe *os.File) { cmd.Stdout = pipe },
		"stderr too": func(cmd *exec.Cmd, pipe *os.File) {
			cmd.Stdout = pipe
			cmd.Stderr = pipe
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			running, _ := u.readOneLine(connect, argv("run user-totals --input events --follow")...)
			f.more()
			u.mustFail(running.wait(), 1)
			u.awaitNoProcesses()
			if j := u.newestJob(); j.State != job.Failed || j.Restarts > 0 || !strings.Contains(j.Error, "standard output was closed") {
				t.Fatalf("the job ended as %+v", j)
			}
		})
	}
}

func TestJobOutlivesTheReaderOfItsLog(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	running, line := u.readOneLine(func(cmd *exec.Cmd, pipe *os.File) { cmd.Stderr = pipe }, argv("run user-totals --input events --output out --follow")...)
	if line != "starting with empty state\n" {
		t.Fatalf("the log begins with %q", line)
	}
	u.killWorker(u.newestJob().ID)
	running.signal(syscall.SIGINT)
	f.finish("-s ? user-totals", u.mustSucceed(running.wait()))
}
