package node

import (
	"math"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

// shareWindow is the least time that the shares of a subtask's time are taken over. The most is twice that.
const shareWindow = time.Second

// Vertex is operators that are fused. Its counts are the attempt's.
type Vertex struct {
	// UID is that of its first operator, if that has one.
	UID         string   `json:"uid"`
	Operators   []string `json:"operators"`
	Parallelism int      `json:"parallelism"`
	// Inputs are indexes of vertices.
	Inputs []uint32 `json:"inputs"`
	// Load has the sums of its subtasks' records, the highest of their shares, and the watermark that they amount to.
	Load
	RecordsLate    uint64 `json:"records_late"`
	RecordsSkipped uint64 `json:"records_skipped"`
	// Bytes count only what has crossed between workers.
	BytesIn  uint64 `json:"bytes_in"`
	BytesOut uint64 `json:"bytes_out"`
	// Lag is how far a source is behind, under one of "records", "bytes" and "seconds". It is nil if that is unknown.
	Lag map[string]float64 `json:"lag"`
	// WatermarkHeldBy is nil unless the vertex is a source, and one of its splits has stalled event time.
	WatermarkHeldBy *Holder `json:"watermark_held_by,omitempty"`
	// Subtasks is empty unless the job is running.
	Subtasks []Subtask `json:"subtasks"`
}

// Load is what a subtask or a vertex is doing.
type Load struct {
	// RecordsIn is what it has read or received, and RecordsOut what it has sent to other vertices.
	RecordsIn  uint64 `json:"records_in"`
	RecordsOut uint64 `json:"records_out"`
	// Busy and Backpressure are the shares of the last second or two that went on working, and on waiting for a later vertex.
	Busy         float64 `json:"busy"`
	Backpressure float64 `json:"backpressure"`
	WatermarkMs  *int64  `json:"watermark_ms"`
}

// Subtask is one of a vertex's. Node is "" outside a cluster.
type Subtask struct {
	Node string `json:"node"`
	Load
}

// Metric is a counter or a gauge of a job's own, summed over its workers.
type Metric struct {
	Name  string  `json:"name"`
	Kind  string  `json:"kind"`
	Value float64 `json:"value"`
}

// readings are what one worker has last reported, and two of its earlier reports.
type readings struct {
	node                   string
	latest, earlier, first *wire.Progress
	turned                 time.Time // when latest last became earlier
}

func (r *readings) add(p *wire.Progress) {
	if r.latest = p; time.Since(r.turned) >= shareWindow {
		r.first, r.earlier, r.turned = r.earlier, p, time.Now()
	}
}

// load returns that of the worker's subtask i.
func (r *readings) load(i int) Load {
	now, then := r.latest.Subtasks[i], new(wire.Progress_Subtask)
	if before := r.first.GetSubtasks(); i < len(before) {
		then = before[i]
	}
	busy, backpressured := now.BusyNanos-then.BusyNanos, now.BackpressuredNanos-then.BackpressuredNanos
	share := func(part int64) float64 {
		return math.Round(1000*float64(part)/float64(max(busy+backpressured+now.IdleNanos-then.IdleNanos, 1))) / 1000
	}
	return Load{now.RecordsIn + now.Read, now.RecordsOut, share(busy), share(backpressured), now.Watermark}
}

func (s *Status) forgetCounts() { s.RecordsIn, s.RecordsSkipped, s.RecordsLate = 0, 0, 0 }

// showProgress makes the figures anew, so that those already given out never change.
func (a *Activity) showProgress(s *Status, declared *wire.Declared, workers []readings) {
	s.forgetCounts()
	a.Vertices, a.Metrics = []Vertex{}, []Metric{}
	for _, v := range declared.Vertices {
		a.Vertices = append(a.Vertices, Vertex{
			UID: v.Uid, Operators: v.Names, Parallelism: int(v.Parallelism), Inputs: append([]uint32{}, v.Inputs...), Subtasks: make([]Subtask, v.Parallelism),
		})
	}
	for _, m := range declared.Metrics {
		a.Metrics = append(a.Metrics, Metric{Name: m.Name, Kind: map[bool]string{true: "counter", false: "gauge"}[m.Counter]})
	}
	marks := make([]watermarks, len(a.Vertices))
	for _, w := range workers {
		for i, p := range w.latest.GetSubtasks() {
			s.RecordsIn, s.RecordsSkipped, s.RecordsLate = s.RecordsIn+p.Read, s.RecordsSkipped+p.Skipped, s.RecordsLate+p.Late
			v := &a.Vertices[p.Vertex]
			v.add(p, Subtask{w.node, w.load(i)})
			v.WatermarkMs = marks[p.Vertex].add(p)
		}
		for i, value := range w.latest.GetMetrics() {
			if sum := a.Metrics[i].Value + value; !math.IsNaN(sum) && !math.IsInf(sum, 0) { // JSON has neither
				a.Metrics[i].Value = sum
			}
		}
	}
	showHolders(s.ID, a.Vertices, workers)
}

func (v *Vertex) add(p *wire.Progress_Subtask, s Subtask) {
	v.Subtasks[p.Index] = s
	v.RecordsIn, v.RecordsOut, v.Busy, v.Backpressure = v.RecordsIn+s.RecordsIn, v.RecordsOut+s.RecordsOut, max(v.Busy, s.Busy), max(v.Backpressure, s.Backpressure)
	v.RecordsLate, v.RecordsSkipped, v.BytesIn, v.BytesOut = v.RecordsLate+p.Late, v.RecordsSkipped+p.Skipped, v.BytesIn+p.BytesIn, v.BytesOut+p.BytesOut
	if p.Lag == nil {
		return
	}
	if v.Lag == nil {
		v.Lag = map[string]float64{}
	}
	switch behind := float64(p.Lag.Behind); p.Lag.Unit {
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
		w.combined, w.held = p.Watermark, !p.Resting
	}
	return w.combined
}

// atRest returns vertices as they are when nothing runs.
func atRest(vertices []Vertex) []Vertex {
	vertices = append([]Vertex{}, vertices...)
	for i := range vertices {
		v := &vertices[i]
		v.Busy, v.Backpressure, v.Lag, v.Subtasks = 0, 0, nil, []Subtask{}
		v.WatermarkHeldBy = nil
	}
	return vertices
}
