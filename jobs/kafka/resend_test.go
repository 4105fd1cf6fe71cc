package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/jobs"
)

// checkpoint writes some words and prepares them.
func (f *fake) checkpoint(stager jobs.Stager[string, transaction], words string) transaction {
	f.t.Helper()
	check(f.t, stager.Write(f.ctx, strings.Fields(words)))
	prepared, err := stager.Prepare(f.ctx, 1)
	check(f.t, err)
	return prepared
}

func (f *fake) withCoordinator(do func(coordinator) error) {
	f.t.Helper()
	check(f.t, f.cluster.use(do))
}

// expire does to a transaction what the broker does at its timeout: it aborts it, and raises its epoch.
func (f *fake) expire(id string) {
	f.t.Helper()
	f.withCoordinator(func(c coordinator) error {
		_, err := c.initialise(f.ctx, id)
		return err
	})
	f.empty.Delete(id)
}

func (f *fake) transactionalIDs() (ids []string) {
	f.t.Helper()
	f.withCoordinator(func(c coordinator) error {
		listed, err := c.listOpen(f.ctx) // kfake lists those that have ended too
		ids = slices.Collect(maps.Keys(listed))
		return err
	})
	return ids
}

// restore does what an attempt does as it begins, in a new process.
func (f *fake) restore(ctx context.Context, owed ...transaction) error {
	s := newSink(f.cluster)
	for _, t := range owed {
		if err := s.Commit(ctx, t); err != nil {
			return err
		}
	}
	return s.Abort(ctx, afterFirstAttempt)
}

// mustHaveOnly also checks that no open transaction holds readers back.
func (f *fake) mustHaveOnly(words string) {
	f.t.Helper()
	f.produce(0, "end")
	mustBe(f.t, f.read(nil).take(all), words+" end")
}

func TestATransactionThatTimesOutIsSentAgainOnce(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	s.timeout = 3 * time.Second
	owed := f.checkpoint(f.staging(s, firstAttempt, ""), "a b c")
	f.await(func() bool { return f.PartitionInfo("t", 0).LastStableOffset > 0 })
	mustRestart(t, s.Commit(f.ctx, owed), "aborted before its commit")
	for range 3 {
		check(t, f.restore(f.ctx, owed))
	}
	f.mustHaveOnly("a b c")
}

func TestACopyHasEveryPartOfItsRecords(t *testing.T) {
	f := newFake(t, 1)
	want := []Record{
		{Key: []byte("tombstone"), Time: 1},
		{Key: []byte{}, Value: []byte{}, Time: 2, Headers: []Header{{"nil", nil}, {"", []byte{}}, {"nil", []byte("twice")}}},
	}
	for i := range 5000 { // several blocks
		want = append(want, Record{Value: fmt.Appendf(nil, "%050d", i), Time: jobs.Time(3 + i)})
	}
	s := &sink[Record]{output: output[Record]{writeSettings: newSink(f.cluster).writeSettings, cluster: f.cluster, topic: "t", encode: Raw}}
	stager, err := s.Open(f.ctx, firstAttempt)
	check(t, err)
	check(t, stager.Write(f.ctx, want))
	prepared, err := stager.Prepare(f.ctx, 1)
	check(t, errors.Join(err, stager.Close()))
	f.expire(prepared.ID)

	transactions, err := codec.For[transaction]()
	check(t, err)
	stored, err := transactions.Append(nil, &prepared)
	check(t, err)
	var owed transaction
	check(t, transactions.Decode(stored, &owed))
	elsewhere := newSink(f.cluster)
	elsewhere.topic = "another"
	check(t, elsewhere.Commit(f.ctx, owed))

	r, err := begin(f, Read(f.cluster, []string{"t"}, Raw), nil)
	check(t, err)
	got := r.take(all)
	for i := range got {
		got[i].Topic = ""
		got[i].Offset = 0
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the topic has %d of %d records, and begins with %+v", len(got), len(want), got[:min(len(got), 2)])
	}
}

