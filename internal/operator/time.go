package operator

import (
	"math"
	"time"
)

// Times are milliseconds since the epoch. The two ends of the range are the
// watermarks before all records and after them. As the time of a record,
// StartOfTime says that it has none.
const (
	StartOfTime = math.MinInt64
	EndOfTime   = math.MaxInt64
)

// AddTime returns t+d, or the end of the range that it would pass.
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

// TimeBetween returns how much later to is than from, or EndOfTime if that is too much. It is 0 if to is not later, or from is no time.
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
	// idle says that it has nothing to give just now, and holds nobody back.
	idle bool
	// ended says that it is idle for good: its sources have ended, and no record can follow.
	ended bool
}

var (
	noProgress = progress{watermark: StartOfTime}
	resting    = progress{watermark: StartOfTime, idle: true}
)

// frontier combines the progress of several inputs. Its watermark is the lowest
// of those that are not idle. When all are idle it is the highest, which does not
// depend on the order in which they went idle. It goes back when an input that is
// behind the others appears or wakes.
type frontier struct {
	highest int64
	active  []*input // a heap
	unended int
}

type input struct {
	progress
	place int    // in the heap, unless idle
	split string // its id, if the input is a split
}

func newFrontier(watermark int64) frontier { return frontier{highest: watermark} }

// add returns a new input.
func (f *frontier) add(p progress) *input {
	in := &input{progress: resting}
	f.unended++
	f.move(in, p)
	return in
}

// follow is move for an input whose watermark may go back.
func (f *frontier) follow(in *input, p progress) {
	in.watermark = p.watermark
	f.move(in, p)
}

// move changes an input's progress, but does not lower its watermark.
func (f *frontier) move(in *input, p progress) {
	in.watermark = max(in.watermark, p.watermark)
	f.highest = max(f.highest, in.watermark)
	switch {
	case in.idle && !p.idle:
		in.place, f.active = len(f.active), append(f.active, in)
		f.sift(in.place)
	case !in.idle && p.idle:
		place := in.place
		last := len(f.active) - 1
		f.swap(place, last)
		f.active = f.active[:last]
		if place < last {
			f.sift(place)
		}
	case !p.idle:
		f.sift(in.place)
	}
	if p.ended && !in.ended {
		f.unended--
	} else if in.ended && !p.ended {
		f.unended++
	}
	in.idle = p.idle
	in.ended = p.ended
}

// hangsOn reports whether the combined progress can change when an input moves on without going idle.
func (f *frontier) hangsOn(in *input) bool { return in.idle || in.place == 0 }

func (f *frontier) combine() progress {
	lowest := f.highest
	if len(f.active) > 0 {
		lowest = f.active[0].watermark
	}
	return progress{watermark: lowest, idle: len(f.active) == 0, ended: f.unended == 0}
}

// sift is heap.Fix without its interface calls, since it may run for every record.
func (f *frontier) sift(i int) {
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

func (f *frontier) swap(i, j int) {
	f.active[i], f.active[j] = f.active[j], f.active[i]
	f.active[i].place, f.active[j].place = i, j
}
