package graph

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync/atomic"
)

// maxMetrics bounds the series that a job adds to a metrics server.
const maxMetrics = 100

// Metric is a counter or a gauge of a job's own.
type Metric struct {
	Name      string
	IsCounter bool
	// Count is a counter's value, or the bits of a gauge's.
	Count atomic.Uint64
}

// AddMetric declares a metric.
func (j *Job) AddMetric(name string, isCounter bool) *Metric {
	switch all := j.graph.Metrics; {
	case !regexp.MustCompile(`^[a-z0-9_]{1,64}$`).MatchString(name):
		j.Refuse(fmt.Errorf("the metric's name %q must be from 1 to 64 lower-case letters, digits and underscores", name))
	case slices.ContainsFunc(all, func(m *Metric) bool { return m.Name == name }):
		j.Refuse(fmt.Errorf("the job declares the metric %q twice; declare it once, and share it", name))
	case len(all) == maxMetrics:
		j.Refuse(fmt.Errorf("the job declares more than %d metrics", maxMetrics))
	}
	m := &Metric{Name: name, IsCounter: isCounter}
	j.graph.Metrics = append(j.graph.Metrics, m)
	return m
}

// Value returns the metric's value.
func (m *Metric) Value() float64 {
	if m.IsCounter {
		return float64(m.Count.Load())
	}
	return math.Float64frombits(m.Count.Load())
}

// Set sets a gauge.
func (m *Metric) Set(value float64) { m.Count.Store(math.Float64bits(value)) }

// Add adds to a gauge.
func (m *Metric) Add(change float64) {
	for {
		old := m.Count.Load()
		if m.Count.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+change)) {
			return
		}
	}
}
