package kinesis

import (
	"testing"
	"time"

	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs"
)

// Each worker lists the shards for itself, so in these tests a reader's listing is not that of Splits.

func TestAChildThatItsWorkerCannotYetSeeWaitsForItsParent(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	f.Split(0)
	f.more(1)
	listed := f.start(nil).save()
	f.Set(faults{Hidden: []int{1, 2}, Empty: func(shard string, _ int) bool { return shard == kinesistest.ShardID(0) }})
	r := f.start(listed, Follow(true))
	r.until(func() bool { return r.batches[f.SplitID(1)] > 3 && r.batches[f.SplitID(2)] > 3 })
	if len(r.records) > 0 {
		t.Fatalf("%d records were read before their parent's", len(r.records))
	}
	f.Set(faults{})
	f.mustBe(r.read(2 * keys))
}

// lone is a run of one reader, which has listed the shards but been given none.
func (f *feed) lone() *run {
	f.t.Helper()
	r := f.start(map[string]Position{}, Follow(true))
	r.stop()
	reader, err := Read(f.Name, Raw, Follow(true)).Open(f.t.Context(), jobs.Task{UID: "events", Parallelism: 2})
	if err != nil {
		f.t.Fatal(err)
	}
	r.readers = []jobs.Reader[Record, Position]{reader}
	r.more = false
	return r
}

func (r *run) give(id string) {
	r.t.Helper()
	if err := r.readers[0].Add(r.t.Context(), jobs.Split[Position]{ID: id}); err != nil {
		r.t.Fatal(err)
	}
}

func TestAChildThatItsWorkerSawBeforeItWasAssignedKeepsItsParentsWatermark(t *testing.T) {
	f := newFeed(t, 2)
	f.more(1)
	f.Split(0)
	r := f.lone()
	child := f.SplitID(2)
	r.give(f.SplitID(1))
	r.read(1).give(child)
	r.until(func() bool { return r.batches[child] > 0 })
	if !r.positions[child].Joining {
		t.Fatalf("the parent would let go, though the child's subtask has a watermark already: %+v", r.positions[child])
	}
}

func TestAWorkerWaitsToSeeAShardThatItIsGiven(t *testing.T) {
	f := newFeed(t, 2)
	f.more(1)
	f.Set(faults{Hidden: []int{1}})
	r := f.lone()
	listings := func() int { return len(f.Calls("ListShards", "")) }
	go func(enough int) {
		for listings() < enough && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		f.Set(faults{})
	}(listings() + 4)
	r.give(f.SplitID(1))
	r.read(1)
}
