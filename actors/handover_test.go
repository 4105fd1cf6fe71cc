package actors

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

func TestAThrottleHalvesAReadersRateEachTimeUntilTheHandoverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slowed throttle
		// timeOfBatches reads a hundred batches, each of which takes a millisecond unless it is slowed.
		timeOfBatches := func() time.Duration {
			began := time.Now()
			for range 100 {
				slowed.count(10)
				time.Sleep(time.Millisecond)
				slowed.wait(t.Context())
			}
			return time.Since(began)
		}
		halve := &wire.Handover{Active: true, HalveRate: true}
		for i, step := range []struct {
			told *wire.Handover
			want time.Duration
		}{
			{&wire.Handover{Active: true}, 100 * time.Millisecond},
			{halve, 200 * time.Millisecond},
			{halve, 400 * time.Millisecond},
			{&wire.Handover{Active: true}, 400 * time.Millisecond},
			{new(wire.Handover), 100 * time.Millisecond},
		} {
			slowed.adjust(step.told)
			if got := timeOfBatches(); got != step.want {
				t.Errorf("step %d took %s, want %s", i, got, step.want)
			}
		}
	})
}
