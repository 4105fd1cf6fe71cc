package operator

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Watermark alignment works on pending splits, which are those that have records ready to read. Only a pending split
// makes other splits wait, and the pending split with the lowest watermark never waits. So some split is always being
// read.

// A split stops being pending when its reader has been polled for a timeout without returning a record of it. The
// timeout depends on why the split was thought to have more records.
const (
	statedTimeout = 2 * time.Second        // the reader said that the split has more
	fullTimeout   = 250 * time.Millisecond // the split's last batch was full
	quickTimeout  = 10 * time.Millisecond  // the split's last batch came within quickRead of the one before
)

const (
	quickRead = time.Millisecond
	// blockedAfter is how long one Read may take, including its wait for the rate limiter, before other subtasks stop
	// waiting for this one.
	blockedAfter = 250 * time.Millisecond
	// driftBatches is how many of a pending split's batches other splits may always be ahead of it.
	driftBatches = 2
)

// Pauser is a Reader that can leave some of its splits unread.
type Pauser interface {
	Pause(split string, paused bool)
}

// pendingHint is what a batch says about whether its split has more records ready.
type pendingHint struct {
	// timeout is how long the split stays pending without a record. It is 0 if no more records are expected.
	timeout time.Duration
	// If the hint is a guess, it also ends when Alignment.emptyReads exceeds this. Otherwise this is notAGuess.
	emptyReads int64
}

const notAGuess = math.MaxInt64

var statedHint = pendingHint{timeout: statedTimeout, emptyReads: notAGuess}

// alignedSplit is the alignment state of one split.
type alignedSplit struct {
	pendingHint
	pending     *input // its entry in Alignment.pending, at its watermark; idle unless it is pending
	paused      *input // its entry in Alignment.paused, at its last record's watermark; idle unless it is paused
	lastAdvance int64  // how far its last batch moved its watermark
	// lastActive is the time on the feed's pollClock at which the split last gave a record, was added or was resumed.
	lastActive time.Duration
}

// Alignment is the watermark alignment of one source subtask. It keeps the subtask's splits from running ahead in event
// time, both of each other and of the splits of other subtasks. If the reader is a Pauser, single splits are paused.
// Otherwise the whole reader waits.
type Alignment struct {
	pollClock *pollClock
	pausable  bool
	// onPending is called when a split is pending, and wake when the reader may continue. Neither blocks.
	onPending, wake func()

	emptyReads  atomic.Int64
	readBeganAt atomic.Pointer[time.Time] // nil between two Reads
	// Whether the last Read returned records, and whether it resumed a split. Only the reader's goroutine uses these.
	lastHadRecords, resumed bool

	mu               sync.Mutex
	splits           map[string]*alignedSplit
	pending, paused  watermarkTracker
	pauses           map[string]bool // changes that the reader has not been told of yet
	lowest           int64           // the lowest watermark of the splits that are not idle
	others, maxDrift int64
	waiting          bool // the whole reader is waiting
}

// Align turns on watermark alignment. It must be called before Open. onPending is called whenever a split has records
// ready, and wake when the reader may continue after a wait. Neither may block.
func (f *Feed) Align(onPending, wake func()) *Alignment {
	f.chain.aligned = true
	f.alignment = &Alignment{
		pollClock: &f.pollClock, onPending: onPending, wake: wake,
		splits: map[string]*alignedSplit{}, lowest: StartOfTime, others: EndOfTime,
	}
	return f.alignment
}

// AllowedWatermark returns the watermark up to which other splits may be read without waiting for this subtask. It is
// EndOfTime if none of this subtask's splits is pending. Any goroutine may call it.
func (a *Alignment) AllowedWatermark() int64 {
	asked := a.readBeganAt.Load()
	if asked != nil && time.Since(*asked) > blockedAfter {
		return EndOfTime
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.allowedWatermark(a.pollClock.read())
}

// SetLimit sets the lowest AllowedWatermark of the other subtasks, and how far a split may drift beyond an allowed
// watermark. Any goroutine may call it.
func (a *Alignment) SetLimit(others, maxDrift int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.others = others
	a.maxDrift = maxDrift
	a.resume(a.pollClock.read())
}

// IsActive reports whether any split is pending. If so, AllowedWatermark can change by a timeout alone. Any goroutine
// may call it.
func (a *Alignment) IsActive() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.pending.active) > 0
}

// allowedWatermark is AllowedWatermark with the lock held. It first drops the lowest pending splits that have timed
// out.
func (a *Alignment) allowedWatermark(now time.Duration) int64 {
	for len(a.pending.active) > 0 {
		lowest := a.pending.active[0]
		s := a.splits[lowest.split]
		if !s.paused.idle || now-s.lastActive < s.timeout && s.emptyReads >= a.emptyReads.Load() {
			return AddTime(lowest.watermark, min(s.lastAdvance, EndOfTime/driftBatches)*driftBatches)
		}
		a.pending.move(lowest, idleProgress)
	}
	return EndOfTime
}

// limit returns the watermark beyond which a split waits.
func (a *Alignment) limit(now time.Duration) int64 {
	return AddTime(min(a.others, a.allowedWatermark(now)), a.maxDrift)
}

// resume resumes the splits, or the whole reader, that are no longer ahead of the limit.
func (a *Alignment) resume(now time.Duration) {
	limit := a.limit(now)
	for len(a.paused.active) > 0 && a.paused.active[0].watermark <= limit {
		a.unpause(a.splits[a.paused.active[0].split], now)
	}
	if a.waiting && a.lowest <= limit {
		a.waiting = false
		a.wake()
	}
}

func (a *Alignment) unpause(s *alignedSplit, now time.Duration) {
	if s.paused.idle {
		return
	}
	a.paused.move(s.paused, idleProgress)
	s.lastActive = now
	s.emptyReads = notAGuess
	a.queuePause(s.paused.split, false)
	a.wake()
}

func (a *Alignment) queuePause(split string, paused bool) {
	if a.pauses == nil {
		a.pauses = map[string]bool{}
	}
	a.pauses[split] = paused
}
