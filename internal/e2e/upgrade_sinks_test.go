package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func init() {
	testJobs["test:renamed"] = renamedJob
	testJobs["test:connectors-2"] = laterConnectorsJob
	testJobs["test:never-opens"] = func(j *jobs.Job) {
		payments, _ := readPayments(j)
		totalsOf(payments).To("output", jobs.AtLeastOnce(func(ctx context.Context, _ jobs.Task) (jobs.Writer[userTotal], error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}))
	}
}

// renamedJob is user-totals with other UIDs for its source and its sink.
func renamedJob(j *jobs.Job) {
	follow := j.Flags.Bool("follow", false, "")
	output := j.Flags.String("output", "out", "")
	formerly := j.Flags.Bool("formerly", false, "")
	j.Parse()
	payments := jobs.From(j, "payments", files.Read[payment]("events", files.Follow(*follow))).Formerly("events")
	sink := totalsOf(payments).To("results", files.Write[userTotal](*output))
	if *formerly {
		sink.Formerly("output")
	}
}

func (u *user) awaitStaged(dir string) {
	u.t.Helper()
	eventually(u.t, "output to be staged", func() bool {
		staged, _ := filepath.Glob(u.path(dir, ".part-*"))
		return len(staged) > 0
	})
}

// oweCommits ends a job, and leaves it as a kill would between a checkpoint and its commits.
func (u *user) oweCommits(id string) {
	u.t.Helper()
	earlier, _ := filepath.Glob(u.path("out", "part-*"))
	u.run("savepoint", id)
	u.killJob(id)
	parts, _ := filepath.Glob(u.path("out", "part-*"))
	for _, part := range slices.DeleteFunc(parts, func(part string) bool { return slices.Contains(earlier, part) }) {
		u.check(os.Rename(part, u.path("out", "."+strings.TrimSuffix(filepath.Base(part), "jsonl")+"staged")))
	}
	u.forgetCommits(u.awaitState(id, job.Failed).Checkpoints)
}

// forgetCommits has an ended job's manifest no longer say that its newest checkpoint was committed.
func (u *user) forgetCommits(checkpoints string) {
	u.t.Helper()
	folder, err := objstorage.Parse(checkpoints)
	u.check(err)
	var m *manifest.Manifest
	eventually(u.t, "the manifest to be free", func() bool {
		m, err = manifest.Acquire(u.t.Context(), folder, manifest.Claim{Owner: "test"})
		return !errors.Is(err, manifest.ErrLive)
	})
	u.check(err)
	m.NoteCommitted(0)
	m.Close(u.t.Context())
}

// owing returns an ended job whose two subtasks owe the commits of the first portion.
func (f *feed) owing() string {
	u := f.u
	u.t.Helper()
	id := u.run(argv("run -d -p 2 --checkpoint-interval 0 test:edited --follow")...)
	u.awaitRecords(id, f.portion)
	u.oweCommits(id)
	return id
}

func TestARunningJobMayRenameOrReplaceItsSink(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	b := u.newBroker(1)
	id := f.follow("-p 2 --checkpoint-interval 0 user-totals")
	u.run(argv("upgrade --probation 0 ? user-totals --output ?", id, b.url("out"))...)
	f.more()
	u.awaitRecords(id, f.portion)
	u.run(argv("upgrade --probation 0 --reset-args ? test:renamed --follow", id)...)
	f.more()
	u.awaitRecords(id, f.portion)
	u.run(argv("upgrade --probation 0 --dry-run -n ? test:edited", id)...)
	u.run("stop", id)
	u.mustBeSameLines(append(u.committed("out"), b.committed("out")...), f.want)
	u.mustHaveNothingStaged()
}

func TestARollbackDiscardsWhatAnotherSinkOfTheNewCodeStaged(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"worker", "supervisor"} {
		for _, out := range []string{"out", "elsewhere"} {
			t.Run(victim+" and "+out, func(t *testing.T) {
				u := newParallelUser(t)
				f := u.newFeed(2, 3, 6000, 20) // more than a sink buffers
				const service = "run -d -p 2 --name totals --resume test:edited --follow"
				id := u.run(argv(service)...)
				upgrade := f.beginProbation(id, "test:renamed --output "+out)
				u.awaitStaged(out)
				if victim == "worker" {
					u.check(syscall.Kill(u.newestJob().PIDs[0], syscall.SIGKILL))
					u.mustFail(upgrade.wait(), 1, "running version 1 again")
				} else {
					u.killJob(id)
					u.run(argv(service)...)
				}
				f.catchUp(id)
				u.run("stop", id)
				u.mustHaveCommitted(f.want, "out")
				u.mustHaveNothingStaged()
				left, _ := filepath.Glob(u.path("elsewhere", "*"))
				left = slices.DeleteFunc(left, func(path string) bool { return strings.HasSuffix(path, ".lock") }) // as in any folder that a job has used
				if len(left) > 0 {
					t.Fatalf("the new code left %v", left)
				}
			})
		}
	}
}