func TestTransactionsAfterOneThatIsSentAgainKeepTheirOrder(t *testing.T) {
	f := newFake(t, 1)
	stager := f.staging(newSink(f.cluster), firstAttempt, "")
	owed := []transaction{f.checkpoint(stager, "a"), f.checkpoint(stager, "b"), f.checkpoint(stager, "c")}
	check(t, stager.Write(f.ctx, []string{"uncovered"}))
	check(t, f.restore(f.ctx)) // an attempt that gives all three up
	check(t, f.restore(f.ctx, owed...))
	f.mustHaveOnly("a b c")

	stager = f.staging(newSink(f.cluster), jobs.Task{JobID: "job", Attempt: 1, Subtask: 1, UID: "out"}, "")
	owed = []transaction{f.checkpoint(stager, "d"), f.checkpoint(stager, "e")}
	f.expire(owed[0].ID)
	check(t, newSink(f.cluster).Commit(f.ctx, owed[0])) // and then a crash
	check(t, f.restore(f.ctx, owed...))
	f.mustHaveOnly("a b c end d e")
}

var changesTransactions = []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn}

// forgetOutcomes has kfake do as Apache Kafka does, which ends no transaction of an id that has just been initialised.
func (f *fake) forgetOutcomes(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:staticcheck,revive // as kfake wants it
	switch r := request.(type) {
	case *kmsg.InitProducerIDRequest:
		if r.TransactionalID != nil {
			f.empty.Store(*r.TransactionalID, nil)
		}
	case *kmsg.AddPartitionsToTxnRequest:
		f.empty.Delete(r.TransactionalID)
	case *kmsg.EndTxnRequest:
		if _, empty := f.empty.Load(r.TransactionalID); empty {
			f.KeepControl()
			response := r.ResponseKind().(*kmsg.EndTxnResponse)
			response.ErrorCode = kerr.InvalidTxnState.Code
			return response, nil, true
		}
	}
	return nil, nil, false
}

// pauseAt holds the nth request that changes a transaction until resume is called. The broker then handles it.
func (f *fake) pauseAt(n int32) (reached <-chan struct{}, resume func()) {
	arrived, resumed := make(chan struct{}), make(chan struct{})
	var seen atomic.Int32
	f.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if slices.Contains(changesTransactions, kmsg.Key(request.Key())) && seen.Add(1) == n {
			close(arrived)
			f.SleepControl(func() { <-resumed })
		}
		return f.forgetOutcomes(request)
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	f.t.Cleanup(resume)
	return arrived, resume
}

// A restore is held at each of its steps while another runs from start to end. It is then
// either killed, though its last request still takes effect, or goes on as a stale worker would.
func TestARestoreThatIsKilledOrFrozenAtAnyStepPublishesOnce(t *testing.T) {
	t.Parallel()
	// The steps are: refused commit, proof, copy, partition, records, erased proof, mark, commit.
	const steps, createsCopy = 8, 3
	for step := int32(1); step <= steps; step++ {
		for _, fate := range []string{"killed", "frozen", "killed until its copy times out"} {
			t.Run(fmt.Sprint(fate, " at ", step), func(t *testing.T) {
				f := newFake(t, 1, kfake.NumBrokers(1), kfake.SleepOutOfOrder())
				owed := f.prepared(firstAttempt, "a b")
				f.expire(owed.ID)
				reached, resume := f.pauseAt(step)
				ctx, kill := context.WithCancel(f.ctx)
				defer kill()
				ended := make(chan error, 1)
				go func() { ended <- newSink(f.cluster).Commit(ctx, owed) }()
				select {
				case <-reached:
				case err := <-ended:
					t.Fatalf("the restore has fewer steps: %v", err)
				}
				if fate != "frozen" {
					kill()
				}
				if fate == "killed until its copy times out" && step > createsCopy {
					f.expire(owed.copyID(1))
				}
				check(t, f.restore(f.ctx, owed))
				resume()
				<-ended
				// A late request that creates the copy's id erases its outcome. That refuses a further restore, and repeats nothing.
				if err := f.restore(f.ctx, owed); step != createsCopy || !errors.Is(err, jobs.ErrCommitLost) {
					check(t, err)
				}
				f.mustHaveOnly("a b")
			})
		}
	}
}

