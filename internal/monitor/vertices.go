package monitor

import (
	"math"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/wire"
)

// shareWindow is the least time that the shares of a subtask's time are taken over. The most is twice that.
const shareWindow = time.Second

// readings are what one worker has last reported, and two of its earlier reports.
type readings struct {
	node                   string
	latest, earlier, first *wire.Progress
	turned                 time.Time // when latest last became earlier
}

func (r *readings) add(p *wire.Progress) {
	r.latest = p
	if time.Since(r.turned) >= shareWindow {
		r.first = r.earlier
		r.earlier = p
		r.turned = time.Now()
	}
}

// load returns that of the worker's subtask i.
func (r *readings) load(i int) job.Load {
	now := r.latest.Subtasks[i]
	then := new(wire.Progress_Subtask)
	if before := r.first.GetSubtasks(); i < len(before) {
		then = before[i]
	}
	busy := now.BusyNanos - then.BusyNanos
	backpressured := now.BackpressuredNanos - then.BackpressuredNanos
	share := func(part int64) float64 {
		return math.Round(1000*float64(part)/float64(max(busy+backpressured+now.IdleNanos-then.IdleNanos, 1))) / 1000
	}
	return job.Load{
		RecordsIn: now.RecordsIn + now.Read, RecordsOut: now.RecordsOut,
		Busy: share(busy), Backpressure: share(backpressured), WatermarkMs: now.Watermark,
	}
}

func addSubtask(v *job.Vertex, p *wire.Progress_Subtask, s job.Subtask) {
	v.Subtasks[p.Index] = s
	v.RecordsIn += s.RecordsIn
	v.RecordsOut += s.RecordsOut
	v.RecordsLate += p.Late
	v.RecordsSkipped += p.Skipped
	v.BytesIn += p.BytesIn
	v.BytesOut += p.BytesOut
	v.Busy = max(v.Busy, s.Busy)
	v.Backpressure = max(v.Backpressure, s.Backpressure)
	if p.Lag == nil {
		return
	}
	if v.Lag == nil {
		v.Lag = map[string]float64{}
	}
	behind := float64(p.Lag.Behind)
	switch p.Lag.Unit {
	case wire.Lag_RECORDS:
		v.Lag["records"] += behind
	case wire.Lag_BYTES:
		v.Lag["bytes"] += behind
	case wire.Lag_MILLISECONDS:
		v.Lag["seconds"] = max(v.Lag["seconds"], behind/1000)
	}
}

// watermarks combines those of a vertex's subtasks as the next vertex does: the lowest of those that do not rest, or else the highest.
type watermarks struct {
	combined *int64
	held     bool
}

func (w *watermarks) add(p *wire.Progress_Subtask) *int64 {
	lower := w.combined != nil && (p.Watermark == nil || *p.Watermark < *w.combined)
	if !p.Resting && (!w.held || lower) || p.Resting && !w.held && !lower {
		w.combined = p.Watermark
		w.held = !p.Resting
	}
	return w.combined
}
