package kafka

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/jobs"
)

// newSink stands for a process of its own.
func newSink(cluster Cluster) *sink[string] {
	settings := writeSettings{timeout: defaultTimeout, maxBytes: defaultMaxBytes, retryTime: sinkRetryTime}
	return &sink[string]{output: output[string]{writeSettings: settings, cluster: cluster, topic: "t", encode: fromText}}
}

var firstAttempt = jobs.Task{JobID: "job", Attempt: 1, UID: "out"}

var afterFirstAttempt = jobs.Start{UID: "out", Abandoned: map[string]uint64{"job": 1}}

// asInVersion1 returns a transaction with only the fields that the first snapshot format has.
func asInVersion1(t transaction) transaction {
	return transaction{Cluster: t.Cluster, Topic: t.Topic, ID: t.ID, ProducerID: t.ProducerID, Epoch: t.Epoch}
}

// staging is a stager that has written some words.
func (f *fake) staging(s *sink[string], task jobs.Task, words string) jobs.Stager[string, transaction] {
	f.t.Helper()
	stager, err := s.Open(f.ctx, task)
	check(f.t, err)
	f.t.Cleanup(func() { _ = stager.Close() })
	check(f.t, stager.Write(f.ctx, strings.Fields(words)))
	return stager
}

func (f *fake) prepared(task jobs.Task, words string) transaction {
	f.t.Helper()
	prepared, err := f.staging(newSink(f.cluster), task, words).Prepare(f.ctx, 1)
	check(f.t, err)
	return prepared
}

func mustBeLost(t *testing.T, err error, parts ...string) {
	t.Helper()
	mustRefuse(t, err, parts...)
	if !errors.Is(err, jobs.ErrCommitLost) {
		t.Fatalf("--assume-committed would not pass %v", err)
	}
}

func TestACommitCanBeRepeatedByAnyProcessAfterAnyAbort(t *testing.T) {
	f := newFake(t, 1)
	prepared := f.prepared(firstAttempt, "a b")
	mustBe(t, f.read(nil).take(all), "")
	for range 3 {
		next := newSink(f.cluster)
		check(t, next.Commit(f.ctx, prepared))
		check(t, next.Abort(f.ctx, afterFirstAttempt))
		f.RehashCoordinators()
	}
	mustBe(t, f.read(nil).take(all), "a b")
}

func TestAbortTakesOnlyThisSinksAbandonedAttempts(t *testing.T) {
	f := newFake(t, 1)
	abandoned := []transaction{f.prepared(firstAttempt, "x"), f.prepared(jobs.Task{JobID: "job", Attempt: 2, Subtask: 7, UID: "out"}, "y")}
	others := []transaction{
		f.prepared(jobs.Task{JobID: "job", Attempt: 3, UID: "out"}, "newer"),
		f.prepared(jobs.Task{JobID: "fork", Attempt: 1, UID: "out"}, "fork"),
		f.prepared(jobs.Task{JobID: "job", Attempt: 1, UID: "1-out é/%"}, "neighbour"),
	}
	s := newSink(f.cluster)
	check(t, s.Abort(f.ctx, jobs.Start{UID: "out", Abandoned: map[string]uint64{"job": 2}}))
	for _, prepared := range others {
		check(t, s.Commit(f.ctx, prepared))
	}
	mustBe(t, f.read(nil).take(all), "newer fork neighbour")
	for _, prepared := range abandoned {
		mustBeLost(t, s.Commit(f.ctx, asInVersion1(prepared)), prepared.ID, "aborted")
	}
}

func TestAStaleWorkerCanNeitherPrepareNorHoldReadersBack(t *testing.T) {
	f := newFake(t, 1)
	stale := f.staging(newSink(f.cluster), firstAttempt, "")
	check(t, newSink(f.cluster).Abort(f.ctx, afterFirstAttempt))
	f.mustBeShutOut(stale)
}

