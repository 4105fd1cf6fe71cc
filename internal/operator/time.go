package operator

import (
	"math"
	"time"
)

// Times are milliseconds since the epoch. StartOfTime is the watermark before any record, and EndOfTime the watermark
// after the last. A record whose time is StartOfTime has no event time.
const (
	StartOfTime = math.MinInt64
	EndOfTime   = math.MaxInt64
)

// AddTime returns t+d. If that would overflow, it returns StartOfTime or EndOfTime.
func AddTime(t, d int64) int64 {
	switch sum := t + d; {
	case d > 0 && sum < t:
		return EndOfTime
	case d < 0 && sum > t:
		return StartOfTime
	default:
		return sum
	}
}

// TimeBetween returns to-from, or EndOfTime if that would overflow. It returns 0 if to is not later than from, or if
// from is StartOfTime.
func TimeBetween(from, to int64) int64 {
	if from == StartOfTime || to <= from {
		return 0
	}
	return AddTime(to, -from)
}

// TimeText returns a time as people read it, in UTC.
func TimeText(t int64) string { return time.UnixMilli(t).UTC().Format("2006-01-02T15:04:05.000Z") }

// progress is how far event time has come on a split or a channel.
type progress struct {
	watermark int64
	// idle says that the input has no records just now, and does not hold back the watermark.
	idle bool
	// ended says that the input is idle forever: its sources have ended, and no record can follow.
	ended bool
}

var (
	noProgress   = progress{watermark: StartOfTime}
	idleProgress = progress{watermark: StartOfTime, idle: true}
)

// watermarkTracker combines the progress of several inputs. The combined watermark is the lowest among the inputs that
// are not idle. If all are idle it is the highest that any has reached, so that it does not depend on the order in
// which they went idle. It can go back, when an input that is behind is added or becomes active again.
type watermarkTracker struct {
	highest int64
	active  []*input // the inputs that are not idle, as a min-heap by watermark
	unended int
}

type input struct {
	progress
	heapIndex int    // its index in the heap, unless it is idle
	split     string // its id, if the input is a split
}

func newWatermarkTracker(watermark int64) watermarkTracker {
	return watermarkTracker{highest: watermark}
}

// add returns a new input.
func (f *watermarkTracker) add(p progress) *input {
	in := &input{progress: idleProgress}
	f.unended++
	f.move(in, p)
	return in
}

// set is like move, but may also lower the input's watermark.
func (f *watermarkTracker) set(in *input, p progress) {
	in.watermark = p.watermark
	f.move(in, p)
}

// move changes an input's progress, but does not lower its watermark.
func (f *watermarkTracker) move(in *input, p progress) {
	in.watermark = max(in.watermark, p.watermark)
	f.highest = max(f.highest, in.watermark)
	switch {
	case in.idle && !p.idle:
		in.heapIndex = len(f.active)
		f.active = append(f.active, in)
		f.sift(in.heapIndex)
	case !in.idle && p.idle:
		place := in.heapIndex
		last := len(f.active) - 1
		f.swap(place, last)
		f.active = f.active[:last]
		if place < last {
			f.sift(place)
		}
	case !p.idle:
		f.sift(in.heapIndex)
	}
	if p.ended && !in.ended {
		f.unended--
	} else if in.ended && !p.ended {
		f.unended++
	}
	in.idle = p.idle
	in.ended = p.ended
}

// dependsOn reports whether the combined progress can change when an input's watermark advances.
func (f *watermarkTracker) dependsOn(in *input) bool { return in.idle || in.heapIndex == 0 }

func (f *watermarkTracker) combine() progress {
	lowest := f.highest
	if len(f.active) > 0 {
		lowest = f.active[0].watermark
	}
	return progress{watermark: lowest, idle: len(f.active) == 0, ended: f.unended == 0}
}

// sift is heap.Fix without its interface calls, since it may run for every record.
func (f *watermarkTracker) sift(i int) {
	for ; i > 0 && f.active[i].watermark < f.active[(i-1)/2].watermark; i = (i - 1) / 2 {
		f.swap(i, (i-1)/2)
	}
	for child := 2*i + 1; child < len(f.active); i, child = child, 2*child+1 {
		if child+1 < len(f.active) && f.active[child+1].watermark < f.active[child].watermark {
			child++
		}
		if f.active[i].watermark <= f.active[child].watermark {
			return
		}
		f.swap(i, child)
	}
}

func (f *watermarkTracker) swap(i, j int) {
	f.active[i], f.active[j] = f.active[j], f.active[i]
	f.active[i].heapIndex, f.active[j].heapIndex = i, j
}
