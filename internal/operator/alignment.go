package operator

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A split is pending while it has records to read now. Only pending splits make others wait, and
// the pending split with the lowest watermark never waits, so some split is always being read.

// A split is pending no more once its reader has been asked for so long, and it has given no record.
const (
	statedPatience = 2 * time.Second        // its batch said that it has more
	fullPatience   = 250 * time.Millisecond // its batch was full
	quickPatience  = 10 * time.Millisecond  // its batch followed another within quickRead
)

const (
	quickRead = time.Millisecond
	// blockedAfter is how long one Read may take, with its wait for the source's rate, before nobody waits for the reader.
	blockedAfter = 250 * time.Millisecond
	// leadBatches is how many of a pending split's batches the others may be ahead of it in any case.
	leadBatches = 2
)

// Pauser is a Reader that can leave some of its splits unread.
type Pauser interface {
	Pause(split string, paused bool)
}

// outlook is what a batch tells of the records that follow it in its split.
type outlook struct {
	// patience is 0 if none are known to be there.
	patience time.Duration
	// A guess lasts only until the count of Reads that gave nothing is above emptyReads.
	emptyReads int64
}

const notAGuess = math.MaxInt64

var statedOutlook = outlook{patience: statedPatience, emptyReads: notAGuess}

// alignedSplit is a split as its Alignment knows it.
type alignedSplit struct {
	outlook
	pending *input // at its watermark; idle unless it is pending
	paused  *input // at the watermark of its last record; idle unless it is paused
	span    int64  // how far its last batch moved its watermark
	// heard is when it last gave a record, was added or was resumed, by the feed's attention.
	heard time.Duration
}

// Alignment keeps the splits of one subtask from running ahead in event time, of each other and of other
// subtasks' splits. A reader that is a Pauser has single splits paused. Any other waits as a whole.
type Alignment struct {
	attention *attention
	pausable  bool
	// stir is called when a split is pending, and wake when the reader may go on. Neither blocks.
	stir, wake func()

	emptyReads atomic.Int64
	askedAt    atomic.Pointer[time.Time] // nil between two Reads
	// Whether the last Read gave records, and whether it resumed a split. These are the reader's goroutine's.
	flowing, resumed bool

	mu              sync.Mutex
	splits          map[string]*alignedSplit
	pending, paused frontier
	pauses          map[string]bool // that the reader has not heard of
	lowest          int64           // the lowest watermark of the splits that are not idle
	others, lead    int64
	waiting         bool // the whole reader
}

// Align has a feed that is not yet open keep its splits aligned. stir is called whenever
// one has records to read, and wake when the reader may go on after a wait. Neither may block.
func (f *Feed) Align(stir, wake func()) *Alignment {
	f.chain.aligned = true
	f.alignment = &Alignment{
		attention: &f.attention, stir: stir, wake: wake,
		splits: map[string]*alignedSplit{}, lowest: StartOfTime, others: EndOfTime,
	}
	return f.alignment
}

// AllowedWatermark returns the watermark up to which other splits may be read without waiting for these.
// It is EndOfTime if none of these has records to read now. Any goroutine may call it.
func (a *Alignment) AllowedWatermark() int64 {
	asked := a.askedAt.Load()
	if asked != nil && time.Since(*asked) > blockedAfter {
		return EndOfTime
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reach(a.attention.read())
}

// SetLimit gives the lowest Reach of the other subtasks, and how far beyond any reach a split may be. Any goroutine may call it.
func (a *Alignment) SetLimit(others, lead int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.others = others
	a.lead = lead
	a.resume(a.attention.read())
}

// IsActive reports whether time alone can change what waits. Any goroutine may call it.
func (a *Alignment) IsActive() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.pending.active) > 0
}

// reach first drops the lowest pending splits that have stopped giving records.
func (a *Alignment) reach(now time.Duration) int64 {
	for len(a.pending.active) > 0 {
		lowest := a.pending.active[0]
		s := a.splits[lowest.split]
		if !s.paused.idle || now-s.heard < s.patience && s.emptyReads >= a.emptyReads.Load() {
			return AddTime(lowest.watermark, min(s.span, EndOfTime/leadBatches)*leadBatches)
		}
		a.pending.move(lowest, resting)
	}
	return EndOfTime
}

// limit returns the watermark beyond which a split waits.
func (a *Alignment) limit(now time.Duration) int64 {
	return AddTime(min(a.others, a.reach(now)), a.lead)
}

// resume lets go on whatever is no longer ahead.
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
	a.paused.move(s.paused, resting)
	s.heard = now
	s.emptyReads = notAGuess
	a.tellReader(s.paused.split, false)
	a.wake()
}

func (a *Alignment) tellReader(split string, paused bool) {
	if a.pauses == nil {
		a.pauses = map[string]bool{}
	}
	a.pauses[split] = paused
}
