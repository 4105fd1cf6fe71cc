package kinesis

import (
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/kinesistest"
)

func TestKeysKeepTheirOrderThroughSplitsAndMerges(t *testing.T) {
	f := newFeed(t, 2)
	f.more(5)
	f.Split(0)
	f.more(5)
	f.Merge(3, 1)
	f.more(5)
	f.Set(faults{Page: 2})
	f.mustBe(f.start(nil).finish())
}

func TestAChildWaitsForACheckpointOfBothParentsAndAsksAgain(t *testing.T) {
	f := newFeed(t, 2)
	f.more(1)
	f.Merge(0, 1)
	f.more(1)
	f.Set(faults{Empty: func(shard string, _ int) bool { return shard == kinesistest.ShardID(1) }})
	r := f.start(nil, Follow(true))
	r.until(func() bool { return r.finished[f.SplitID(0)] })

	r.withheld = true
	r.asked = 0
	f.Set(faults{})
	r.until(func() bool { return r.asked == 2 })
	if len(r.records) != keys || r.finished[f.SplitID(1)] || len(f.Calls("GetShardIterator", kinesistest.ShardID(2))) > 0 {
		t.Fatalf("with no checkpoint of a parent's end, %d records were read, at %+v", len(r.records), r.positions)
	}
	if r.batches[f.SplitID(2)] < 3 {
		t.Errorf("the waiting child gave %d batches, and would have gone idle", r.batches[f.SplitID(2)])
	}
	r.checkpoint()
	f.mustBe(r.read(2 * keys))
}

func TestAParentHoldsTheWatermarkUntilBothNewChildrenHaveCaughtUp(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	r := f.start(nil, Follow(true)).read(keys)
	parent := f.SplitID(0)
	mustHold := func(why string) {
		t.Helper()
		batches := r.batches[parent]
		r.until(func() bool { return r.batches[parent] > batches+2 || r.finished[parent] })
		if r.finished[parent] {
			t.Fatal("the parent let the watermark go while " + why)
		}
	}
	f.Set(faults{Hidden: []int{2}})
	f.Split(0)
	f.more(1)
	r.until(func() bool { return len(r.records) > keys && !r.positions[f.SplitID(1)].Joining })
	mustHold("a child was not listed")

	f.Set(faults{Empty: func(shard string, _ int) bool { return shard == kinesistest.ShardID(2) }})
	r.until(func() bool { return len(f.Calls("GetRecords", kinesistest.ShardID(2))) > 0 })
	mustHold("a child had not read its first records")

	f.Set(faults{})
	f.mustBe(r.until(func() bool { return r.finished[parent] }))
}

func TestARestoreGoesOnThroughShardsMadeMeanwhile(t *testing.T) {
	f := newFeed(t, 1)
	f.more(3)
	first := f.start(nil, Follow(true))
	first.limit = 5
	saved := first.read(1).save()
	f.Split(0)
	f.more(2)
	f.Merge(1, 2)
	f.more(2)
	f.mustBe(first, f.start(saved).finish())
}

func TestAShardLeftOutOfTheListingKeepsItsPlace(t *testing.T) {
	f := newFeed(t, 2)
	f.more(1)
	first := f.start(nil).finish()
	f.Set(faults{Hidden: []int{1}})
	second := f.start(first.save(), Follow(true))
	saved := second.until(func() bool { return second.batches[f.SplitID(1)] > 0 }).save()
	f.Set(faults{})
	f.more(1)
	f.mustBe(first, second, f.start(saved).finish())
}

func TestWithoutFollowTheEndStaysWhereItWasAtTheStart(t *testing.T) {
	f := newFeed(t, 1)
	f.more(2)
	first, err := f.open("job", nil)
	if err != nil {
		t.Fatal(err)
	}
	first.limit = 5
	saved := first.read(1).save()
	awaitTime(saved[f.SplitID(0)].Until + 2)
	f.more(1)
	f.Split(0)
	f.more(1)

	restarted, err := f.open("job", saved)
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Concat(first.records, restarted.finish().records); len(got) != 2*keys {
		t.Fatalf("the job read %d records, want the %d that it started with", len(got), 2*keys)
	}
	f.mustBe(first, restarted, f.start(restarted.save()).finish())
}
