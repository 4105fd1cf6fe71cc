package actors

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// occupation is what a subtask spends its time on.
type occupation int

const (
	idle occupation = iota
	// busy includes waiting for its own state, or for its calls to other services.
	busy
	// backpressured is waiting for credit.
	backpressured
)

// meter is what a subtask has done in this attempt. Any goroutine may read it.
type meter struct {
	recordsIn, recordsOut, bytesIn, bytesOut atomic.Uint64

	mu        sync.Mutex
	now       occupation
	since     time.Time
	spent     [backpressured + 1]time.Duration
	watermark int64
	resting   bool                  // its watermark holds nobody back
	holder    operator.SlowestSplit // of a source
}

func (m *meter) turnTo(next occupation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle()
	m.now = next
}

func (m *meter) settle() {
	now := time.Now()
	m.spent[m.now], m.since = m.spent[m.now]+now.Sub(m.since), now
}

// rest notes what a subtask is left with, once it has done all that it can just now.
func (s *subtask) rest() {
	m := &s.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle()
	watermark, resting := s.chain.Progress()
	m.watermark, m.resting = max(m.watermark, watermark), resting // a source's goes back for a new split
	if s.feeder != nil {
		m.holder = s.chain.Feed().SlowestSplit()
	}
	switch {
	case s.backlog > 0:
		m.now = backpressured
	case s.inHand:
		m.now = busy
	default:
		m.now = idle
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
	m, counts := &s.meter, &s.chain.Counts
	p := &wire.Progress_Subtask{
		Vertex: uint32(slices.Index(s.attempt.layout.Vertices, s.vertex)), Index: uint32(s.index),
		RecordsIn: m.recordsIn.Load(), RecordsOut: m.recordsOut.Load(), BytesIn: m.bytesIn.Load(), BytesOut: m.bytesOut.Load(),
		Read: counts.Read.Load(), Skipped: counts.Rejected.Load(), Late: counts.Late.Load(),
	}
	for i := range counts.ByGroup {
		p.ByGroup = append(p.ByGroup, counts.ByGroup[i].Load())
	}
	if s.feeder != nil {
		p.Lag = s.feeder.lag.Load()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle()
	p.IdleNanos, p.BusyNanos, p.BackpressuredNanos, p.Resting = int64(m.spent[idle]), int64(m.spent[busy]), int64(m.spent[backpressured]), m.resting
	p.Watermark = storedWatermark(m.watermark)
	if s.feeder != nil && s.vertex.WatermarkNeeded {
		p.Holder = s.describeHolder(m.holder)
	}
	return p
}

func (s *subtask) describeHolder(h operator.SlowestSplit) *wire.Holder {
	feed := s.chain.Feed()
	return &wire.Holder{
		Split: h.Split, Watermark: h.Watermark, Highest: h.Highest, SilentNanos: int64(feed.IdleTime(h.Split)),
		IdleNanos: int64(feed.IdleAfter), IdleFlag: s.attempt.hasIdleFlag,
	}
}
