package actors

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// creditsFor returns how many full batches a sender may have at a receiver. One that large records
// have overfilled takes several credits, and may overdraw them. Among many channels it pays to have fewer and larger batches.
func creditsFor(channels int) int64 {
	if channels > 256 {
		return 1
	}
	return 4
}

// delivery is the mailbox message that carries a batch, or else a barrier, along a channel.
type delivery struct {
	attempt  uint64
	channel  int // among the receiver's inputs
	sequence uint64
	batch    operator.Batch
	encoded  []byte // the batch, if it comes from another worker
	barrier  barrier.Barrier
}

// credit is the mailbox message that says a channel has got credit back.
type credit *outChannel

// outChannel is the sending end of a channel.
type outChannel struct {
	receiver *subtask
	route    operator.Route
	channel  int // among the receiver's inputs
	sent     uint64
	backlog  []*delivery
	fullness float64 // of the batches in the backlog
	lastUsed time.Time

	// Credits bound the memory of what is in flight, and the window the time that it will take. The receiver changes these.
	credits          atomic.Int64
	inFlight, window atomic.Int64 // in records
	waiting          atomic.Bool  // the sender is to be told of the next grant
}

// creditGrant is what a receiver gives back for a batch that it has processed.
type creditGrant struct{ credits, records, window int64 }

func (out *outChannel) hasRoom() bool {
	return out.credits.Load() > 0 && out.inFlight.Load() < out.window.Load()
}

// mustWait reports whether the channel has no room for a batch. If so the sender hears when that may have changed.
func (out *outChannel) mustWait() bool {
	if out.hasRoom() {
		return false
	}
	out.waiting.Store(true)
	return !out.hasRoom() // a grant may have come just before
}

// batchLimit returns the most records that a channel's next batch may have, so that its window holds a batch for each credit.
func (s *subtask) batchLimit(outlet, receiver int) int {
	out := s.links[outlet][receiver]
	now := time.Now()
	if now.Sub(out.lastUsed) > windowLife && out.inFlight.Load() == 0 {
		out.window.Store(1)
	}
	out.lastUsed = now
	return int(max(out.window.Load()/s.attempt.credits, 1))
}

// inChannel is the receiving end of a channel.
type inChannel struct {
	sender   *subtask
	out      *outChannel
	received uint64
}

// connect makes the channel from one subtask to another.
func connect(sender, receiver *subtask, route operator.Route) *outChannel {
	out := &outChannel{receiver: receiver, route: route, channel: len(receiver.inputs)}
	out.window.Store(1)
	receiver.inputs = append(receiver.inputs, inChannel{sender: sender, out: out})
	sender.outputs = append(sender.outputs, out)
	return out
}

// sendBatch waits if the channel's backlog would fill more batches than it has credits. A subtask
// with any backlog takes no input, so that happens only when a little input makes much output.
//
// It cannot wait for ever on an alignment: a channel is held only behind its
// barrier, and the subtasks that have yet to send theirs are not.
func (s *subtask) sendBatch(out *outChannel, b operator.Batch) {
	out.fullness += operator.Fullness(b)
	s.flushed++
	s.meter.recordsOut.Add(uint64(operator.Len(b)))
	s.send(out, &delivery{batch: b})
	for out.fullness > float64(s.attempt.credits) {
		s.meter.switchTo(backpressured)
		select {
		case <-s.credited:
			s.meter.switchTo(busy)
		case <-s.attempt.ctx.Done():
			return
		}
		for _, each := range s.outputs {
			s.sendBacklog(each)
		}
	}
}

// grantCredit makes room on a channel.
func (in *inChannel) grantCredit(grant creditGrant) {
	if !in.sender.isLocal() {
		remote := &wire.PeerMessage_Credit{
			Receiver: uint32(in.out.receiver.number), Channel: uint32(in.out.channel),
			Credits: grant.credits, Records: grant.records, Window: grant.window,
		}
		in.sender.attempt.exchange.send(in.sender.worker, &wire.PeerMessage{Content: &wire.PeerMessage_Credit_{Credit: remote}})
		return
	}
	in.out.window.Store(grant.window)
	in.out.inFlight.Add(-grant.records)
	in.out.credits.Add(grant.credits)
	if !in.out.waiting.Swap(false) {
		return
	}
	in.sender.credited.notify()
	in.sender.tell(credit(in.out))
}

// send queues a delivery behind the channel's backlog.
func (s *subtask) send(out *outChannel, d *delivery) {
	out.sent++
	d.attempt = s.attempt.deploy.Attempt
	d.channel = out.channel
	d.sequence = out.sent
	out.backlog = append(out.backlog, d)
	s.backlog++
	s.sendBacklog(out)
}

// sendBacklog sends what the channel has room for. A barrier needs none, but keeps its place.
func (s *subtask) sendBacklog(out *outChannel) {
	for len(out.backlog) > 0 {
		d := out.backlog[0]
		if d.batch != nil {
			if out.mustWait() {
				return
			}
			out.credits.Add(-operator.SizeInBatches(d.batch))
			out.inFlight.Add(int64(operator.Len(d.batch)))
			out.fullness -= operator.Fullness(d.batch)
		}
		out.backlog[0] = nil
		out.backlog = out.backlog[1:]
		s.backlog--
		if out.receiver.isLocal() {
			out.receiver.tell(d)
		} else {
			s.attempt.fail(s.sendRemote(out, d))
		}
	}
}

// beginAligning is called when the first channel delivers a barrier.
func (s *subtask) beginAligning(b barrier.Barrier) {
	s.aligning = b.ID
	s.aligningSince = time.Now()
	s.chain.EndBarrierPriority() // if an earlier barrier still has priority, its checkpoint was aborted
	if b.Kind != barrier.Drain && b.ID > s.released {
		s.chain.PrioritizeBarrier()
	}
}

// accept puts a delivery in the gate.
func (s *subtask) accept(d *delivery) (err error) {
	in := &s.inputs[d.channel]
	in.received++
	if d.attempt != s.attempt.deploy.Attempt || d.sequence != in.received {
		return fmt.Errorf("%s expected message %d of attempt %d on channel %d, and got message %d of attempt %d",
			s.vertex.Head.Identity, in.received, s.attempt.deploy.Attempt, d.channel, d.sequence, d.attempt)
	}
	if len(d.encoded) > 0 {
		s.meter.bytesIn.Add(uint64(len(d.encoded)))
		if d.batch, err = in.out.route.Decode(d.encoded); err != nil {
			return fmt.Errorf("the input of %s: %w", s.vertex.Head.Identity, err)
		}
	}
	if d.batch != nil {
		s.meter.recordsIn.Add(uint64(operator.Len(d.batch)))
		s.gate.Push(d.channel, d.batch)
	} else {
		if d.barrier.ID > s.aligning {
			s.beginAligning(d.barrier)
		}
		s.gate.PushBarrier(d.channel, d.barrier)
	}
	return nil
}
