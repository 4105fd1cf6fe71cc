package jobs_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/jobtest"
)

func ExampleListOf() {
	recent := jobs.ListOf[string, int]("recent")
	job := start(func(_ *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[[]int] {
		return jobs.Process(jobs.KeyBy(in, sensorOf), "last-two", func(c *jobs.Context[string, []int], r Reading) error {
			recent.Append(c, r.Degrees)
			if recent.Len(c) > 2 {
				recent.DropFirst(c, 1)
			}
			c.Emit(slices.Collect(recent.All(c)))
			return nil
		}, recent)
	})
	job.show(reading("roof", 5, 0), reading("roof", 6, 1), reading("roof", 7, 2))
	// Output:
	// [5]
	// [5 6]
	// [6 7]
}

// Repeats are dropped for an hour.
func ExampleTTL() {
	seen := jobs.MapOf[string, int, bool]("seen", jobs.TTL(time.Hour))
	job := start(func(_ *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[int] {
		return jobs.Process(jobs.KeyBy(in, sensorOf), "distinct", func(c *jobs.Context[string, int], r Reading) error {
			if _, repeated := seen.Lookup(c, r.Degrees); !repeated {
				seen.Put(c, r.Degrees, true)
				c.Emit(r.Degrees)
			}
			return nil
		}, seen)
	})
	job.show(reading("roof", 5, 0), reading("roof", 6, 0), reading("roof", 5, 0))
	job.Advance(time.Hour)
	job.show(reading("roof", 5, 0))
	// Output:
	// 5
	// 6
	// 5
}

func ExampleProcessWith() {
	reminder := jobs.EventTimers[string]("reminder")
	job := start(func(_ *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[string] {
		return jobs.ProcessWith(jobs.KeyBy(in, sensorOf), "reminders", jobs.Processor[string, Reading, string]{
			Process: func(c *jobs.Context[string, string], r Reading) error {
				if r.Degrees < 0 {
					reminder.Set(c, c.Time().Add(time.Minute))
				}
				return nil
			},
			OnTimer: func(c *jobs.Context[string, string], timer jobs.Timer) error {
				c.Emit(fmt.Sprint("grit the ", c.Key(), " at ", timer.Time.UTC().Format(time.TimeOnly)))
				return nil
			},
		}.Open, reminder)
	})
	job.show(reading("road", -1, 5), reading("roof", 4, 90))
	// Output: grit the road at 00:01:05
}

func ExampleBroadcast() {
	limit := jobs.Broadcast[string, int]("limit")
	job := start(func(j *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[string] {
		limits := jobs.UpdatedBy(limit, jobs.From(j, "limits", files.Read[int]("limits")), func(limit *int, next int) error {
			*limit = next
			return nil
		})
		return jobs.Process(jobs.KeyBy(in, sensorOf), "alarms", func(c *jobs.Context[string, string], r Reading) error {
			if r.Degrees > limit.Get(c) {
				c.Emit(c.Key() + " is too hot")
			}
			return nil
		}, limits)
	})
	jobtest.Source[int](job.Job, "limits").Feed(30)
	job.show(reading("cellar", 12, 0), reading("roof", 41, 0))
	// Output: roof is too hot
}

// The first version kept a sensor's highest reading. The second keeps its range.
func ExampleMigrate() {
	type Peak struct{ Degrees int }
	type Range struct{ Low, High int }
	peak := jobs.Value[string, Peak]("seen")
	extent := jobs.Value[string, Range]("seen")

	job := start(func(_ *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[Range] {
		return jobs.Process(jobs.KeyBy(in, sensorOf), "extremes", func(c *jobs.Context[string, Range], r Reading) error {
			peak.Set(c, Peak{max(peak.Get(c).Degrees, r.Degrees)})
			return nil
		}, peak)
	})
	job.show(reading("roof", 25, 0))

	job.Restore(job.Snapshot(), jobtest.Upgrade(between(func(j *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[Range] {
		jobs.Migrate(j, func(old Peak) (Range, error) { return Range{old.Degrees, old.Degrees}, nil })
		return jobs.Process(jobs.KeyBy(in, sensorOf), "extremes", func(c *jobs.Context[string, Range], r Reading) error {
			next := Range{r.Degrees, r.Degrees}
			if old, ok := extent.Lookup(c); ok {
				next = Range{min(old.Low, r.Degrees), max(old.High, r.Degrees)}
			}
			extent.Set(c, next)
			c.Emit(next)
			return nil
		}, extent)
	})))
	job.show(reading("roof", 18, 1))
	// Output: {18 25}
}
