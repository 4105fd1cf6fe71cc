package actors

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// activity is what a subtask spends its time on.
type activity int

const (
	idle activity = iota
	// busy includes waiting for its own state, or for its calls to other services.
	busy
	// backpressured is waiting for credit.
	backpressured
)

// meter is what a subtask has done in this attempt. Any goroutine may read it.
type meter struct {
	recordsIn, recordsOut, bytesIn, bytesOut atomic.Uint64

	mu        sync.Mutex
	current   activity
	since     time.Time
	spent     [backpressured + 1]time.Duration
	watermark int64
	resting   bool                  // its watermark holds nobody back
	slowest   operator.SlowestSplit // of a source
}

func (m *meter) switchTo(next activity) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accrue()
	m.current = next
}

// accrue adds the time since the last call to the current activity.
func (m *meter) accrue() {
	now := time.Now()
	m.spent[m.current] += now.Sub(m.since)
	m.since = now
}

// updateMeter is called when a subtask has done all that it can just now.
func (s *subtask) updateMeter() {
	m := &s.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accrue()
	watermark, resting := s.chain.Progress()
	m.watermark = max(m.watermark, watermark) // a source's goes back for a new split
	m.resting = resting
	if s.reader != nil {
		m.slowest = s.chain.Feed().SlowestSplit()
	}
	switch {
	case s.backlog > 0:
		m.current = backpressured
	case s.unfinished:
		m.current = busy
	default:
		m.current = idle
	}
}

// Progress returns what the worker's subtasks have done so far.
func (a *Attempt) Progress() *wire.Progress {
	p := new(wire.Progress)
	for _, s := range a.subtasks {
		p.Subtasks = append(p.Subtasks, s.progress())
	}
	for _, m := range a.metrics {
		p.Metrics = append(p.Metrics, m.Value())
	}
	return p
}

func (s *subtask) progress() *wire.Progress_Subtask {
	m := &s.meter
	counts := &s.chain.Counts
	p := &wire.Progress_Subtask{
		Vertex: uint32(slices.Index(s.attempt.layout.Vertices, s.vertex)), Index: uint32(s.index),
		RecordsIn: m.recordsIn.Load(), RecordsOut: m.recordsOut.Load(), BytesIn: m.bytesIn.Load(), BytesOut: m.bytesOut.Load(),
		Read: counts.Read.Load(), Skipped: counts.Rejected.Load(), Late: counts.Late.Load(),
	}
	for i := range counts.ByGroup {
		p.ByGroup = append(p.ByGroup, counts.ByGroup[i].Load())
	}
	if s.reader != nil {
		p.Lag = s.reader.lag.Load()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accrue()
	p.IdleNanos = int64(m.spent[idle])
	p.BusyNanos = int64(m.spent[busy])
	p.BackpressuredNanos = int64(m.spent[backpressured])
	p.Resting = m.resting
	p.Watermark = storedWatermark(m.watermark)
	if s.reader != nil && s.vertex.WatermarkNeeded {
		p.Holder = s.describeSlowest(m.slowest)
	}
	return p
}

func (s *subtask) describeSlowest(h operator.SlowestSplit) *wire.Holder {
	feed := s.chain.Feed()
	return &wire.Holder{
		Split: h.Split, Watermark: h.Watermark, Highest: h.Highest, SilentNanos: int64(feed.IdleTime(h.Split)),
		IdleNanos: int64(feed.IdleAfter), IdleFlag: s.attempt.hasIdleFlag,
	}
}
