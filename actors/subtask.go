package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// A record waits from linger to longestLinger in a batch that is not full.
const (
	linger        = 4 * time.Millisecond
	longestLinger = 100 * time.Millisecond
	// lingerPerBatch is meant to be many times what it costs to deliver one.
	lingerPerBatch = 40 * time.Microsecond
)

// A subtask's other mailbox messages.
type (
	trigger  barrier.Barrier
	release  uint64
	commit   struct{ *wire.Commit }
	lingered struct{}
	woken    struct{}
	// announcement has a source hold the watermark for splits that its reader is about to get.
	announcement struct {
		splits []string
		heard  chan<- struct{}
	}
	closing struct{ idle *sync.WaitGroup }
)

// subtask is the actor that drives one chain of operators.
type subtask struct {
	attempt *Attempt
	vertex  *graph.Vertex
	index   int // in its vertex
	number  int // in the job
	worker  int
	meter   meter
	pid     *actor.PID
	chain   *operator.Chain

	inputs     []inChannel
	throughput throughput
	gate       *barrier.Gate[operator.Batch]
	outputs    []*outChannel
	links      [][]*outChannel // the same, by the vertex's output and then by receiver
	backlog    int             // deliveries that wait for credit; the subtask takes no input meanwhile
	// credited is how a subtask hears of credit while it is not reading its mailbox.
	credited chan struct{}

	feeder   *feeder // of a source
	fed      []fed
	notified <-chan struct{} // closed once its reader has heard of the last checkpoint

	owed     *inChannel      // the channel of the batch that the chain is at
	debt     repayment       // for that batch, less the window
	aligned  barrier.Barrier // that the chain is getting ready for
	pausedAt uint64          // the stop whose outcome the subtask waits for
	released uint64
	inHand   bool // the chain has work that it cannot finish just now
	// aligning is the last barrier that a channel has delivered.
	aligning          uint64
	frozenAt, inputAt time.Time   // of the last snapshot, and the last batch
	resumption        *time.Timer // of maintenance that has given way
	aligningSince     time.Time
	urgent            atomic.Int32 // such messages in the mailbox

	alarm       *time.Timer
	alarmAt     int64
	awake       atomic.Bool // a woken message is on its way
	lingering   bool
	lingerFor   time.Duration
	flushed     int    // batches sent since the last linger ended
	writing     uint64 // the checkpoint whose snapshot stopWriting abandons
	stopWriting context.CancelFunc
}

func (s *subtask) isHere() bool { return s.worker == int(s.attempt.deploy.Worker) }

func (s *subtask) tell(message any) {
	if isUrgent(message) {
		s.urgent.Add(1)
	}
	s.attempt.System.send(s.pid, message)
}

// Receive implements actor.Actor. It lets no panic out, since protoactor would
// restart the actor and skip the message.
func (s *subtask) Receive(c actor.Context) {
	if isUrgent(c.Message()) {
		s.urgent.Add(-1)
	}
	if m, ok := c.Message().(closing); ok {
		m.idle.Done()
	} else if s.attempt.started.Load() && s.attempt.ctx.Err() == nil {
		s.meter.turnTo(busy)
		defer s.rest()
		s.attempt.fail(operator.Guard(func() error {
			began := time.Now()
			if err := s.handle(c); err != nil {
				return err
			}
			if err := s.work(); err != nil {
				return err
			}
			return s.maintain(time.Since(began))
		}))
	}
}

func (s *subtask) handle(c actor.Context) error {
	switch m := c.Message().(type) {
	case *delivery:
		return s.accept(m)
	case credit:
		s.pump(m)
	case fed:
		s.fed = append(s.fed, m)
	case lingered:
		s.lingering, s.flushed = false, 0
		defer func() {
			s.lingerFor = lingerAfter(s.flushed*len(s.attempt.subtasks)/len(s.attempt.layout.Vertices), s.attempt.Cores)
		}()
		return s.chain.Flush()
	case woken:
		s.awake.Store(false)
		s.alarmAt = 0
	case announcement:
		s.chain.Feed().Activate(m.splits)
		defer func() { m.heard <- struct{}{} }()
		return s.chain.Flush()
	case trigger:
		return s.trigger(barrier.Barrier(m))
	case release:
		s.release(uint64(m))
	case commit:
		return s.commit(m.Commit)
	}
	return nil
}

func (s *subtask) commit(c *wire.Commit) error {
	if err := s.chain.Commit(c.Checkpoint); err != nil {
		return err
	}
	done := func() {
		s.attempt.Report(&wire.Event{Event: &wire.Event_Committed{Committed: &wire.Committed{Checkpoint: c.Checkpoint, Subtask: uint32(s.number)}}})
	}
	if s.listens() {
		s.notify(saved{Snapshot: &savepoint.Snapshot{Metadata: &wire.Metadata{Operators: c.Sources}}}, done)
	} else {
		done()
	}
	return nil
}

// trigger overtakes the batches that wait at a source, which no position covers
// yet. A source is never part of the way through one.
func (s *subtask) trigger(b barrier.Barrier) error {
	if b.Kind == barrier.Drain {
		s.approach(b)
		return nil
	}
	return s.snapshot(b)
}

