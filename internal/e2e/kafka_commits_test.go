package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/job"
)

func (u *user) awaitCommit(arrived <-chan struct{}) {
	u.t.Helper()
	eventually(u.t, "a commit", func() bool {
		select {
		case <-arrived:
			return true
		default:
			return false
		}
	})
}

// killJob kills a job's supervisor and worker, and returns the job as it is then listed.
func (u *user) killJob(id string) job.Status {
	u.t.Helper()
	worker := u.awaitState(id, job.Running).PIDs[0]
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker))
	u.check(err)
	_, rest, _ := strings.Cut(string(status), "PPid:")
	supervisor, err := strconv.Atoi(strings.Fields(rest)[0])
	u.check(err)
	u.check(syscall.Kill(supervisor, syscall.SIGKILL))
	u.awaitNoProcesses()
	return u.awaitState(id, job.Failed)
}

// killBeforeCommit kills a job once a checkpoint is complete, and loses one of its commits. Feed gives it some output.
func (u *user) killBeforeCommit(b *broker, id string, feed func()) job.Status {
	u.t.Helper()
	arrived, release := b.holdNext(kmsg.EndTxn, false)
	defer release()
	feed()
	u.awaitCommit(arrived)
	return u.killJob(id)
}

func TestKafkaOutputIsExactAfterAKillAroundItsCommit(t *testing.T) {
	t.Parallel()
	for name, committed := range map[string]bool{"just before": false, "just after": true} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			b := u.newBroker(2)
			id := u.run(b.job("run -d -p 1 --checkpoint-interval 50ms", "--follow")...)
			arrived, release := b.holdNext(kmsg.EndTxn, committed)
			b.produceEvents(100)
			u.awaitCommit(arrived)
			// A stopped worker never hears the answer.
			worker := u.awaitState(id, job.Running).PIDs[0]
			u.check(syscall.Kill(worker, syscall.SIGSTOP))
			release()
			if committed {
				eventually(t, "the commit", func() bool { return len(b.committed("out")) > 0 })
			} else if seen := b.committed("out"); len(seen) > 0 {
				t.Fatalf("%d records are seen before their commit", len(seen))
			}
			u.killWorker(id)
			b.produceEvents(100)
			b.awaitWanted()
			u.run("stop", id)
			b.mustHaveCommitted(b.want)
		})
	}
}

func TestKafkaStopThatCommitsOnlyOneSubtaskIsCompletedByTheRestore(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	id := b.follow("run -d -p 2 --checkpoint-interval 0", "")
	b.produceEvents(100)
	u.awaitRecords(id, 200)
	eventually(t, "both subtasks to write", func() bool { return len(b.openTransactions()) == 2 })
	arrived, release := b.holdNext(kmsg.EndTxn, false)
	stop := u.begin("stop", id)
	u.awaitCommit(arrived)
	eventually(t, "the other commit", func() bool { return len(b.openTransactions()) == 1 })
	killed := u.killJob(id)
	release()
	u.mustFail(stop.wait(), 1)
	u.run(b.job("run -p 3 -s ?", "", killed.Checkpoints)...)
	b.mustHaveCommitted(b.want)
}

func TestKafkaTransactionThatTimedOutIsSentAgainByOneOfAnyRestores(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	id := u.run(b.job("run -d -p 1 --checkpoint-interval 50ms", "--follow --kafka-transaction-timeout 5s")...)
	killed := u.killBeforeCommit(b, id, func() { b.produceEvents(1) })
	eventually(t, "the broker to abort", func() bool { return len(b.openTransactions()) == 0 })

	u.mustSucceed(u.try(b.job("run -p 3 -s ?", "", killed.Checkpoints)...), "sent again")
	b.mustHaveCommitted(b.want)
	u.run(b.job("run -s ?", "", killed.Checkpoints)...)
	b.produceEvents(1)
	u.run("resume", id)
	b.awaitWanted()
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

func TestKafkaTransactionThatTimesOutUnderARunningJobKeepsItsPlaceInTheOrder(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	id := b.follow("run -d -p 1 --checkpoint-interval 0", "--kafka-transaction-timeout 6s")
	arrived, release := b.holdNext(kmsg.EndTxn, true)
	want := []string{`{"user":"ann","count":1,"total":1}`, `{"user":"ann","count":2,"total":2}`}
	b.produce("events", 0, `{"user":"ann","amount":1}`)
	u.awaitCommit(arrived) // of the checkpoint that the sink asks for
	eventually(t, "the broker to abort", func() bool { return len(b.openTransactions()) == 0 })
	b.produce("events", 0, `{"user":"ann","amount":1}`)
	release()
	eventually(t, "both results", func() bool { return len(b.committed("out")) >= 2 })
	u.run("stop", id)
	if got := b.committed("out"); !slices.Equal(got, want) {
		t.Fatalf("the topic has %q", got)
	}
}

func TestKafkaCommitIsMadeAtAnotherAddressOfItsCluster(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	first := b.relay()
	const job = " user-totals --input ? --output ?"
	id := u.run(argv("run -d -p 1 --checkpoint-interval 50ms"+job+" --follow", b.url("events"), "kafka://"+first.Addr().String()+"/out")...)
	killed := u.killBeforeCommit(b, id, func() { b.produceEvents(50) })
	u.check(first.Close())
	u.run(b.job("run -s ?", "", killed.Checkpoints)...)
	b.mustHaveCommitted(b.want)
}

func TestKafkaReadersAdvanceAtOnceAfterAKillAtFourAndARestoreAtOne(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(4)
	b.produceEvents(100)
	id := u.run(b.job("run -d -p 4 --checkpoint-interval 0", "--follow")...)
	u.awaitRecords(id, 400)
	u.run("savepoint", id)
	b.produceEvents(100)
	eventually(t, "every subtask to write", func() bool { return len(b.openTransactions()) == 4 })
	killed := u.killJob(id)

	restored := u.run(b.job("run -d -p 1 --checkpoint-interval 0 -s ?", "--follow", killed.Checkpoints)...)
	if open := b.openTransactions(); slices.ContainsFunc(open, func(name string) bool { return strings.Contains(name, id) }) {
		t.Fatalf("the restored job runs, and these are open: %q", open)
	}
	u.awaitRecords(restored, 400)
	u.run("stop", restored)
	b.mustHaveCommitted(b.want)
}

func TestKafkaCheckpointThatThreeOfFourSubtasksPreparedIsIgnored(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(4)
	id := b.follow("run -d -p 4 --checkpoint-interval 0", "")
	b.produceEvents(100)
	u.awaitRecords(id, 400)
	eventually(t, "every subtask to write", func() bool { return len(b.openTransactions()) == 4 })
	// Preparing ends with a question about the transaction.
	asked := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeTransactions}, Observe: true, Count: -1})
	_, release := b.holdNext(kmsg.DescribeTransactions, false)
	savepoint := u.begin("savepoint", id)
	eventually(t, "three subtasks to prepare", func() bool { return asked.Hits() >= 3 })
	u.killWorker(id)
	release()
	u.mustFail(savepoint.wait(), 1)
	u.mustBeSameLines(b.committed("out"), nil)
	u.awaitRecords(id, 400)
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

