package operator

import (
	"sync/atomic"
	"time"
)

// batchTime is how long a chain should take over one batch of its source, and a sink over one write.
// A barrier cannot interrupt either.
const batchTime = 250 * time.Millisecond

// batchGrowth is the most times that a batch may be larger than one which has been timed.
const batchGrowth = 4

// nextLimit returns the most records that a batch may have, given how long the last one took.
// Limits start at 1, since nothing is known of the first record.
func nextLimit(limit, records int, took, allowed time.Duration) int {
	fitting := recordsWithin(allowed, records, took)
	if took > allowed {
		return fitting
	}
	return max(limit, min(fitting, batchGrowth*records))
}

// recordsWithin returns how many records fit in the allowed time, if so many took so long. It is 1 at least.
func recordsWithin(allowed time.Duration, records int, took time.Duration) int {
	return max(int(float64(records)*float64(allowed)/float64(max(took, time.Microsecond))), 1)
}

// writeLimit bounds the records that a sink is given at once.
type writeLimit struct {
	records, most int
	// quickest estimates what a write costs whatever its size, such as a round trip. Smaller writes would not save that.
	quickest time.Duration
}

// newWriteLimit returns the limit of one of the chain's sinks.
func (c *Chain) newWriteLimit(most int) *writeLimit {
	l := &writeLimit{records: 1, most: most}
	c.writeLimits = append(c.writeLimits, l)
	return l
}

func (l *writeLimit) allowed() time.Duration { return batchTime + 2*l.quickest }

// wrote takes note of how long a write took.
func (l *writeLimit) wrote(records int, took time.Duration) {
	if records == 1 || took < l.quickest {
		l.quickest = took
	}
	l.records = min(nextLimit(l.records, records, took, l.allowed()), l.most)
}

// allowedForBatch returns how long a chain may take over some records, which may include a write to a sink.
func (c *Chain) allowedForBatch() time.Duration {
	allowed := batchTime
	for _, sink := range c.writeLimits {
		allowed = max(allowed, sink.allowed())
	}
	return allowed
}

// readLimit bounds the records of a source's batches. Only the time that the chain
// takes over them counts, since a reader that waits holds up no barrier.
type readLimit struct {
	chain *Chain
	limit atomic.Int64 // the reader's goroutine loads it

	// The batch in hand.
	inHand int
	began  time.Time
}

func newReadLimit(c *Chain) *readLimit {
	l := &readLimit{chain: c}
	l.limit.Store(1)
	return l
}

func (l *readLimit) records() int { return int(l.limit.Load()) }

func (l *readLimit) begin(records int) { l.inHand, l.began = records, time.Now() }

// end takes note of how long the batch in hand took, if there is one.
func (l *readLimit) end() {
	if l.inHand == 0 {
		return
	}
	l.limit.Store(int64(nextLimit(l.records(), l.inHand, time.Since(l.began), l.chain.allowedForBatch())))
	l.inHand = 0
}
