package actors

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	alignTick = 10 * time.Millisecond
	// A split may lead by as much event time as the slowest has covered in the last leadTicks. So the
	// lead suits any density of records, and even splits do not wait for a tick or for the network.
	leadTicks = 15
	// A message from another worker queues behind its records, and may take longer than that.
	leadTicksAcrossWorkers = 40
)

// allowedWatermarks has the lowest operator.Alignment.AllowedWatermark of each aligned source, by vertex.
type allowedWatermarks map[uint32]int64

// aligner tells a worker's source subtasks how far the others have come in event time, in this
// worker and elsewhere. It works beside them, and sleeps while no split has records to read.
type aligner struct {
	attempt *Attempt
	sources []*alignedSource
	wakeUp  signal
	sent    allowedWatermarks

	mu     sync.Mutex
	remote map[uint32]allowedWatermarks // by worker
}

// alignedSource is the part of a source that is in this worker.
type alignedSource struct {
	vertex    uint32
	waitsFor  []uint32 // the other aligned sources that it waits for
	subtasks  []*operator.Alignment
	allowed   []int64 // of the subtasks, at this tick
	history   []int64 // the lowest allowed watermark that it waits for, at the last ticks
	leadTicks int
}

// newAligner must be called before the feeds are opened.
func newAligner(a *Attempt) *aligner {
	al := &aligner{attempt: a, wakeUp: newSignal(), remote: map[uint32]allowedWatermarks{}}
	initial := allowedWatermarks{}
	for _, e := range a.enumerators {
		v := a.layout.Vertices[e.vertex]
		if !v.Aligned() {
			continue
		}
		source := &alignedSource{vertex: e.vertex, leadTicks: leadTicks}
		if len(a.deploy.Workers) > 1 {
			source.leadTicks = leadTicksAcrossWorkers
		}
		for _, other := range a.enumerators {
			if other != e && v.WaitsFor(a.layout.Vertices[other.vertex]) {
				source.waitsFor = append(source.waitsFor, other.vertex)
			}
		}
		for _, r := range e.readers {
			if r != nil {
				source.subtasks = append(source.subtasks, r.feed.Align(al.wakeUp.notify, r.wakeUp.notify))
			}
		}
		al.sources = append(al.sources, source)
		initial[e.vertex] = operator.StartOfTime
	}
	for worker := range uint32(len(a.deploy.Workers)) {
		if worker != a.deploy.Worker {
			al.remote[worker] = initial
		}
	}
	return al
}

// setRemote takes another worker's allowed watermarks.
func (al *aligner) setRemote(worker uint32, theirs allowedWatermarks) {
	al.mu.Lock()
	al.remote[worker] = theirs
	al.mu.Unlock()
	al.wakeUp.notify()
}

func (al *aligner) run(ctx context.Context) {
	for sleep(ctx, alignTick) {
		if al.step() {
			continue
		}
		select {
		case <-al.wakeUp:
		case <-ctx.Done():
			return
		}
	}
}

// step exchanges the allowed watermarks once, and reports whether some split here has records to read.
func (al *aligner) step() (active bool) {
	local := allowedWatermarks{}
	for _, s := range al.sources {
		local[s.vertex] = s.measure()
	}
	if !maps.Equal(local, al.sent) {
		al.sent = local
		message := &wire.PeerMessage_AllowedWatermarks{ByVertex: local}
		al.attempt.exchange.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_AllowedWatermarks_{AllowedWatermarks: message}})
	}
	for _, s := range al.sources {
		outside := al.lowestRemote(s.vertex)
		for _, other := range s.waitsFor {
			outside = min(outside, local[other], al.lowestRemote(other))
		}
		s.setLimits(outside)
		active = active || local[s.vertex] != operator.EndOfTime || slices.ContainsFunc(s.subtasks, (*operator.Alignment).IsActive)
	}
	return active
}

func (al *aligner) lowestRemote(vertex uint32) int64 {
	al.mu.Lock()
	defer al.mu.Unlock()
	lowest := int64(operator.EndOfTime)
	for _, theirs := range al.remote {
		lowest = min(lowest, theirs[vertex])
	}
	return lowest
}

// measure asks the subtasks for their allowed watermarks, and returns the lowest.
func (s *alignedSource) measure() int64 {
	s.allowed = s.allowed[:0]
	lowest := int64(operator.EndOfTime)
	for _, subtask := range s.subtasks {
		watermark := subtask.AllowedWatermark()
		s.allowed = append(s.allowed, watermark)
		lowest = min(lowest, watermark)
	}
	return lowest
}

// setLimits gives each subtask the lowest allowed watermark of all the others.
// outside is the lowest of the other workers and sources.
func (s *alignedSource) setLimits(outside int64) {
	lowest, second := outside, outside
	for _, watermark := range s.allowed {
		second = min(second, max(lowest, watermark))
		lowest = min(lowest, watermark)
	}
	lead := s.lead(lowest)
	for i, subtask := range s.subtasks {
		if s.allowed[i] == lowest {
			subtask.SetLimit(second, lead)
		} else {
			subtask.SetLimit(lowest, lead)
		}
	}
}

// lead takes this tick's lowest allowed watermark, and returns how far that has moved in the last ticks.
func (s *alignedSource) lead(lowest int64) int64 {
	if lowest == operator.EndOfTime {
		s.history = s.history[:0]
		return 0
	}
	s.history = append(s.history, lowest)
	if len(s.history) > s.leadTicks+1 {
		s.history = s.history[1:]
	}
	for _, earlier := range s.history {
		if earlier != operator.StartOfTime {
			return operator.TimeBetween(earlier, lowest)
		}
	}
	return 0
}