func TestARenamedSinkPaysWhatTheOldOneOwedOrIsRefused(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.owing()
	const lost = "may not have been published"
	u.mustFail(u.try(argv("upgrade ? test:renamed", id)...), 1, `call Formerly("output")`, lost)
	if said := u.run(argv("upgrade --dry-run -n ? test:renamed", id)...); !strings.Contains(said, lost) {
		t.Fatalf("the plan does not say what is lost:\n%s", said)
	}
	u.run(argv("upgrade --probation 0 ? test:renamed --formerly", id)...)
	f.advance(id)
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveNothingStaged()
}

func TestAFailedUpgradeKeepsTheTransactionsThatItWasToDrop(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.owing()
	f.more()
	u.mustFail(u.try(argv("upgrade --probation 1h --drop output ? test:next --fault panic", id)...), 1, "the new code is broken")
	f.finish("-s ? test:edited", u.newestJob().Checkpoints)
}

func TestCodeThatHangsAsItStartsIsGivenUp(t *testing.T) {
	t.Parallel()
	for j, says := range map[string][]string{
		"test:never-opens":                    {"opening its operators took longer than 5s", "running version 1 again"},
		"test:next --fault endless-migration": {"restoring its state stood still for 5s", "the job is as it was"},
	} {
		t.Run(j, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.smallFeed(2)
			id := f.follow("--checkpoint-timeout 5s test:edited")
			u.mustFail(u.try(argv("upgrade ? "+j, id)...), 1, says...)
			f.advance(id)
			u.mustHaveCommitted(f.want, "out")
		})
	}
}

// laterNumbers and laterJournal are numbers and journal with other types of position and transaction.
type (
	laterNumbers  struct{ numbers }
	laterReader   struct{ jobs.Reader[int64, int64] }
	laterPosition struct{ Next int64 }

	laterJournal     struct{ journal }
	laterStager      struct{ jobs.Stager[int64, string] }
	laterTransaction struct{ Name string }
)

func (n laterNumbers) Open(ctx context.Context, task jobs.Task) (jobs.Reader[int64, laterPosition], error) {
	r, err := n.numbers.Open(ctx, task)
	return laterReader{r}, err
}

func (r laterReader) Add(ctx context.Context, s jobs.Split[laterPosition]) error {
	return r.Reader.Add(ctx, jobs.Split[int64]{ID: s.ID, Position: s.Position.Next - 1, Restored: s.Restored})
}

func (r laterReader) Read(ctx context.Context, b *jobs.Batch[int64, laterPosition]) error {
	inner := jobs.Batch[int64, int64]{Limit: b.Limit, Records: b.Records}
	err := r.Reader.Read(ctx, &inner)
	b.Split = inner.Split
	b.Records = inner.Records
	b.Position = laterPosition{inner.Position + 1}
	return err
}

func (j laterJournal) Open(ctx context.Context, task jobs.Task) (jobs.Stager[int64, laterTransaction], error) {
	s, err := j.journal.Open(ctx, task)
	return laterStager{s}, err
}

func (j laterJournal) Commit(ctx context.Context, t laterTransaction) error {
	return j.journal.Commit(ctx, t.Name)
}

func (s laterStager) Prepare(ctx context.Context, checkpoint uint64) (laterTransaction, error) {
	name, err := s.Stager.Prepare(ctx, checkpoint)
	return laterTransaction{name}, err
}

func laterConnectorsJob(j *jobs.Job) {
	migrate := j.Flags.Bool("migrate", false, "")
	j.Parse()
	if *migrate {
		jobs.Migrate(j, func(position int64) (laterPosition, error) { return laterPosition{position + 1}, nil })
		jobs.Migrate(j, func(name string) (laterTransaction, error) { return laterTransaction{name}, nil })
	}
	jobs.From(j, "numbers", laterNumbers{numbers{splits: 5, limit: 10_000}}).To("journal", jobs.ExactlyOnce(laterJournal{journal{attempt: new(uint64)}}))
}

func TestPositionsAndOwedTransactionsAreMigrated(t *testing.T) {
	u := newParallelUser(t)
	id := u.run(argv("run -d -p 2 --restarts 0 --checkpoint-interval 0 test:connectors --rate 200 --die-at before-commit")...)
	u.awaitRecords(id, 20)
	u.mustFail(u.try("savepoint", id), 1)
	u.awaitState(id, job.Failed)
	const state = `state %q of operator %q`
	positions, transactions := fmt.Sprintf(state, "splits", "numbers"), fmt.Sprintf(state, "transactions", "journal")
	u.mustFail(u.try(argv("upgrade --reset-args ? test:connectors-2", id)...), 1, positions, transactions)
	u.mustSucceed(u.try(argv("upgrade -p 3 --reset-args ? test:connectors-2 --migrate", id)...), positions+": migrated", transactions+": migrated")
	u.awaitState(id, job.Finished)
	u.mustHaveJournalled()
}
