package kafka

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/jobs"
)

func sorted(values []string) []string { return slices.Sorted(slices.Values(values)) }

func TestOnlyCommittedRecordsAreReadAndAnOpenTransactionIsTheEnd(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, "a")
	f.transact("aborted")(false)
	f.transact("b c")(true)
	end := f.transact("d")
	f.produce(0, "e")
	first := f.read(nil)
	mustBe(t, first.take(all), "a b c")
	end(true)
	mustBe(t, f.read(first.positions).take(all), "d e")
}

func TestAReadEndsAmongAbortedRecordsThatNoFetchShows(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, "a")
	abort := f.transact("aborted twice")
	f.transact("open")
	abort(false) // its marker lies behind the open transaction
	r := f.read(nil)
	mustBe(t, r.take(all), "a")
	if at := r.positions["t/0"].Offset; at != 3 {
		t.Fatalf("the read ended at %d", at)
	}
}

func TestOffsetsThatCompactionRemovedAreNoLoss(t *testing.T) {
	f := newFake(t, 1)
	check(t, f.DeleteTopic("t"))
	check(t, f.CreateTopic("t", 1, map[string]string{"cleanup.policy": "compact"}))
	f.produce(0, "x a1 a2 a3 b")
	first := f.read(nil)
	mustBe(t, first.take(1), "x")
	f.Compact()
	mustBe(t, f.read(first.positions).take(all), "a3 b")
}

func TestAPositionAfterAnyRecordResumesWithTheNext(t *testing.T) {
	f := newFake(t, 1)
	f.transact("a b")(true)
	f.transact("aborted")(false)
	check(t, f.client().ProduceSync(f.ctx, kgo.StringRecord("c"), kgo.StringRecord("d"), kgo.StringRecord("e")).FirstErr())
	for n := range 6 {
		first := f.read(nil)
		mustBe(t, append(first.take(n), f.read(first.positions).take(all)...), "a b c d e")
	}
}

func TestAStartAtATimeIsEachPartitionsFirstRecordFromThen(t *testing.T) {
	f := newFake(t, 2)
	c := f.client()
	for partition, times := range [][]int64{{10, 20, 15, 30}, {5}} {
		for _, at := range times {
			check(t, c.ProduceSync(f.ctx, &kgo.Record{Partition: int32(partition), Timestamp: time.UnixMilli(at), Value: fmt.Append(nil, at)}).FirstErr())
		}
	}
	mustBe(t, f.read(nil, StartAt(Timestamp(20))).take(all), "20 15 30")
	mustBe(t, f.read(nil, StartAt(Timestamp(31))).take(all), "")
	mustBe(t, sorted(f.read(nil, StartAt(Timestamp(-1))).take(all)), "10 15 20 30 5")
}

func TestAStartAtCommittedOffsetsTakesOverFromAGroup(t *testing.T) {
	f := newFake(t, 2)
	f.produce(0, "a b c")
	first := f.read(nil)
	mustBe(t, first.take(1), "a")
	f.produce(1, "d")
	check(t, first.Reader.(jobs.CheckpointListener[Position]).Checkpointed(f.ctx, map[string]Position{"t/0": first.positions["t/0"]}))
	mustBe(t, sorted(f.read(nil, StartAt(Committed()), Group("weir-job")).take(all)), "b c d")

	_, err := f.try(nil, StartAt(Committed()), Group("mistyped"))
	mustRefuse(t, err, `group "mistyped" has no offsets in topic "t"`)
	check(t, f.DeleteRecords("t", 0, 2))
	_, err = f.try(nil, StartAt(Committed()), Group("weir-job"))
	mustRefuse(t, err, "partition t/0", "offset 1", "begins at 2")
}

func TestATopicThatWasMadeAgainIsNotTakenForTheOld(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, "a")
	running := f.read(nil, Follow(true))
	mustBe(t, running.take(1), "a")
	check(t, f.DeleteTopic("t"))
	check(t, f.CreateTopic("t", 1, nil))
	f.produce(0, "x y")

	_, err := f.try(running.positions)
	mustRefuse(t, err, "another topic of that name", `--drop in/t`)
	records, err := running.next(1)
	mustBe(t, records, "")
	mustRefuse(t, err, "another topic of that name")
}

func TestAPositionPastTheEndOfTheLogIsRefused(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, "a")
	_, err := f.try(map[string]Position{"t/0": {Offset: 4, Epoch: unknown}})
	mustRefuse(t, err, "offset 4", "ends at 1", `--drop in/t/0`)
}

func TestRecordsTrimmedAheadOfARunningReaderFailIt(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, "a b c")
	r := f.read(nil, Follow(true))
	check(t, f.DeleteRecords("t", 0, 2))
	records, err := r.next(1)
	mustBe(t, records, "")
	mustRefuse(t, err, "partition t/0", "2 offsets between were deleted unread")
}

func TestReadingGoesOnWhileLeadersMove(t *testing.T) {
	f := newFake(t, 3)
	r := f.read(nil, Follow(true))
	c := f.client()
	for round := range int32(3) {
		for partition := range int32(3) {
			f.send(c, partition, fmt.Sprint(round*3+partition))
			check(t, f.MoveTopicPartition("t", partition, (f.LeaderFor("t", partition)+1)%3))
		}
		mustBe(t, sorted(r.take(3)), fmt.Sprint(round*3, round*3+1, round*3+2))
	}
	f.send(c, 0, "last")
	mustBe(t, f.read(r.positions).take(all), "last")
}

func TestATopicThatMayNotBeReadFailsTheJob(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, "a")
	f.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, err := f.read(nil).next(1)
	mustRefuse(t, err, "partition t/0", "refused access", "TOPIC_AUTHORIZATION_FAILED")
}

func TestBadJSONAndTombstonesAreRejectedButAnUnfitTypeFails(t *testing.T) {
	f := newFake(t, 1)
	f.produce(0, `{"N":1} {"N":`)
	check(t, f.client().ProduceSync(f.ctx, &kgo.Record{}).FirstErr())
	type number struct{ N int }
	r, err := begin(f, Read(f.cluster, []string{"t"}, FromJSON[number]), nil)
	check(t, err)
	if got := r.take(all); !slices.Equal(got, []number{{1}}) || len(r.rejected) != 2 ||
		string(r.rejected[0].Bytes) != `{"N":` || r.rejected[1].Position != "t/0 at offset 2" || r.rejected[1].Cause != "it is a tombstone, with no value" {
		t.Fatalf("read %v, and rejected %q", got, r.rejected)
	}

	unfit, err := begin(f, Read(f.cluster, []string{"t"}, FromJSON[struct{ C chan int }]), nil)
	check(t, err)
	_, err = unfit.next(all)
	mustRefuse(t, err, "chan int")
}
