package kafka

import (
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestTheLagIsTheRecordsLeftInAllPartitions(t *testing.T) {
	f := newFake(t, 2)
	f.produce(0, "a b c d")
	f.produce(1, "e f g")
	r := f.read(nil)
	for _, step := range []struct{ take, left int }{{0, 7}, {2, 5}, {all, 0}} {
		r.take(step.take)
		if behind, unit := r.Reader.(jobs.LagReporter).Lag(); behind != int64(step.left) || unit != jobs.LagRecords {
			t.Fatalf("the lag is %d of unit %d, want %d records", behind, unit, step.left)
		}
	}
}
