package jobs

import "github.com/weir-io/weir/internal/operator"

// Timer is a timer that is due.
type Timer struct {
	// Name is that of the Timers it was set on.
	Name string
	Time Time
}

// Timers is a set of times for each key, at each of which the operator's OnTimer
// is called once. They are state, and are declared and saved like any other.
type Timers[K any] struct{ handle[K] }

// EventTimers returns the handle of timers that fire when the watermark reaches
// them. At the end of input all do, and so do those that they set.
func EventTimers[K any](name string, options ...StateOption) *Timers[K] {
	return &Timers[K]{handle[K]{withoutTTL(operator.DeclareTimers(name, operator.EventTime), options)}}
}

// ProcessingTimers returns the handle of timers that fire when the clock reaches
// them, or as soon as the job runs after that. At the end of input those that
// are set fire early, and any that they set do not.
func ProcessingTimers[K any](name string, options ...StateOption) *Timers[K] {
	return &Timers[K]{handle[K]{withoutTTL(operator.DeclareTimers(name, operator.ProcessingTime), options)}}
}

// Set sets a timer for the current key, unless it has one at that time.
func (s *Timers[K]) Set(c Keyed[K], at Time) {
	operator.Opened[*operator.Timers](c.subtask(), s.state).Set(int64(at))
}

// Delete removes the current key's timer at the given time, if there is one.
func (s *Timers[K]) Delete(c Keyed[K], at Time) {
	operator.Opened[*operator.Timers](c.subtask(), s.state).Delete(int64(at))
}
