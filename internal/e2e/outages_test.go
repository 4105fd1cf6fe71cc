package e2e

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:dependent"] = dependentJob }

// dependentJob is user-totals with two services. Its entry function needs
// the registry, and each record the database. A cue says that one is down.
func dependentJob(j *jobs.Job) {
	payments, output := readPayments(j)
	if hasCue("registry-down") {
		j.Refuse(errors.New("the registry is down"))
	}
	payments = jobs.Map(payments, func(_ context.Context, p payment) (payment, error) {
		if hasCue("database-down") {
			return p, errors.New("the database is down")
		}
		return p, nil
	})
	totalsOf(payments).To("output", files.Write[userTotal](output))
}

func TestByDefaultAJobOutlastsAnOutageAndSaysWhatItWaitsFor(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("--checkpoint-interval 0 test:dependent")
	u.write("database-down", "")
	f.more()
	u.awaitState(id, job.Restarting)

	u.write("registry-down", "")
	u.await(id, "many restarts", func(s job.Status) bool { return s.Restarts > 10 })
	if listed := u.run("list"); !strings.Contains(listed, "waiting") || !strings.Contains(listed, "the registry is down") {
		t.Errorf("the job is listed as:\n%s", listed)
	}

	u.removeCue("database-down")
	u.removeCue("registry-down")
	u.awaitRecords(id, 2*f.portion)
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
}

// withBadRecord writes an input whose second record test:faulty strikes at.
func (u *user) withBadRecord() (want []string) {
	u.write("events/a.csv", "user,amount\nann,1\nmallory,2\nann,3\n")
	return []string{`{"user":"ann","count":1,"total":1}`, `{"user":"ann","count":2,"total":4}`}
}

// skipIn returns the argument of the --skip that an error suggests.
func (u *user) skipIn(text string) string {
	u.t.Helper()
	found := regexp.MustCompile(`--skip '([^']*)'`).FindStringSubmatch(text)
	if found == nil {
		u.t.Fatalf("no --skip is suggested in:\n%s", text)
	}
	return found[1]
}

func TestAPanicThatRepeatsAtOneRecordFailsTheJob(t *testing.T) {
	u := newParallelUser(t)
	want := u.withBadRecord()
	o := u.try(argv("run --checkpoint-interval 5ms test:faulty --targeted --fault panic --in keyed")...)
	u.mustFail(o, 1, "after the same panic 10 times", "out of range")

	id := u.newestJob().ID
	u.run("resume", "--skip", u.skipIn(o.stderr), id)
	u.awaitState(id, job.Finished)
	u.mustHaveCommitted(want, "out")
}

func TestAJobThatKeepsRestartingCanBeResumedWithTheSkipThatItSuggests(t *testing.T) {
	u := newParallelUser(t)
	want := u.withBadRecord()
	id := u.run(argv("run -d test:faulty --targeted --fault error --in keyed")...)
	u.run("resume", "--skip", u.skipIn(u.awaitState(id, job.Restarting).Error), id)
	u.awaitState(id, job.Finished)
	u.mustHaveCommitted(want, "out")
}

func TestAJobWaitsForCheckpointsWhoseStorageIsAway(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"local", "cluster"} {
		t.Run(where, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			at := u
			if where == "cluster" {
				at = u.newFleet("fleet", u.path("storage"), 1).user
			}
			id := at.run(argv("run -d --checkpoint-interval 0 --checkpoint-dir mounted user-totals --input events --output out --follow")...)
			worker := at.awaitRecords(id, f.portion).PIDs[0]
			at.run("savepoint", id, "savepoints")

			u.check(os.Rename(u.path("mounted"), u.path("away")))
			u.check(syscall.Kill(worker, syscall.SIGKILL))
			at.await(id, "the job to wait", func(s job.Status) bool { return strings.Contains(s.Error, "mount it again") })
			u.check(os.Rename(u.path("away"), u.path("mounted")))

			f.more()
			at.awaitRecords(id, f.portion)
			at.run("stop", id)
			u.mustHaveCommitted(f.want, "out")
		})
	}
}

// unmountedJournal cannot find its transactions while the cue "unmounted" is there.
type unmountedJournal struct{ journal }

func (j unmountedJournal) Commit(ctx context.Context, name string) error {
	if hasCue("unmounted") {
		return jobs.Transient(jobs.ErrCommitLost)
	}
	return j.journal.Commit(ctx, name)
}

func init() {
	testJobs["test:unmounted"] = func(j *jobs.Job) {
		payments, _ := readPayments(j)
		amounts := jobs.Map(payments, func(_ context.Context, p payment) (int64, error) { return p.Amount, nil })
		amounts.To("output", jobs.ExactlyOnce[int64, string](unmountedJournal{journal{attempt: new(uint64)}}))
	}
}

func TestAJobWaitsForACommitThatMayYetBeFound(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/a.csv", "user,amount\nann,5\n")
	u.write("unmounted", "")
	id := u.run(argv("run -d -p 1 --checkpoint-interval 50ms test:unmounted --input events --output out --follow")...)
	u.await(id, "many restarts", func(s job.Status) bool { return s.Restarts > 2 })
	u.removeCue("unmounted")
	u.awaitState(id, job.Running)
	u.run("stop", id)
	u.mustHaveCommitted([]string{"5"}, "out")
}