func (s *subtask) release(checkpoint uint64) {
	s.gate.Abort(checkpoint)
	if s.released = checkpoint; s.pausedAt <= checkpoint {
		s.pausedAt = 0
		s.chain.PauseProcessingTimers(false)
	}
	if s.aligning <= checkpoint {
		s.chain.EndBarrierPriority()
	}
	if s.writing == checkpoint {
		s.stopWriting()
	}
}

// work takes input until there is none, or the chain cannot go on.
func (s *subtask) work() error {
	defer s.setAlarm()
	for s.attempt.ctx.Err() == nil {
		ready, err := s.chain.Work()
		if s.chain.NeedsFlush() {
			s.linger()
		}
		if s.inHand = !ready; s.inHand {
			return err
		}
		if s.owed != nil {
			s.inputAt = time.Now()
			s.debt.window = s.throughput.add(s.owed.out.channel, s.debt.records, s.inputAt, s.chain.WriteOverhead())
			s.owed.repay(s.debt)
			s.owed = nil
		}
		switch {
		case s.aligned.ID != 0:
			ready, err = true, s.snapshot(s.aligned)
		case s.feeder != nil:
			ready, err = s.takeFed()
		default:
			ready = s.takeInput()
		}
		if !ready || err != nil {
			return err
		}
	}
	return nil
}

func (s *subtask) takeFed() (bool, error) {
	if len(s.fed) == 0 || s.pausedAt != 0 || s.urgent.Load() > 0 {
		return false, nil
	}
	f := s.fed[0]
	s.fed[0], s.fed = fed{}, s.fed[1:]
	switch {
	case f.err != nil:
		return false, f.err
	case f.batch == nil:
		s.attempt.exhausted()
		return true, nil
	case f.credited:
		s.feeder.credits <- struct{}{}
	}
	s.chain.Offer(0, f.batch)
	return true, nil
}

func (s *subtask) takeInput() bool {
	in, ok := s.gate.Next()
	if in.Barrier.ID != 0 {
		s.approach(in.Barrier)
	} else if ok {
		s.owed = &s.inputs[in.Channel]
		s.debt = repayment{credits: operator.SizeInBatches(in.Item), records: int64(operator.Len(in.Item))}
		s.chain.Offer(in.Channel, in.Item)
	}
	return ok
}

func (s *subtask) approach(b barrier.Barrier) {
	s.aligned = b
	s.chain.ExpectBarrier(b.Kind == barrier.Drain)
}

// linger sees to it that what the chain has emitted is flushed soon.
func (s *subtask) linger() {
	if !s.lingering {
		s.lingering = true
		s.attempt.Active()
		s.attempt.exchange.heartbeats.noteActivity()
		time.AfterFunc(max(s.lingerFor, linger), func() { s.tell(lingered{}) })
	}
}

// lingerAfter keeps a worker with many channels from spending its time on batches of a few records.
func lingerAfter(batches, cores int) time.Duration {
	return min(time.Duration(batches/cores)*lingerPerBatch, longestLinger)
}

// wake has the actor look at its chain again. Any goroutine may call it.
func (s *subtask) wake() {
	if s.attempt.started.Load() && s.awake.CompareAndSwap(false, true) {
		s.tell(woken{})
	}
}

// setAlarm wakes the actor for the chain's next timer. It sleeps a second at most, in case the clock is set.
func (s *subtask) setAlarm() {
	at, ok := s.chain.NextProcessingTimer()
	if !ok || s.backlog > 0 || s.alarmAt != 0 && s.alarmAt <= at {
		return
	}
	now := time.Now().UnixMilli()
	s.alarmAt = min(max(at, now), now+1000)
	if pause := time.Until(time.UnixMilli(s.alarmAt)); s.alarm == nil {
		s.alarm = time.AfterFunc(pause, s.wake)
	} else {
		s.alarm.Reset(pause)
	}
}

// snapshot freezes the chain's state, passes the barrier on, and leaves the rest to the background.
func (s *subtask) snapshot(b barrier.Barrier) error {
	if s.aligned = (barrier.Barrier{}); b.Kind != barrier.Continue && b.ID > s.released {
		s.pausedAt = b.ID
		s.chain.PauseProcessingTimers(true)
	}
	if s.stopWriting != nil {
		s.stopWriting() // a barrier from another worker can overtake the release of the one before
	}
	var alignment time.Duration
	if s.aligning == b.ID {
		alignment = time.Since(s.aligningSince)
	}
	s.frozenAt = time.Now()
	frozen, err := s.chain.Snapshot(b.ID, b.Full)
	if err != nil {
		return err
	}
	if s.aligning == b.ID && s.pausedAt == 0 { // behind a stop, what was put off waits for the outcome
		s.chain.EndBarrierPriority()
	}
	for _, out := range s.outputs {
		s.send(out, &delivery{barrier: b})
	}
	ctx, cancel := context.WithCancel(s.attempt.ctx)
	s.writing, s.stopWriting = b.ID, cancel
	s.attempt.background.Go(func() {
		defer cancel()
		s.acknowledge(ctx, b.ID, frozen, alignment)
	})
	_, err = s.maintainFor(2 * time.Millisecond) // which is all that small state needs
	return err
}
