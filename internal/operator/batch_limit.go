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

// SmallBatchRecords is the size below which a batch or a window is cut only to bound its time, and not to keep a reserve for a step that turns slow.
const SmallBatchRecords = 32

// longestReadAllowed bounds how far a slow reader lengthens the time that its batches may take.
const longestReadAllowed = 2 * time.Second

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

func (l *writeLimit) overhead() time.Duration { return 2 * l.quickest }

// wrote takes note of how long a write took.
func (l *writeLimit) wrote(records int, took time.Duration) {
	if records == 1 || took < l.quickest {
		l.quickest = took
	}
	l.records = min(nextLimit(l.records, records, took, batchTime+l.overhead()), l.most)
}

// WriteOverhead returns the time to allow for what a write to one of the chain's sinks costs whatever its size.
func (c *Chain) WriteOverhead() (longest time.Duration) {
	for _, sink := range c.writeLimits {
		longest = max(longest, sink.overhead())
	}
	return longest
}

// readLimit bounds the records of a source's batches. Only the time that the chain
// takes over them counts, since a reader that waits holds up no barrier.
type readLimit struct {
	chain *Chain
	limit atomic.Int64 // the reader's goroutine loads it
	// readNanos is how long the reader took over its last batch, if that was full.
	// Smaller batches might take it as long, so the chain is allowed that time too.
	readNanos atomic.Int64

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

// noteRead is for the reader's goroutine.
func (l *readLimit) noteRead(full bool, took time.Duration) {
	if !full {
		took = 0
	}
	l.readNanos.Store(int64(min(took, longestReadAllowed)))
}

func (l *readLimit) begin(records int) {
	l.inHand = records
	l.began = time.Now()
}

// end takes note of how long the batch in hand took, if there is one.
func (l *readLimit) end() {
	if l.inHand == 0 {
		return
	}
	took := time.Since(l.began)
	overhead := max(l.chain.WriteOverhead(), time.Duration(l.readNanos.Load()))
	most := nextLimit(l.records(), l.inHand, took, batchTime+overhead)
	enough := nextLimit(l.records(), l.inHand, took, batchTime/4+overhead) // which leaves a reserve, in case a step turns slow
	l.limit.Store(int64(min(most, max(enough, SmallBatchRecords))))
	l.inHand = 0
}
