package actors

import (
	"fmt"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/operator"
)

// creditsPerChannel is how many batches a sender may have at a receiver.
const creditsPerChannel = 4

// delivery is the mailbox message that carries a batch, or else a barrier, along a channel.
type delivery struct {
	attempt  uint64
	channel  int // among the receiver's inputs
	sequence uint64
	batch    operator.Batch
	barrier  barrier.Barrier
}

// credit is the mailbox message that says a batch has been processed.
type credit struct {
	channel int // among the sender's outputs
}

// outChannel is the sending end of a channel.
type outChannel struct {
	receiver *subtask
	channel  int // among the receiver's inputs
	credits  int
	sent     uint64
	backlog  []*delivery
}

// inChannel is the receiving end of a channel.
type inChannel struct {
	sender   *subtask
	credit   *credit
	received uint64
}

// connect makes the channel from one subtask to another.
func connect(sender, receiver *subtask) *outChannel {
	out := &outChannel{receiver: receiver, channel: len(receiver.inputs), credits: creditsPerChannel}
	receiver.inputs = append(receiver.inputs, inChannel{sender: sender, credit: &credit{channel: len(sender.outputs)}})
	sender.outputs = append(sender.outputs, out)
	return out
}

// send queues a delivery behind the channel's backlog.
func (s *subtask) send(out *outChannel, d *delivery) {
	out.sent++
	d.attempt, d.channel, d.sequence = s.attempt.deploy.Attempt, out.channel, out.sent
	out.backlog = append(out.backlog, d)
	s.backlog++
	s.pump(out)
}

// pump sends what the channel's credits allow. A barrier needs none, but keeps its place.
func (s *subtask) pump(out *outChannel) {
	for len(out.backlog) > 0 {
		d := out.backlog[0]
		if d.batch != nil {
			if out.credits == 0 {
				return
			}
			out.credits--
		}
		out.backlog[0], out.backlog = nil, out.backlog[1:]
		s.backlog--
		out.receiver.tell(d)
	}
}

// accept puts a delivery in the gate.
func (s *subtask) accept(d *delivery) error {
	in := &s.inputs[d.channel]
	if in.received++; d.attempt != s.attempt.deploy.Attempt || d.sequence != in.received {
		return fmt.Errorf("%s expected message %d of attempt %d on channel %d, and got message %d of attempt %d",
			s.vertex.Head.Identity, in.received, s.attempt.deploy.Attempt, d.channel, d.sequence, d.attempt)
	}
	if d.batch != nil {
		s.gate.Push(d.channel, d.batch)
	} else {
		s.gate.PushBarrier(d.channel, d.barrier)
	}
	return nil
}
