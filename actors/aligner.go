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
	// Word from another worker queues behind its records, and may take longer than that.
	leadTicksAcrossWorkers = 40
)

// reaches is the lowest operator.Alignment.Reach of each aligned source, by vertex.
type reaches map[uint32]int64

// aligner tells a worker's source subtasks how far the others have come in event time, in this
// worker and elsewhere. It works beside them, and sleeps while no split has records to read.
type aligner struct {
	attempt *Attempt
	sources []*alignedSource
	stirred chan struct{}
	sent    reaches

	mu     sync.Mutex
	remote map[uint32]reaches // by worker
}

// alignedSource is the part of a source that is in this worker.
type alignedSource struct {
	vertex    uint32
	meets     []uint32 // the other aligned sources that it waits for
	subtasks  []*operator.Alignment
	reaches   []int64 // of the subtasks, at this tick
	history   []int64 // the lowest reach that it waits for, at the last ticks
	leadTicks int
}

// newAligner must be called before the feeds are opened.
func newAligner(a *Attempt) *aligner {
	al := &aligner{attempt: a, stirred: make(chan struct{}, 1), remote: map[uint32]reaches{}}
	unheard := reaches{}
	for _, d := range a.dealers {
		v := a.layout.Vertices[d.vertex]
		if !v.Aligned() {
			continue
		}
		source := &alignedSource{vertex: d.vertex, leadTicks: leadTicks}
		if len(a.deploy.Workers) > 1 {
			source.leadTicks = leadTicksAcrossWorkers
		}
		for _, other := range a.dealers {
			if other != d && v.WaitsFor(a.layout.Vertices[other.vertex]) {
				source.meets = append(source.meets, other.vertex)
			}
		}
		for _, f := range d.feeders {
			if f != nil {
				source.subtasks = append(source.subtasks, f.subtask.chain.Feed().Align(al.stir, f.wake))
			}
		}
		al.sources = append(al.sources, source)
		unheard[d.vertex] = operator.StartOfTime
	}
	for worker := range uint32(len(a.deploy.Workers)) {
		if worker != a.deploy.Worker {
			al.remote[worker] = unheard
		}
	}
	return al
}

func (al *aligner) stir() {
	select {
	case al.stirred <- struct{}{}:
	default:
	}
}

// hear takes another worker's reaches.
func (al *aligner) hear(worker uint32, theirs reaches) {
	al.mu.Lock()
	al.remote[worker] = theirs
	al.mu.Unlock()
	al.stir()
}

func (al *aligner) run(ctx context.Context) {
	for {
		select {
		case <-time.After(alignTick):
		case <-ctx.Done():
			return
		}
		if al.step() {
			continue
		}
		select {
		case <-al.stirred:
		case <-ctx.Done():
			return
		}
	}
}

// step passes the reaches round once, and reports whether some split here has records to read.
func (al *aligner) step() (active bool) {
	local := reaches{}
	for _, s := range al.sources {
		local[s.vertex] = s.measure()
	}
	if !maps.Equal(local, al.sent) {
		al.sent = local
		allowed := &wire.PeerMessage_AllowedWatermarks{ByVertex: local}
		al.attempt.exchange.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_AllowedWatermarks_{AllowedWatermarks: allowed}})
	}
	for _, s := range al.sources {
		outside := al.remoteReach(s.vertex)
		for _, other := range s.meets {
			outside = min(outside, local[other], al.remoteReach(other))
		}
		s.allow(outside)
		active = active || local[s.vertex] != operator.EndOfTime || slices.ContainsFunc(s.subtasks, (*operator.Alignment).IsActive)
	}
	return active
}

func (al *aligner) remoteReach(vertex uint32) int64 {
	al.mu.Lock()
	defer al.mu.Unlock()
	lowest := int64(operator.EndOfTime)
	for _, theirs := range al.remote {
		lowest = min(lowest, theirs[vertex])
	}
	return lowest
}

// measure asks the subtasks for their reaches, and returns the lowest.
func (s *alignedSource) measure() int64 {
	s.reaches = s.reaches[:0]
	lowest := int64(operator.EndOfTime)
	for _, subtask := range s.subtasks {
		reach := subtask.AllowedWatermark()
		s.reaches = append(s.reaches, reach)
		lowest = min(lowest, reach)
	}
	return lowest
}

// allow gives each subtask the lowest reach but for its own, which it knows better.
// outside is the lowest of the other workers and sources.
func (s *alignedSource) allow(outside int64) {
	lowest, second := outside, outside
	for _, reach := range s.reaches {
		lowest, second = min(lowest, reach), min(second, max(lowest, reach))
	}
	lead := s.lead(lowest)
	for i, subtask := range s.subtasks {
		if s.reaches[i] == lowest {
			subtask.SetLimit(second, lead)
		} else {
			subtask.SetLimit(lowest, lead)
		}
	}
}

// lead takes this tick's lowest reach, and returns how far that has moved in the last ticks.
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