func TestKafkaForksAreWarnedOfARewindAndDisturbNoOne(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	b.produceEvents(50)
	parent := u.run(b.job("run -d -p 2 --checkpoint-interval 0", "--follow")...)
	u.awaitRecords(parent, 100)
	savepoint := u.run("savepoint", parent)
	before := len(b.want)
	b.produceEvents(50)
	u.awaitRecords(parent, 200)

	// Each job has open transactions while the next starts, and while one of them restarts.
	all := []string{parent}
	for range 2 {
		fork := u.mustSucceed(u.try(b.job("run -d -p 2 --checkpoint-interval 0 -s ?", "--follow", savepoint)...), "will repeat any output")
		u.awaitRecords(fork, 100)
		all = append(all, fork)
	}
	u.killWorker(all[1])
	u.awaitRecords(all[1], 100)
	for i, id := range all {
		u.run("stop", id)
		if j := u.awaitState(id, job.Finished); j.Restarts > 0 && i != 1 {
			t.Errorf("job %d restarted: %s", i, j.Error)
		}
		if group := b.GroupInfo("weir-" + id); group == nil {
			t.Errorf("job %d has no group of its own", i)
		}
	}
	b.mustHaveCommitted(slices.Concat(b.want, b.want[before:], b.want[before:]))
}

func TestKafkaSavepointRestoresIntoANewOutputAfterTheBrokerLostEverything(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	f := u.smallFeed(2)
	id := u.run(argv("run -d -p 2 --checkpoint-interval 0 user-totals --input events --follow --output ?", b.url("out"))...)
	u.awaitRecords(id, f.portion)
	savepoint := u.run("stop", id)
	earlier := b.committed("out")
	b.stop()
	b.start(kfake.SeedTopics(2, "new"))
	f.more()

	u.run(argv("run -p 3 -s ? user-totals --input events --output ?", savepoint, b.url("new"))...)
	u.mustBeSameLines(append(earlier, b.committed("new")...), f.want)
}

func TestKafkaCommitThatTheBrokerHasForgottenRefusesTheRestoreByName(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	u.write("events/first.jsonl", "")
	j := argv("user-totals --input events --output ?", b.url("out"))
	id := u.run(slices.Concat(argv("run -d -p 1 --checkpoint-interval 50ms"), j, argv("--follow"))...)
	killed := u.killBeforeCommit(b, id, func() { u.appendTo("events/first.jsonl", `{"user":"ann","amount":1}`+"\n") })
	b.stop()
	b.start(kfake.SeedTopics(1, "out"))

	restore := slices.Concat(argv("run -s ?", killed.Checkpoints), j)
	u.mustFail(u.try(restore...), 1, "transaction weir-"+id+"-1-0-1-output", "is unknown there", "--assume-committed")
	u.mustSucceed(u.try(slices.Insert(restore, 1, "--assume-committed")...), "its records are lost")
	b.mustHaveCommitted(nil)
}

func TestCancelledKafkaJobLeavesNoTransactionOpen(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	id := b.follow("run -d -p 2 --checkpoint-interval 0", "")
	b.produceEvents(100)
	eventually(t, "both subtasks to write", func() bool { return len(b.openTransactions()) == 2 })
	u.run("cancel", id)
	u.awaitNoProcesses()
	b.mustHaveCommitted(nil)
}
