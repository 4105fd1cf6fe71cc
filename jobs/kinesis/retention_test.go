package kinesis

import (
	"maps"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/kinesistest"
)

const day = 24 * time.Hour

// loseOneRound saves a job, and then has a round of records trimmed unread, and another kept.
func (f *feed) loseOneRound(later time.Duration) map[string]Position {
	f.more(1)
	saved := f.start(nil).finish().save()
	lost := f.more(1)
	clear(f.want)
	f.more(1)
	f.Set(faults{Later: later, Trimmed: lost[len(lost)-1]})
	return saved
}

func TestTrimmedRecordsRefuseARestoreUnlessSkipped(t *testing.T) {
	f := newFeed(t, 1)
	saved := f.loseOneRound(day + time.Minute)
	_, err := f.open("job", saved)
	mustRefuse(t, err, f.SplitID(0), formatTime(saved[f.SplitID(0)].Owed), "24 hours", "SkipTrimmed")
	f.mustBe(f.start(saved, SkipTrimmed(true)).finish())
}

func TestRaisingTheRetentionAfterwardsHidesNoLoss(t *testing.T) {
	f := newFeed(t, 1)
	saved := f.loseOneRound(2 * day)
	f.Retain(7 * 24)
	mustRefuse(t, f.start(saved).failure(), f.SplitID(0), saved[f.SplitID(0)].Sequence, "SkipTrimmed")

	f.Set(faults{Later: 2 * day})
	if r := f.start(saved).finish(); len(r.records) != 2*keys {
		t.Errorf("with the retention raised in time, %d records were read", len(r.records))
	}
}

func TestAJobThatFallsBehindTheRetentionFails(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	r := f.start(nil, Follow(true)).read(keys)
	f.Set(faults{Later: day + time.Minute})
	mustRefuse(t, r.failure(), f.SplitID(0), "may have been trimmed")
}

func TestAShardThatWasQuietForLongerThanTheRetentionRestores(t *testing.T) {
	f := newFeed(t, 1)
	read := f.more(1)
	first := f.start(nil, Follow(true)).read(keys)
	id := f.SplitID(0)
	f.Set(faults{Later: 20 * time.Hour})
	saved := first.until(func() bool { p := first.positions[id]; return p.Owed > p.Arrival.Add(19*time.Hour) }).save()
	f.more(1)
	f.Set(faults{Later: 30 * time.Hour, Trimmed: read[len(read)-1]})
	f.mustBe(first, f.start(saved).finish())
}

func TestAnExpiredShardRestoresOnlyIfItWasReadToItsEnd(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	early := f.start(nil).finish()
	f.Split(0)
	f.Set(faults{Later: 20 * time.Hour})
	late := f.start(early.save()).finish()

	f.Set(faults{Later: 30 * time.Hour, Expired: []int{0}})
	f.more(1)
	f.mustBe(early, late, f.start(late.save(), Follow(true)).read(keys))

	_, err := f.open("job", early.positions)
	mustRefuse(t, err, f.SplitID(0), "may have been trimmed")
	f.mustBe(early, f.start(early.positions, SkipTrimmed(true)).finish())
}

func TestAStartAtTheEdgeOfTheRetentionIsNoLoss(t *testing.T) {
	f := newFeed(t, 1)
	f.Split(0)
	f.more(2)
	edge := faults{Later: day + time.Minute, Limit: 5}
	f.Set(edge)
	r := f.start(nil)
	edge.Expired = []int{0}
	f.Set(edge)
	f.mustBe(r.finish())
	if len(f.Calls("GetRecords", kinesistest.ShardID(0))) > 0 {
		t.Error("the parent was read before it expired")
	}
}

func TestAStreamThatWasMadeAgainIsRefused(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	saved := f.start(nil).finish().save()
	running, unaware := f.start(saved, Follow(true)), f.start(saved, Follow(true))
	awaitTime(nextSecond())
	f.Delete()
	mustRefuse(t, running.failure(), f.Name, "does not exist")

	f.Create(1)
	_, err := f.open("job", saved)
	mustRefuse(t, err, f.SplitID(0), "deleted and made again", "--drop events/"+f.Name)
	mustRefuse(t, unaware.failure(), f.Name)
}

func TestAShardThatHasExpiredIsForgotten(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	f.Split(0)
	r := f.start(nil, Follow(true))
	parent := f.SplitID(0)
	r.until(func() bool { return r.finished[parent] })
	f.Set(faults{Later: 20 * time.Hour, Hidden: []int{0}})
	listings := len(f.Calls("ListShards", ""))
	r.until(func() bool { return len(f.Calls("ListShards", "")) > listings+3*int(forgetAfter/listEvery)+3 })
	if _, kept := r.positions[parent]; !kept {
		t.Fatal("a shard that listings only left out was forgotten")
	}
	saved := maps.Clone(r.positions)

	f.Set(faults{Later: 30 * time.Hour, Expired: []int{0}})
	r.until(func() bool { return len(r.positions) == 2 })
	f.more(1)
	f.mustBe(r.read(2 * keys))
	if restored := f.start(saved).finish(); len(restored.positions) != 2 || len(restored.records) != keys {
		t.Errorf("a restore read %d records, and keeps %v", len(restored.records), restored.positions)
	}
}
