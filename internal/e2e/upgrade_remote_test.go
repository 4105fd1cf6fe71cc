package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/job"
)

// beginProbation starts an upgrade that never passes, and returns once its code has written some events.
func (b *broker) beginProbation(id string, j ...string) *background {
	b.u.t.Helper()
	upgrade := b.u.begin(append(argv("upgrade --probation 1h ?", id), j...)...)
	b.u.await(id, "the probation", func(s job.Status) bool { return s.Probation })
	b.produceEvents(50)
	eventually(b.u.t, "the new code to write", func() bool { return len(b.openTransactions()) > 0 })
	return upgrade
}

func TestKafkaIsExactThroughUpgradesAndRollbacks(t *testing.T) {
	u := newParallelUser(t)
	b, other := u.newBroker(2), u.newBroker(1)
	id := b.follow("run -d -p 2 --checkpoint-interval 20ms", "")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		b.produceEvents(50)
		b.awaitWanted()
		before := b.want
		upgrade := b.beginProbation(id, "user-totals")
		u.mustBeSameLines(b.committed("out"), before)
		if signal == syscall.SIGINT {
			upgrade.signal(signal)
		} else {
			u.check(syscall.Kill(u.newestJob().PIDs[0], signal))
		}
		u.mustFail(upgrade.wait(), 1)
		b.awaitWanted()
	}

	upgrade := u.begin(argv("upgrade --probation 1h ? user-totals --output ?", id, other.url("out"))...)
	u.await(id, "the probation", func(s job.Status) bool { return s.Probation })
	b.produceEvents(50)
	eventually(t, "the new code to write", func() bool { return len(other.openTransactions()) > 0 })
	u.check(syscall.Kill(u.newestJob().PIDs[0], syscall.SIGKILL))
	u.mustFail(upgrade.wait(), 1, "running version 1 again")
	other.mustHaveCommitted(nil)

	for _, change := range []string{"upgrade --probation 50ms -p 3 ? user-totals", "rescale -p 1 ?"} {
		b.produceEvents(50)
		u.run(argv(change, id)...)
	}
	b.awaitWanted()
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

func TestKafkaCommitThatPassesAProbationIsMadeByTheResumedJob(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	id := u.run(b.job("run -d -p 1 --name totals --resume --checkpoint-interval 0", "--follow")...)
	u.run("stop", id)
	b.produceEvents(50)
	arrived, release := b.holdNext(kmsg.EndTxn, false)
	upgrade := u.begin(argv("upgrade --probation 1h totals user-totals --follow=false")...)
	u.awaitCommit(arrived)
	u.killJob(id)
	release()
	u.mustFail(upgrade.wait(), 1)
	u.mustHaveHistory(id, "run: replaced", "upgrade: current")
	u.run(b.job("run -p 1 --name totals --resume", "--follow=false")...)
	b.mustHaveCommitted(b.want)
}

func TestKafkaReadersAdvanceAtOnceAfterAKilledJobIsRewound(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	id := b.follow("run -d -p 2 --checkpoint-interval 0", "")
	savepoint := u.run("savepoint", id)
	b.produceEvents(50)
	eventually(t, "both subtasks to write", func() bool { return len(b.openTransactions()) == 2 })
	u.killJob(id)
	u.run(argv("upgrade --probation 0 -s ? ? user-totals", savepoint, id)...)
	eventually(t, "output to be committed", func() bool {
		u.run("savepoint", id)
		return len(b.committed("out")) >= len(b.want)
	})
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

func TestAJobInABucketIsUpgradedRolledBackAndRewound(t *testing.T) {
	u := newParallelUser(t)
	u.newSeaweed()
	f := u.smallFeed(5)
	id := u.run(argv("run -d -p 2 --checkpoint-dir s3://weir/jobs --checkpoint-interval 100ms test:edited --follow")...)
	upgrade := f.beginProbation(id, "test:next --fault wrong")
	u.check(syscall.Kill(u.newestJob().PIDs[0], syscall.SIGKILL))
	u.mustFail(upgrade.wait(), 1, "running version 1 again")

	f.beginProbation(id, "test:next --fault wrong")
	u.killJob(id)
	u.run(argv("upgrade --probation 0 ? test:next", id)...)
	f.advance(id)
	savepoint := u.run(argv("rescale -p 3 --key-groups 7 ?", id)...)
	if !strings.HasPrefix(savepoint, "s3://weir/jobs/") {
		t.Fatalf("the savepoint is %s", savepoint)
	}
	u.run(argv("upgrade --probation 0 -s ? ? test:next", savepoint, id)...)
	u.run("savepoint", "--dispose", savepoint)
	u.killWorker(id)
	f.advance(id)
	u.run("stop", id)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveNothingStaged()
	u.mustHaveHistory(id, "run: replaced", "upgrade: rolled_back", "upgrade: rolled_back", "upgrade: replaced", "rescale: replaced", "upgrade: current")
}

func TestAChangeThatIsInterruptedAsItPassesCostsNoRestart(t *testing.T) {
	u := newParallelUser(t)
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	f := u.smallFeed(2)
	id := f.follow("--restarts 0 --backend memory user-totals")
	for round := range 20 {
		client := u.begin(argv([]string{"rescale -p ? ?", "upgrade --probation 0 -p ? ? user-totals"}[round%2], fmt.Sprint(1+round%3), id)...)
		client.awaitSaying([]string{"starts from", "is on probation"}[round%2])
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
		_ = client.cmd.Process.Kill()
		client.wait()
		u.await(id, "the change to be over", func(job.Status) bool { return u.try("savepoint", id).status == 0 })
	}
	f.advance(id)
	u.mustHaveCommitted(f.want, "out")
}

// awaitSaying returns as soon as it can, so that what follows falls in the step that was announced.
func (b *background) awaitSaying(text string) {
	b.u.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(b.stderr.String(), text); time.Sleep(200 * time.Microsecond) {
		select {
		case <-b.ended:
			deadline = time.Time{}
		default:
		}
		if time.Now().After(deadline) && !strings.Contains(b.stderr.String(), text) {
			b.u.t.Fatalf("%q has not said %q:\n%s", b.cmd.Args, text, &b.stderr)
		}
	}
}
