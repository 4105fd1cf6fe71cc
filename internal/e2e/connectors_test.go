package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
)

func init() { testJobs["test:connectors"] = connectorsJob }

// journal is an exactly-once sink as a user would write one. In the first
// attempt its process dies at one step, and at another it may wait for the cue "go-on".
type journal struct {
	dieAt, blockAt string
	attempt        *uint64
}

func (j journal) reach(step string) {
	if step == j.blockAt {
		giveCue("blocked", 1)
		waitToGoOn()
	}
	if step == j.dieAt && *j.attempt == 1 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (j journal) Open(_ context.Context, task jobs.Task) (jobs.Stager[int64, string], error) {
	if task.Subtask == 0 {
		*j.attempt = task.Attempt
	}
	return &journalStager{journal: j, task: task}, os.MkdirAll("out", 0o777)
}

func (j journal) Commit(_ context.Context, name string) error {
	j.reach("before-commit")
	err := os.Rename("out/."+name, "out/part-"+name)
	if os.IsNotExist(err) {
		if _, err = os.Stat("out/part-" + name); err != nil {
			return fmt.Errorf("%w: %s", jobs.ErrCommitLost, name)
		}
	}
	j.reach("after-commit")
	return err
}

func (journal) Abort(_ context.Context, start jobs.Start) (err error) {
	for id, last := range start.Abandoned {
		for attempt := range last {
			staged, _ := filepath.Glob(fmt.Sprintf("out/.%s-%d-*", id, attempt+1))
			for _, name := range staged {
				err = errors.Join(err, os.Remove(name))
			}
		}
	}
	return err
}

type journalStager struct {
	journal
	task  jobs.Task
	lines strings.Builder
}

func (s *journalStager) Write(_ context.Context, records []int64) error {
	for _, n := range records {
		fmt.Fprintln(&s.lines, n)
	}
	s.reach("write")
	return nil
}

func (s *journalStager) Prepare(_ context.Context, checkpoint uint64) (string, error) {
	name := fmt.Sprintf("%s-%d-%d-%d", s.task.JobID, s.task.Attempt, s.task.Subtask, checkpoint)
	err := os.WriteFile("out/."+name, []byte(s.lines.String()), 0o666)
	s.lines.Reset()
	s.reach("prepare")
	return name, err
}

func (*journalStager) Close() error { return nil }

func connectorsJob(j *jobs.Job) {
	dieAt := j.Flags.String("die-at", "", "")
	blockAt := j.Flags.String("block-at", "", "")
	rate := j.Flags.Int("rate", 0, "")
	j.Parse()
	jobs.From(j, "numbers", numbers{splits: 5, limit: 10_000}, jobs.Rate(*rate)).To("journal", jobs.ExactlyOnce(journal{*dieAt, *blockAt, new(uint64)}))
}

func (u *user) mustHaveJournalled() {
	u.t.Helper()
	var want []string
	for n := range 10_000 {
		want = append(want, strconv.Itoa(n))
	}
	u.mustHaveCommitted(want, "out")
	u.mustHaveNothingStaged()
}

func TestUsersSourceAndSinkAreExactThroughACrashAtEachStep(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"write", "prepare", "before-commit", "after-commit"} {
		// Without periodic checkpoints, the crash comes in the job's last one.
		for _, interval := range []string{"0", "10ms"} {
			t.Run(step+" with checkpoints every "+interval, func(t *testing.T) {
				u := newParallelUser(t)
				u.mustSucceed(u.try(argv("run -p 3 --checkpoint-interval ? test:connectors --rate 100000 --die-at ?", interval, step)...), "restarting")
				u.mustHaveJournalled()
			})
		}
	}
}

func TestUsersSourceAndSinkAreExactThroughARescale(t *testing.T) {
	u := newParallelUser(t)
	id := u.run(argv("run -d -p 2 test:connectors --rate 20")...)
	u.awaitRecords(id, 1)
	u.run("run", "-p", "7", "-s", u.run("stop", id), "test:connectors")
	u.mustHaveJournalled()
}

func TestStalledCommitTimesOutAndIsPublishedLater(t *testing.T) {
	u := newParallelUser(t)
	id := u.run(argv("run -d -p 2 --checkpoint-interval 20ms --checkpoint-timeout 1s test:connectors --rate 20 --block-at before-commit")...)
	u.takeCue("blocked")
	u.mustFail(u.try("stop", id), 1, "took longer than 1s", "RUNNING")
	if log, _ := os.ReadFile(u.newestJob().Log); !strings.Contains(string(log), "committing its output took longer than 1s") {
		t.Fatalf("the log is:\n%s", log)
	}
	u.write("go-on", "")
	u.awaitCommitted("out", 1)
	j := u.await(id, "a checkpoint", func(s job.Status) bool { return s.CheckpointError == "" })
	u.run("cancel", id)
	if j.Restarts > 0 {
		t.Fatalf("the job restarted: %s", j.Error)
	}
	u.run("run", "-s", j.Checkpoints, "test:connectors")
	u.mustHaveJournalled()
}
