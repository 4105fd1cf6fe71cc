package operator

import (
	"slices"
	"time"
)

// stride is the most records or timers that a chain handles between two looks
// at its backlog and its memory budget.
const stride = 64

// Batch is what a chain is offered, with its type hidden.
type Batch interface {
	header() *envelope
	release()
}

// envelope is the part of a batch that does not depend on the type of its records.
type envelope struct {
	length   int
	times    []int64 // of the records, or empty if they have none
	marks    []mark
	origins  []origin
	bulk     int64
	fullness float64 // known only to its sender
	last     bool    // of a source's subtask
}

// mark is a channel's progress from some record of a batch on.
type mark struct {
	before int
	progress
}

func (e *envelope) header() *envelope { return e }

// SizeInBatches returns how many full batches a batch is worth: 1, unless it has large records.
func SizeInBatches(b Batch) int64 { return max(b.header().bulk, 1) }

// Fullness is Bulk as a fraction, for a batch that a chain has just sent. It is near 0 for a few small records.
func Fullness(b Batch) float64 { return b.header().fullness }

// Len returns the number of records in a batch between two chains.
func Len(b Batch) int { return b.header().length }

// Inlet describes one input channel.
type Inlet struct {
	// Timed says that the channel carries event time, and so holds the watermark.
	Timed bool
	// Idle says that it starts so. A receiver must know that before its first
	// record, or what is late would depend on which sender is heard first.
	Idle bool
	// Ended says that it is idle for good.
	Ended bool
	// Broadcast is the state that its records update, or nil.
	Broadcast *State
}

// head is the operator that takes a chain's batches.
type head interface {
	// take handles some of a batch's records from from up to to, and returns where it got to.
	take(in *Inlet, b Batch, from, to int) int
	// advance does a little of what time has made due. When none is left it
	// brings the chain's output up to the input's progress, and reports false.
	advance(input progress) (more bool)
	// waiting reports whether the head still owes output for records that it has taken.
	waiting() bool
	// place names the record or key being worked on, or is "" between them.
	place() string
}

// intake is how far a chain has come through its input.
type intake struct {
	inlets    []Inlet
	channels  []*input // nil for one that is not timed
	frontier  frontier
	input     progress // of all the channels. Its watermark never goes back
	watermark int64    // as job code sees it
	// outlasted is set by Outlast, and overtaken once that has moved event time to its end.
	outlasted, overtaken bool

	batch               Batch
	channel             int
	taken, marked       int // of the batch's records and marks
	stirred             bool
	atBarrier, draining bool
	ending, paused      bool
}

// Outlast tells a chain that its output meets that of other sources, which may run on after
// its own have ended. A keyed operator then moves its event time to its end at once: were it to
// wait for the end of all input, its last results would be late. The next chains never hear of that time.
func (c *Chain) Outlast() { c.outlasted = c.keyed != nil }

func (c *Chain) openIntake() {
	if c.source != nil {
		return
	}
	c.frontier = newFrontier(c.realWatermark())
	c.channels = make([]*input, len(c.inlets))
	for i, in := range c.inlets {
		if in.Timed {
			c.channels[i] = c.frontier.add(progress{StartOfTime, in.Idle, in.Ended})
		} else if in.Broadcast == nil {
			c.frontier.add(resting) // it never says that it has ended
		}
	}
	c.combineChannels()
}

// combineChannels brings the chain's watermark up to that of its channels.
func (c *Chain) combineChannels() {
	before := c.input.watermark
	c.input = c.frontier.combine()
	c.input.watermark = max(c.input.watermark, before)
	c.watermark = max(c.watermark, c.input.watermark)
}

// realWatermark is the watermark that records have led to. It does not move to EndOfTime when the input ends.
func (c *Chain) realWatermark() int64 { return c.input.watermark }

// Offer gives a batch to a chain that is ready, which then owns it.
func (c *Chain) Offer(channel int, b Batch) {
	c.batch = b
	c.channel = channel
	c.taken = 0
	c.marked = 0
}

// ExpectBarrier tells a chain that is ready that a barrier is next. It will not be
// ready again before it can be snapshotted. With drain, the input has ended:
// event time moves to its end, all timers fire, and the end-of-input hooks run.
// The next chains hear of no watermark from then on, so none of that is late for them.
func (c *Chain) ExpectBarrier(drain bool) {
	c.atBarrier = true
	c.draining = drain
}

