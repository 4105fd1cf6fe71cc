package jobs_test

import (
	"fmt"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/jobtest"
)

// The third reading closes the first minute, so the fourth is late.
func ExampleAggregate() {
	type Mean struct{ Sum, Count int }
	mean := jobs.Aggregator[Reading, Mean]{Add: func(m *Mean, r Reading) error {
		m.Sum += r.Degrees
		m.Count++
		return nil
	}}
	job := start(func(_ *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[int] {
		means := jobs.Aggregate(jobs.KeyBy(in, sensorOf), "means", jobs.Tumbling(time.Minute), mean,
			func(c *jobs.Context[string, int], _ jobs.Window, m Mean) error {
				c.Emit(m.Sum / m.Count)
				return nil
			})
		jobs.Late[Reading](means).To("late", files.Write[Reading]("late"))
		return means
	})
	job.show(reading("roof", 10, 0), reading("roof", 20, 59), reading("roof", 30, 60), reading("roof", 40, 30))
	fmt.Println(jobtest.Sink[Reading](job.Job, "late").Take())
	// Output:
	// 15
	// [{roof 40 30000}]
}

func ExampleSessions() {
	job := start(func(_ *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[string] {
		return jobs.Collect(jobs.KeyBy(in, sensorOf), "bursts", jobs.Sessions(10*time.Second),
			func(c *jobs.Context[string, string], w jobs.Window, burst []Reading) error {
				c.Emit(fmt.Sprint(len(burst), " in ", w.End.Sub(w.Start)))
				return nil
			})
	})
	job.show(reading("roof", 0, 0), reading("roof", 0, 8), reading("roof", 0, 60))
	job.End()
	job.show()
	// Output:
	// 2 in 18s
	// 1 in 10s
}

// Each reading is compared with those of a second sensor, taken up to 5 s after it.
func ExampleIntervalJoin() {
	job := start(func(j *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[int] {
		first, second := jobs.KeyBy(in, sensorOf), jobs.KeyBy(readings(j, "checks"), sensorOf)
		return jobs.IntervalJoin(first, second, "drift", 0, 5*time.Second, func(c *jobs.Context[string, int], r, check Reading) error {
			c.Emit(check.Degrees - r.Degrees)
			return nil
		})
	})
	jobtest.Source[Reading](job.Job, "checks").Feed(reading("roof", 22, 15), reading("roof", 29, 16))
	job.show(reading("roof", 20, 10))
	// Output: 2
}

func ExampleCoGroup() {
	job := start(func(j *jobs.Job, in jobs.Stream[Reading]) jobs.Stream[string] {
		all, checked := jobs.KeyBy(in, sensorOf), jobs.KeyBy(readings(j, "checks"), sensorOf)
		return jobs.CoGroup(all, checked, "unchecked", jobs.Tumbling(time.Hour),
			func(c *jobs.Context[string, string], _ jobs.Window, _, checks []Reading) error {
				if len(checks) == 0 {
					c.Emit(c.Key() + " was not checked")
				}
				return nil
			})
	})
	jobtest.Source[Reading](job.Job, "checks").Feed(reading("roof", 20, 0))
	job.show(reading("roof", 20, 0), reading("cellar", 11, 0))
	job.End()
	job.show()
	// Output: cellar was not checked
}
