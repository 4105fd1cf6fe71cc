package actors

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

// A worker sends heartbeats to its peers while records flow or a checkpoint is under way, and each peer answers them.
// An idle worker sends one only after a long time without either.
const (
	beatPeriod     = 200 * time.Millisecond
	idleBeatPeriod = 15 * time.Second
	// A peer that owes an answer and is silent for so many beats fails the attempt. Counting
	// beats, and not reading the clock, means that a worker which was frozen itself blames nobody.
	maxSilentBeats = 25
)

// beat is the exchange's mailbox message that says that a heartbeat may be due.
type beat struct{}

// heartbeats is what decides whether an exchange sends one.
type heartbeats struct {
	active        atomic.Bool // since the last beat
	checkpointing atomic.Bool
	wanted        signal // asks for a beat after beatPeriod
	// usesRate says that the last heartbeat claimed a share of some source's rate. Only the exchange actor uses it.
	usesRate bool
}

// noteActivity has the next beat check the connections. Any goroutine may call it.
func (h *heartbeats) noteActivity() {
	if !h.active.Load() {
		h.active.Store(true)
		h.wanted.notify()
	}
}

// setCheckpointing says whether a checkpoint is under way. One that is over within a beat costs no heartbeat.
func (h *heartbeats) setCheckpointing(underWay bool) {
	h.checkpointing.Store(underWay)
	if underWay {
		h.wanted.notify()
	}
}

func (x *exchange) timeHeartbeats(ctx context.Context) {
	x.heartbeats.active.Store(true)
	for ctx.Err() == nil {
		x.attempt.System.send(x.pid, beat{})
		select {
		case <-x.heartbeats.wanted:
			sleep(ctx, UntilBeat(time.Now(), beatPeriod, 0))
		case <-time.After(idleBeatPeriod):
			x.heartbeats.active.Store(true)
		case <-ctx.Done():
		}
	}
}

func (x *exchange) beat() error {
	h := &x.heartbeats
	if h.active.Swap(false) || h.checkpointing.Load() || h.usesRate {
		x.sendHeartbeats()
	}
	for _, p := range x.peers {
		if p.unanswered == 0 {
			continue
		}
		p.silentBeats++
		if p.silentBeats > maxSilentBeats {
			return fmt.Errorf("nothing has come from the worker at %s for %s", p.address, maxSilentBeats*beatPeriod)
		}
		h.wanted.notify()
	}
	return nil
}

func (x *exchange) sendHeartbeats() {
	heartbeat := new(wire.PeerMessage_Heartbeat)
	for _, e := range x.attempt.enumerators {
		if e.rateLimiter().UsedWithin(beatPeriod) {
			heartbeat.RateLimited = append(heartbeat.RateLimited, e.vertex)
		}
	}
	x.heartbeats.usesRate = len(heartbeat.RateLimited) > 0
	x.broadcast(&wire.PeerMessage{Content: &wire.PeerMessage_Heartbeat_{Heartbeat: heartbeat}})
	for _, p := range x.peers {
		p.unanswered++
	}
}

func (x *exchange) answerHeartbeat(from *peer, heartbeat *wire.PeerMessage_Heartbeat) {
	x.send(from.worker, &wire.PeerMessage{Content: &wire.PeerMessage_HeartbeatReply{HeartbeatReply: new(wire.Empty)}})
	from.rateLimited = heartbeat.RateLimited
	x.shareRates()
}

// shareRates divides each source's rate among the workers that have records to read.
func (x *exchange) shareRates() {
	for _, e := range x.attempt.enumerators {
		others := 0
		for _, p := range x.peers {
			if slices.Contains(p.rateLimited, e.vertex) {
				others++
			}
		}
		e.rateLimiter().ShareWith(others)
	}
}