// PauseProcessingTimers holds back the timers that go by the clock, or lets them go.
func (c *Chain) PauseProcessingTimers(paused bool) { c.paused = paused }

// Work goes on until the chain is ready for its next input, or is backlogged,
// or must wait until it calls Wake.
func (c *Chain) Work() (ready bool, err error) {
	err = c.step(func() { ready = c.work() })
	return ready && err == nil, err
}

func (c *Chain) work() bool {
	c.runOnce(&c.starters)
	if c.keyed != nil {
		c.keyed.readClock()
	}
	maintainAt := c.nextMaintenance()
	for c.err == nil && !c.Backlogged() {
		switch {
		case !maintainAt.IsZero() && time.Now().After(maintainAt):
			c.Wake()
			return false
		case c.head.advance(c.input):
		case c.batch != nil:
			if !c.takeSome() {
				return false
			}
		case c.atBarrier && c.head.waiting():
			return false
		case c.draining && !c.ending:
			c.ending = true
			c.watermark = EndOfTime
		case c.ending && c.keyed != nil && c.keyed.visitSome():
		case c.ending && len(c.finishers) > 0:
			c.runOnce(&c.finishers)
		default:
			return true
		}
		c.stirred = true
	}
	return false
}

// nextMaintenance returns when to stop for Maintain, which a backlog of slow timers would otherwise starve. It is zero if that has nothing to do.
func (c *Chain) nextMaintenance() time.Time {
	if c.keyed == nil || !c.keyed.store.Busy() {
		return time.Time{}
	}
	return time.Now().Add(100 * time.Millisecond)
}

// Progress returns the chain's watermark, and whether that holds nobody back just now.
func (c *Chain) Progress() (watermark int64, resting bool) { return c.out.watermark, c.out.idle }

// NeedsFlush reports whether the chain has done anything since it was last flushed.
func (c *Chain) NeedsFlush() bool { return c.stirred }

// runOnce runs hooks in the order that records flow.
func (c *Chain) runOnce(hooks *[]func()) {
	for _, hook := range slices.Backward(*hooks) {
		if c.err == nil {
			c.untimed()
			hook()
		}
	}
	*hooks = nil
}

// untimed marks output that stems from no record and no event-time timer. The next
// keyed operator gives it a time, since only that one knows what would be late for it.
func (c *Chain) untimed() { c.time = StartOfTime }

// takeSome handles the batch's next mark or its next few records, and reports whether it could.
func (c *Chain) takeSome() bool {
	e := c.batch.header()
	to := min(e.length, c.taken+stride)
	if c.marked < len(e.marks) {
		if !c.frontier.hangsOn(c.channels[c.channel]) { // so of a row of marks only the last matters
			for c.marked+1 < len(e.marks) && !e.marks[c.marked].idle && !e.marks[c.marked+1].idle {
				c.marked++
			}
		}
		m := e.marks[c.marked]
		if m.before == c.taken {
			c.marked++
			c.frontier.follow(c.channels[c.channel], m.progress)
			c.combineChannels()
			if c.input.ended && c.outlasted {
				c.watermark = EndOfTime
				c.overtaken = true
			}
			return true
		}
		to = min(to, m.before)
	}
	if c.taken == e.length {
		c.batch.release()
		c.batch = nil
		return true
	}
	var in *Inlet
	if c.source == nil {
		in = &c.inlets[c.channel]
	}
	from := c.taken
	c.untimed()
	c.taken = c.head.take(in, c.batch, from, to)
	c.origin = noOrigin
	return c.taken > from
}

// pass hands the input's progress on.
func (c *Chain) pass(input progress) {
	if !c.ending {
		input.ended = input.ended && !c.mayEmitUnprompted()
		c.out = input
	}
}

// mayEmitUnprompted reports whether the clock or the end of input can make the chain emit.
func (c *Chain) mayEmitUnprompted() bool {
	k := c.keyed
	return len(c.finishers) > 0 || k != nil && (k.onEnd != nil || len(k.lastCalls) > 0 || k.byClock.hasTimers())
}

// NextProcessingTimer returns the time by the clock at which the chain next has work, if it has any.
func (c *Chain) NextProcessingTimer() (int64, bool) {
	if c.keyed == nil || c.paused || c.ending || c.isHurried() {
		return 0, false
	}
	return c.keyed.byClock.next()
}
