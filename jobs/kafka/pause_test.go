package kafka

import (
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestAPausedPartitionIsNotReadAndHoldsLittle(t *testing.T) {
	f := newFake(t, 2)
	const large = 40
	f.produce(0, strings.Repeat(strings.Repeat("x", queuedBytes/20)+" ", large))
	f.produce(1, "a b c")
	r := f.read(nil)
	inner := r.Reader.(*reader[string])
	paused := inner.partitions[partitionID{"t", 0}]
	inner.Pause(paused.split, true)
	mustBe(t, r.take(3), "a b c")
	f.await(func() bool {
		b := jobs.Batch[string, Position]{Limit: 1}
		check(t, r.Read(f.ctx, &b))
		if b.Split == paused.split {
			t.Fatal("the paused partition gave a batch")
		}
		return paused.unfetched
	})
	inner.Pause(paused.split, false)
	if got := len(r.take(all)); got != large {
		t.Fatalf("%d records came once it was resumed, want %d", got, large)
	}
}
