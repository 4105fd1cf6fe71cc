package actors

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	exchangeBeat = 200 * time.Millisecond
	// silentBeats without a parcel fail the attempt. They are counted, so a worker that was held up itself blames nobody.
	silentBeats = 25
	// maxBatchOnWire keeps a pack of parcels below gRPC's limit of 2 GiB.
	maxBatchOnWire = 120 << 20
)

// exchange is the actor through which a worker hears from the attempt's others. The
// transport reports neither a lost message nor a stalled connection, so it looks for both.
type exchange struct {
	attempt *Attempt
	pid     *actor.PID
	peers   []*peer // by worker; nil for this one
	held    chan struct{}

	started bool
	early   []*wire.Parcel // from workers that were started first
}

type peer struct {
	pid *actor.PID

	sending sync.Mutex
	sent    uint64

	// The actor's.
	received uint64
	silence  int
	paced    []uint32
}

// The exchange's other mailbox messages.
type (
	begin struct{}
	beat  struct{}
)

// newExchange names the actor after the attempt, so that a stale worker which reaches a reused port reaches nobody.
func newExchange(a *Attempt) (x *exchange, err error) {
	x = &exchange{attempt: a, peers: make([]*peer, len(a.deploy.Workers)), held: make(chan struct{}, len(a.deploy.Workers))}
	name := fmt.Sprint(a.deploy.JobId, "-", a.deploy.Attempt)
	for i, address := range a.deploy.Workers {
		if i != int(a.deploy.Worker) {
			x.peers[i] = &peer{pid: actor.NewPID(address, name)}
		}
	}
	x.pid, err = a.system.actors.Root.SpawnNamed(actor.PropsFromProducer(func() actor.Actor { return x }), name)
	return x, err
}

// run lets parcels through, and keeps time. The subtasks must have been started.
func (x *exchange) run(ctx context.Context) {
	if len(x.peers) == 0 {
		return
	}
	x.attempt.system.send(x.pid, begin{})
	for {
		x.attempt.system.send(x.pid, beat{})
		select {
		case <-time.After(exchangeBeat):
		case <-ctx.Done():
			return
		}
	}
}

// send may be called from any goroutine.
func (x *exchange) send(worker int, p *wire.Parcel) {
	to := x.peers[worker]
	to.sending.Lock()
	defer to.sending.Unlock()
	to.sent++
	p.Sender, p.Sequence = x.attempt.deploy.Worker, to.sent
	x.attempt.system.send(to.pid, p)
}

func (x *exchange) sendToAll(fill func(*wire.Parcel)) {
	for worker, to := range x.peers {
		if to != nil {
			p := new(wire.Parcel)
			fill(p)
			x.send(worker, p)
		}
	}
}

// awaitHeld reports whether all the other workers have answered an announcement.
func (x *exchange) awaitHeld(ctx context.Context) bool { return receive(ctx, x.held, len(x.peers)-1) }

// Receive implements actor.Actor.
func (x *exchange) Receive(c actor.Context) {
	x.attempt.fail(operator.Guard(func() error {
		switch m := c.Message().(type) {
		case begin:
			x.started = true
			for _, p := range x.early {
				if err := x.open(p); err != nil {
					return err
				}
			}
			x.early = nil
		case beat:
			return x.beat()
		case *wire.Parcel:
			if x.started {
				return x.open(m)
			}
			x.early = append(x.early, m)
		}
		return nil
	}))
}

