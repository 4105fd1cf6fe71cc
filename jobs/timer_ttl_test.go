package jobs_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/jobtest"
)

func TestWhatATimerWritesExpiresAlikeHoweverFarTheWatermarkJumps(t *testing.T) {
	fired := jobs.Value[bool, int]("fired", jobs.EventTimeTTL(10*time.Millisecond))
	timers := jobs.EventTimers[bool]("timers")
	entry := func(j *jobs.Job) {
		times := jobs.From(j, "times", files.Read[jobs.Time]("unused")).
			WithEventTime(func(at jobs.Time) jobs.Time { return at }, jobs.Watermarks{Delay: time.Hour})
		jobs.ProcessWith(jobs.KeyBy(times, func(jobs.Time) bool { return true }), "count", jobs.Processor[bool, jobs.Time, int]{
			Process: func(c *jobs.Context[bool, int], at jobs.Time) error {
				timers.Set(c, at)
				return nil
			},
			OnTimer: func(c *jobs.Context[bool, int], _ jobs.Timer) error {
				fired.Set(c, fired.Get(c)+1)
				c.Emit(fired.Get(c))
				return nil
			},
		}.Open, fired, timers).To("counts", files.Write[int]("-"))
	}
	for _, step := range []jobs.Time{1, 20, 100} {
		job := jobtest.Start(t, entry)
		times := jobtest.Source[jobs.Time](job, "times")
		times.Feed(1, 10, 21, 30, 90)
		for watermark := step; watermark <= 100; watermark += step {
			times.Watermark(watermark)
		}
		got := jobtest.Sink[int](job, "counts").Take()
		left := job.Entries("count")
		if !slices.Equal(got, []int{1, 2, 1, 2, 1}) || left != 0 {
			t.Errorf("in steps of %d the counts are %v, and %d entries are left", step, got, left)
		}
	}
}