func TestATransactionThatTimedOutIsNotPrepared(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	s.timeout = time.Second
	stager := f.staging(s, firstAttempt, "late")
	f.await(func() bool { return f.PartitionInfo("t", 0).LastStableOffset > 0 })
	_, err := stager.Prepare(f.ctx, 1)
	mustSay(t, err, "aborted before its checkpoint", "the transaction timeout is 1s")
}

func TestACommitGoesToTheClusterThatHasTheTransaction(t *testing.T) {
	f := newFake(t, 1)
	other, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID("other"))
	check(t, err)
	defer other.Close()
	moved := newSink(Cluster{Brokers: other.ListenAddrs()})
	prepared := f.prepared(firstAttempt, "a")

	refusal := f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
	mustBeLost(t, moved.Commit(f.ctx, prepared), prepared.ID, "no longer writes to", "refused access")
	refusal.Remove()
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ConcurrentTransactions, Count: 3})
	check(t, moved.Commit(f.ctx, prepared))
	mustBe(t, f.read(nil).take(all), "a")
}

func TestARecordThatIsTooLargeIsRefusedWithTheLimit(t *testing.T) {
	f := newFake(t, 1)
	for _, size := range []int{defaultMaxBytes, 2 * bufferBytes} {
		writer, err := newSink(f.cluster).openWriter(f.ctx, firstAttempt)
		check(t, err)
		mustRefuse(t, errors.Join(writer.Write(f.ctx, []string{strings.Repeat("x", size)}), writer.Flush(f.ctx), writer.Close()), "too large", "is 1048588")
	}
}

func TestARecordUpToTheBrokersDefaultLimitIsWritten(t *testing.T) {
	f := newFake(t, 1)
	large := make([]byte, 1_048_588-recordOverhead)
	rand.Read(large)
	writer, err := newSink(f.cluster).openWriter(f.ctx, firstAttempt)
	check(t, err)
	check(t, errors.Join(writer.Write(f.ctx, []string{string(large)}), writer.Flush(f.ctx), writer.Close()))
	if got := f.read(nil).take(all); len(got) != 1 || got[0] != string(large) {
		t.Fatalf("the topic has %d records, and not the large one", len(got))
	}
}

func TestAClusterIsKnownByItsIDAtAnyAddress(t *testing.T) {
	f := newFake(t, 1)
	gone, err := json.Marshal(Cluster{Brokers: []string{silentBroker(t)}})
	check(t, err)
	first, second := f.prepared(firstAttempt, "a"), asInVersion1(f.prepared(jobs.Task{JobID: "job", Attempt: 1, Subtask: 1, UID: "out"}, "b"))
	moved := newSink(Cluster{Brokers: f.ListenAddrs()[1:]})
	for _, owed := range []transaction{first, second} {
		owed.Cluster = string(gone)
		check(t, moved.Commit(f.ctx, owed))
	}
	check(t, moved.Abort(f.ctx, afterFirstAttempt))
	mustBe(t, f.read(nil).take(all), "a b")
}

func TestAnotherClusterAtTheSameAddressIsNamed(t *testing.T) {
	f := newFake(t, 1)
	owed := f.prepared(firstAttempt, "a")
	owed.ClusterID = "former"
	mustBeLost(t, newSink(f.cluster).Commit(f.ctx, owed), "another cluster", `"former"`)
}

func TestASinkGivesUpOnBrokersThatTakeNoRecords(t *testing.T) {
	f := newFake(t, 1)
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	s := newSink(f.cluster)
	s.retryTime = 300 * time.Millisecond
	for _, records := range []int{1, 100_000} { // the second fills the buffer
		writer, err := s.openWriter(f.ctx, firstAttempt)
		check(t, err)
		mustSay(t, errors.Join(writer.Write(f.ctx, make([]string, records)), writer.Flush(f.ctx), writer.Close()), "has not taken its records for 300ms")
	}
}
