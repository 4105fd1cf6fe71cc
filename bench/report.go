package bench

import (
	"math"
	"time"
)

// Report is the outcome of one run. flink/run prints the same JSON, less the fields that only weir has.
type Report struct {
	Engine      string `json:"engine"`
	Workload    string `json:"workload"`
	Query       int    `json:"query,omitzero"`
	Backend     string `json:"backend"`
	Events      uint64 `json:"events"`
	Keys        uint64 `json:"keys"`
	Skew        uint64 `json:"skew,omitzero"`
	Parallelism int    `json:"parallelism"`
	Nodes       int    `json:"nodes,omitzero"`

	Seconds              float64 `json:"seconds"`
	EventsPerSecond      int64   `json:"events_per_second"`
	Checksum             uint64  `json:"checksum,string"`
	CheckpointsCompleted int     `json:"checkpoints_completed"`
	// Memory is measured on Linux only.
	PeakRSSMB                 int64   `json:"peak_rss_mb,omitzero"`
	PeakAnonMB                int64   `json:"peak_anon_mb,omitzero"`
	StartupSeconds            float64 `json:"startup_seconds"`
	SecondHalfEventsPerSecond int64   `json:"second_half_events_per_second,omitzero"`
	EventsPerSecondPerCore    int64   `json:"events_per_second_per_core,omitzero"`

	savepointFigures
	latencyFigures
	// IdleCPUPercent is the share of one core that all the job's processes use. It is measured on Linux only.
	IdleCPUPercent *float64 `json:"idle_cpu_percent,omitempty"`
}

// memory is the peak of a job's processes together, in bytes.
type memory struct {
	resident, anonymous int64
}

func (m memory) max(other memory) memory {
	return memory{max(m.resident, other.resident), max(m.anonymous, other.anonymous)}
}

func (r *Report) setPeak(m memory) {
	r.PeakRSSMB = m.resident >> 20
	r.PeakAnonMB = m.anonymous >> 20
}

func newReport(c Config, launched time.Time, o outcome, peak memory) Report {
	rateSince := func(m mark) int64 { return int64(math.Round(float64(m.Left) / o.lastResult.Sub(m.Time).Seconds())) }
	r := Report{
		Engine: "weir", Workload: c.Name, Backend: c.Backend, Events: c.Events, Keys: c.Keys, Skew: c.Skew, Parallelism: c.Parallelism, Nodes: c.Nodes,
		Seconds: seconds(o.lastResult.Sub(o.first.Time)), StartupSeconds: seconds(o.first.Time.Sub(launched)),
		EventsPerSecond: rateSince(o.first), SecondHalfEventsPerSecond: rateSince(o.half),
		Checksum: o.checksum, CheckpointsCompleted: o.checkpoints,
	}
	r.setPeak(peak)
	return r
}

func seconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }
