// Package bench holds the workloads of "weir bench" and times them. It is
// internal to the engine, and not an API for other programs.
//
// A workload is an ordinary job on the public jobs API, run by an ordinary
// "weir run". It leaves its sums and clock readings in a results folder, which
// is all that the harness sees of it. flink/README.md defines each workload.
package bench

import (
	"context"

	"github.com/weir-io/weir/jobs"
)

// Workload is a job to be timed, and its default size.
type Workload struct {
	Name string
	// Events is 0 if the keys decide it.
	Events, Keys uint64
	// StateMemory is "" for the default of "weir run".
	StateMemory string
	// FixedKeys says that its keys are not drawn at random, and so cannot be skewed.
	FixedKeys bool
	job       func(*jobs.Job)
	// measure is nil if the job has only to be run to its end.
	measure func(context.Context, Config, scratch) (Report, error)
}

// Throughput reports whether the workload is one run of a job, timed from its first event to its last result.
func (w Workload) Throughput() bool { return w.measure == nil && w.Name != Rescale.Name }

// Workloads have the defaults that Flink has on its fastest backend.
var Workloads = []Workload{
	{Name: "profile", Events: 18_000_000, Keys: 500_000, job: profile},
	{Name: "dedup", Events: 14_000_000, Keys: 3_000_000, job: dedup},
	{Name: "page-counts", Events: 16_000_000, Keys: 20_000, job: pageCounts},
	{Name: "recent-list", Events: 16_000_000, Keys: 200_000, job: recentList},
	{Name: "timeout", Events: 14_000_000, Keys: 200_000, job: timeout},
	{Name: "sessions", Events: 5_000_000, Keys: 200_000, job: sessions},
	{Name: "sliding-windows", Events: 3_000_000, Keys: 50_000, job: slidingWindows},
	{Name: "interval-join", Events: 9_000_000, Keys: 200_000, job: intervalJoin},
	{Name: "keyed-count", Events: 80_000_000, Keys: 1_000_000, job: keyedCount},
	{Name: "window-sum", Events: 70_000_000, Keys: 100_000, job: windowSum},
	{Name: "large-state", Events: 4_000_000, Keys: 10_000_000, StateMemory: "256m", job: largeState},
	{Name: "timers", Events: 10_000_000, Keys: 1_000_000, job: timers},
	{Name: "savepoint", Keys: 5_000_000, FixedKeys: true, job: everyKey, measure: measureSavepoints},
	{Name: "latency", Events: 500_000_000, Keys: 1_000_000, job: latency, measure: measureLatency},
	{Name: "idle", Keys: 1_000_000, FixedKeys: true, job: everyKey, measure: measureIdle},
	Nexmark,
	Rescale,
}

// builtIn returns the name of the workload's built-in job. The colon keeps it out of the help of "weir run".
func (w Workload) builtIn() string { return "bench:" + w.Name }

// Jobs returns the built-in jobs that an executable needs for Run.
func Jobs() map[string]func(*jobs.Job) {
	builtIn := map[string]func(*jobs.Job){}
	for _, w := range Workloads {
		builtIn[w.builtIn()] = w.job
	}
	return builtIn
}