func TestAnOutcomeThatTheBrokerHasForgottenIsRefused(t *testing.T) {
	f := newFake(t, 1, kfake.BrokerConfigs(map[string]string{"transactional.id.expiration.ms": "3000"}))
	owed := f.prepared(firstAttempt, "a")
	f.expire(owed.ID)
	f.await(func() bool { return len(f.transactionalIDs()) == 0 })
	mustBeLost(t, f.restore(f.ctx, owed), owed.ID, "its id has expired")
	f.mustHaveOnly("")
}

func TestARefusedCommitAloneIsNoProofOfAnAbort(t *testing.T) {
	f := newFake(t, 1)
	owed := f.prepared(firstAttempt, "a")
	check(t, f.restore(f.ctx, owed))
	f.Control(f.forgetOutcomes)
	f.withCoordinator(func(c coordinator) error {
		_, err := c.initialise(f.ctx, owed.ID)
		return err
	})
	mustBeLost(t, f.restore(f.ctx, owed), owed.ID, "has forgotten how")
	f.mustHaveOnly("a")
}

func TestFencingEveryIDOnceProvesNoCommit(t *testing.T) {
	f := newFake(t, 1)
	owed := f.prepared(firstAttempt, "a")
	for _, id := range f.transactionalIDs() {
		f.expire(id)
	}
	check(t, f.restore(f.ctx, owed))
	f.mustHaveOnly("a")
}

func TestASubtaskKeepsToAFewIDsAndEveryOlderSnapshotRestores(t *testing.T) {
	f := newFake(t, 1)
	f.Control(f.forgetOutcomes)
	random := rand.New(rand.NewPCG(1, 2))
	s := newSink(f.cluster)
	stager := f.staging(s, firstAttempt, "")
	var prepared []transaction
	var words []string
	for committed := 0; len(prepared) < 30; {
		words = append(words, fmt.Sprint(len(words)))
		prepared = append(prepared, f.checkpoint(stager, words[len(words)-1]))
		if failed := len(prepared)-committed == 1 && len(prepared) < 30 && random.IntN(4) == 0; failed {
			continue
		}
		for ; committed < len(prepared); committed++ {
			check(t, s.Commit(f.ctx, prepared[committed]))
		}
		// A fork of an older snapshot must not disturb the job.
		check(t, newSink(f.cluster).Commit(f.ctx, prepared[random.IntN(len(prepared))]))
	}
	if ids := f.transactionalIDs(); len(ids) > 4 {
		t.Fatalf("30 transactions took these ids: %q", ids)
	}
	f.checkpoint(stager, "uncovered")
	for _, owed := range prepared {
		check(t, f.restore(f.ctx, owed))
	}
	f.mustHaveOnly(strings.Join(words, " "))
}

func TestATransactionAsksForACheckpointBeforeItTimesOut(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	s.timeout = time.Second
	stager := f.staging(s, firstAttempt, "")
	var asked atomic.Bool
	stager.(jobs.CheckpointRequester).SetCheckpointRequest(func() { asked.Store(true) })
	check(t, stager.Write(f.ctx, []string{"a"}))
	f.await(asked.Load)
}

func TestKeptRecordsAskForACheckpointAndThenSlowTheSink(t *testing.T) {
	t.Parallel()
	const parallelism, here = 4, 2
	var budget keptBudget
	budget.subtasks.Store(here)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var askedAt []int64
	spent := int64(1 << 20)
	for budget.add(ended, 1<<20, parallelism, func() { askedAt = append(askedAt, spent) }) == nil {
		spent += 1 << 20
	}
	if !slices.Equal(askedAt, []int64{8 << 20}) || spent != 129<<20 {
		t.Fatalf("half a sink asked at %d bytes, and first waited at %d", askedAt, spent)
	}
}

func TestCommittedRecordsLeaveTheBudget(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	prepared := f.checkpoint(f.staging(s, firstAttempt, ""), strings.Repeat("word ", 30_000))
	if open, uncommitted := s.budget.open.Load(), s.budget.uncommitted.Load(); open != 0 || uncommitted == 0 {
		t.Fatalf("before the commit, %d bytes are open and %d uncommitted", open, uncommitted)
	}
	check(t, s.Commit(f.ctx, prepared))
	if left := s.budget.uncommitted.Load(); left != 0 {
		t.Fatalf("after the commit, %d bytes are uncommitted", left)
	}
}
