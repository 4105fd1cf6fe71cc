package kinesis

import (
	"testing"
	"time"

	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs"
)

func TestTheLagIsWhatTheServiceLastSaid(t *testing.T) {
	f := newFeed(t, 1)
	f.Set(kinesistest.Faults{Empty: func(string, int) bool { return true }})
	r := f.start(nil, Follow(true))
	lagIs := func(want time.Duration) func() bool {
		return func() bool {
			behind, unit := r.readers[0].(jobs.LagReporter).Lag()
			return behind == want.Milliseconds() && unit == jobs.LagMilliseconds
		}
	}
	r.until(lagIs(time.Hour))
	f.Set(kinesistest.Faults{})
	r.until(lagIs(0))
}
