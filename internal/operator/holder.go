package operator

import "time"

// SlowestSplit says which split holds back the watermark of a source's subtask.
type SlowestSplit struct {
	// Split is "" if all are idle.
	Split     string
	Watermark int64
	// Highest is the watermark of the split that is furthest on.
	Highest int64
}

// SlowestSplit is for the chain's goroutine.
func (f *Feed) SlowestSplit() SlowestSplit {
	holder := SlowestSplit{Highest: f.frontier.highest}
	if len(f.frontier.active) > 0 {
		lowest := f.frontier.active[0]
		holder.Split = lowest.split
		holder.Watermark = lowest.watermark
	}
	return holder
}

// IdleTime returns how long a split has had nothing to read, as Watermarks.Idle counts that. Any goroutine may call it.
func (f *Feed) IdleTime(split string) time.Duration {
	a := &f.attention
	a.mu.Lock()
	defer a.mu.Unlock()
	heard, ok := a.heard[split]
	if !ok || a.paused[split] {
		return 0
	}
	return a.now() - heard
}