func (x *exchange) open(p *wire.Parcel) error {
	a, from := x.attempt, x.peers[p.Sender]
	if from.received++; p.Sequence != from.received || a.ctx.Err() != nil {
		return fmt.Errorf("the connection from the worker at %s broke, and messages were lost", from.pid.Address)
	}
	from.silence = 0
	switch c := p.Content.(type) {
	case *wire.Parcel_Delivery_:
		d, b := c.Delivery, c.Delivery.Barrier
		a.all[d.Receiver].tell(&delivery{
			attempt: a.deploy.Attempt, channel: int(d.Channel), sequence: d.Sequence, encoded: d.Batch,
			barrier: barrier.Barrier{ID: b.GetCheckpoint(), Kind: barrier.Kind(b.GetKind()), Full: b.GetFull()},
		})
	case *wire.Parcel_Credit_:
		a.all[c.Credit.Receiver].inputs[c.Credit.Channel].repay(repayment{credits: c.Credit.Credits, records: c.Credit.Records, window: c.Credit.Window})
	case *wire.Parcel_Announce:
		await := a.dealerOf(c.Announce.Vertex).hold(c.Announce)
		go func() {
			if await(a.ctx) {
				x.send(int(p.Sender), &wire.Parcel{Content: &wire.Parcel_Held{Held: new(wire.Empty)}})
			}
		}()
	case *wire.Parcel_Held:
		x.held <- struct{}{}
	case *wire.Parcel_Read:
		a.dealerOf(c.Read.Vertex).read(c.Read.More)
	case *wire.Parcel_Forgotten:
		a.dealerOf(c.Forgotten.Vertex).release(c.Forgotten.Forgotten...)
	case *wire.Parcel_Reaches_:
		a.aligner.hear(p.Sender, c.Reaches.ByVertex)
	case *wire.Parcel_Heartbeat_:
		from.paced = c.Heartbeat.Paced
		x.shareRates()
	}
	return nil
}

func (x *exchange) beat() error {
	heartbeat := new(wire.Parcel_Heartbeat)
	for _, d := range x.attempt.dealers {
		if d.pace().UsedWithin(exchangeBeat) {
			heartbeat.Paced = append(heartbeat.Paced, d.vertex)
		}
	}
	x.sendToAll(func(p *wire.Parcel) { p.Content = &wire.Parcel_Heartbeat_{Heartbeat: heartbeat} })
	for _, from := range x.peers {
		if from == nil {
			continue
		}
		if from.silence++; from.silence > silentBeats {
			return fmt.Errorf("nothing has come from the worker at %s for %s", from.pid.Address, silentBeats*exchangeBeat)
		}
	}
	return nil
}

// shareRates divides each source's rate among the workers that have records to read.
func (x *exchange) shareRates() {
	for _, d := range x.attempt.dealers {
		others := 0
		for _, p := range x.peers {
			if p != nil && slices.Contains(p.paced, d.vertex) {
				others++
			}
		}
		d.pace().ShareWith(others)
	}
}

func (d *dealer) pace() *operator.RateLimiter {
	return d.source.Spec.(operator.RateLimited).RateLimiter()
}

// ship sends a delivery to a subtask of another worker.
func (s *subtask) ship(out *outChannel, d *delivery) (err error) {
	shipped := &wire.Parcel_Delivery{Receiver: uint32(out.receiver.number), Channel: uint32(d.channel), Sequence: d.sequence}
	if d.batch == nil {
		shipped.Barrier = &wire.Trigger{Checkpoint: d.barrier.ID, Kind: uint32(d.barrier.Kind), Full: d.barrier.Full}
	} else if shipped.Batch, err = out.route.Encode(d.batch); err != nil {
		return fmt.Errorf("the input of %s: %w", out.receiver.vertex.Head.Identity, err)
	} else if len(shipped.Batch) > maxBatchOnWire {
		return fmt.Errorf("the input of %s: records that take %d MiB together cannot be sent to another worker; the limit is %d MiB",
			out.receiver.vertex.Head.Identity, len(shipped.Batch)>>20, maxBatchOnWire>>20)
	}
	s.meter.bytesOut.Add(uint64(len(shipped.Batch)))
	s.attempt.exchange.send(out.receiver.worker, &wire.Parcel{Content: &wire.Parcel_Delivery_{Delivery: shipped}})
	return nil
}
