package operator

import "time"

// SlowestSplit says which split holds back the watermark of a source's subtask.
type SlowestSplit struct {
	// Split is "" if all are idle.
	Split     string
	Watermark int64
	// Highest is the highest watermark of any split.
	Highest int64
}

// SlowestSplit returns the split with the lowest watermark. Only the chain's goroutine may call it.
func (f *Feed) SlowestSplit() SlowestSplit {
	slowest := SlowestSplit{Highest: f.watermarks.highest}
	if len(f.watermarks.active) > 0 {
		lowest := f.watermarks.active[0]
		slowest.Split = lowest.split
		slowest.Watermark = lowest.watermark
	}
	return slowest
}

// IdleTime returns how long a split has had no records, on the clock that Watermarks.Idle uses. Any goroutine may call
// it.
func (f *Feed) IdleTime(split string) time.Duration {
	a := &f.pollClock
	a.mu.Lock()
	defer a.mu.Unlock()
	lastActive, ok := a.lastActive[split]
	if !ok || a.paused[split] {
		return 0
	}
	return a.now() - lastActive
}
