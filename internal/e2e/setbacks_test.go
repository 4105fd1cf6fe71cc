package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/job"
)

func TestKafkaOutputOfAFailedCheckpointIsWrittenAgainOnceItHasTimedOut(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	id := b.follow("run -d -p 1 --checkpoint-interval 0", "--kafka-transaction-timeout 5s")
	b.produceEvents(10)
	u.awaitRecords(id, 10)
	eventually(t, "the sink to write", func() bool { return len(b.openTransactions()) == 1 })
	u.check(os.Symlink("/dev/full", filepath.Join(u.newestJob().Checkpoints, "runs", ".1-2-s1-1.run.draft")))
	u.mustFail(u.try("savepoint", id), 1, "no space left on device")
	eventually(t, "the broker to abort", func() bool { return len(b.openTransactions()) == 0 })

	u.mustFail(u.try("savepoint", id), 1)
	j := u.await(id, "a restart", func(s job.Status) bool { return s.Restarts == 1 && s.State == job.Running && s.RecordsIn == 10 })
	if !strings.Contains(j.Error, "whose checkpoint failed") {
		t.Errorf("the cause is %q", j.Error)
	}
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

func TestAJobThatLosesACommitDoesNotSayThatNothingIsLost(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	running := u.begin(b.job("run -p 1 --checkpoint-interval 50ms", "--follow")...)
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ProducerFenced, Count: -1})
	b.produceEvents(1)
	u.mustFail(running.wait(), 1, "may be lost", "--assume-committed -s")
}

// breakRequests cuts the connection of each request to the server that is chosen.
func (s *seaweed) breakRequests(chosen func(*http.Request) bool) {
	s.before.Store(new(func(r *http.Request) {
		if chosen(r) {
			panic(http.ErrAbortHandler)
		}
	}))
}

const unitInBucket = "run --name totals --resume --checkpoint-dir s3://weir/jobs --checkpoint-interval 100ms"

func (f *feed) onAnotherMachine() *feed {
	other := *f.u
	other.env = append(slices.Clone(f.u.env), "WEIR_HOME="+f.u.path("other home"))
	return &feed{u: &other, rest: f.rest}
}

// beginUntilRunning is for a job that has nothing new to commit.
func (f *feed) beginUntilRunning(flags string) *background {
	f.u.t.Helper()
	running := f.u.begin(argv(flags + " user-totals --input events --output out --follow")...)
	eventually(f.u.t, "the job to run", func() bool { return strings.Contains(fmt.Sprint(&running.stderr), "is running at") })
	return running
}

func TestRmSparesAJobInABucketWhoseRecordCannotBeRead(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.smallFeed(1)
	first := f.beginUntilCommitted(unitInBucket)
	first.signal(syscall.SIGTERM)
	u.mustSucceed(first.wait())
	second := f.onAnotherMachine().beginUntilRunning(unitInBucket)

	s.breakRequests(func(r *http.Request) bool {
		return r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/_job/")
	})
	u.mustFail(u.try("rm", "totals"), 1, "cannot delete the checkpoints")
	s.before.Store(nil)
	second.signal(syscall.SIGTERM)
	u.inspect(u.mustSucceed(second.wait()))
}

func TestAPausedOwnerStaysFencedAfterItsJobIsRemoved(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.smallFeed(2)
	first := f.beginUntilCommitted(unitInBucket)
	first.signal(syscall.SIGSTOP)
	other := f.onAnotherMachine()
	second := other.beginUntilRunning(unitInBucket)
	second.signal(syscall.SIGTERM)
	u.mustSucceed(second.wait())
	other.u.run("rm", "totals")

	before := u.committed("out")
	f.more()
	first.signal(syscall.SIGCONT)
	eventually(t, "the former owner to act", func() bool { return u.newestJob().State.Ended() || len(u.committed("out")) > len(before) })
	u.mustHaveCommitted(before, "out")
	u.mustFail(first.wait(), 1, "another supervisor has taken the job over")
	if left := s.objects(u.newestJob().Checkpoints + "/_job"); len(left) > 0 {
		t.Fatalf("the job's record is back: %q", left)
	}
}

func TestAStartThatMayHaveTakenItsNameCanBeResumed(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.smallFeed(1)
	var taken atomic.Bool
	s.breakRequests(func(r *http.Request) bool {
		return strings.Contains(r.RequestURI, "_names") && taken.Load() || r.Method == http.MethodPut && strings.Contains(r.URL.Path, "_names") && taken.Swap(true)
	})
	u.mustFail(u.try(argv(unitInBucket+" user-totals --input events --output out")...), 1, "cannot take the name")
	s.before.Store(nil)
	f.finish(strings.TrimPrefix(unitInBucket, "run ") + " user-totals")
}

func TestARewindThatMayHaveTakenEffectSaysSoAndCanBeRepeated(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.smallFeed(1)
	const service, job = "run -d --name totals --resume --checkpoint-dir s3://weir/jobs", " user-totals --input events --output out --follow"
	id := u.run(argv(service + job)...)
	savepoint := u.run("stop", id)
	var staged atomic.Bool
	s.breakRequests(func(r *http.Request) bool {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/_metadata") {
			staged.Store(true)
		}
		return staged.Load() && strings.Contains(r.RequestURI, "_job")
	})
	u.mustFail(u.try(argv(service+" -s ?"+job, savepoint)...), 1, "may have taken effect", "the same command")
	s.before.Store(nil)
	f.finish("--name totals --resume --checkpoint-dir s3://weir/jobs -s ? user-totals", savepoint)
}
