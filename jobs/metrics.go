package jobs

import "github.com/weir-io/weir/internal/graph"

// Counter is a job's own counter, shown in the dashboard and at /metrics. It is not state: it starts at 0 in each
// attempt. Any goroutine may use it.
type Counter struct{ metric *graph.Metric }

// Gauge is a job's own metric that can go up and down. Each worker has its own value, and their sum is shown. Any
// goroutine may use it.
type Gauge struct{ metric *graph.Metric }

// Counter declares a counter. A name is up to 64 lower-case letters, digits and
// underscores, and a job may have 100 counters and gauges in all.
func (j *Job) Counter(name string) Counter { return Counter{j.declaring().AddMetric(name, true)} }

// Gauge declares a gauge, which is named as a Counter is.
func (j *Job) Gauge(name string) Gauge { return Gauge{j.declaring().AddMetric(name, false)} }

// Add adds to the count.
func (c Counter) Add(n uint64) { c.metric.Count.Add(n) }

// Value returns this worker's count.
func (c Counter) Value() uint64 { return c.metric.Count.Load() }

// Set replaces this worker's figure.
func (g Gauge) Set(value float64) { g.metric.Set(value) }

// Add changes this worker's figure.
func (g Gauge) Add(change float64) { g.metric.Add(change) }

// Value returns this worker's figure.
func (g Gauge) Value() float64 { return g.metric.Value() }
