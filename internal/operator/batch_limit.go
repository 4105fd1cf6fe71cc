package operator

import (
	"sync/atomic"
	"time"
)

// batchTime is the target time for a chain to process one batch of its source, and for a sink to do one write. It is
// bounded because a barrier cannot interrupt either.
const batchTime = 250 * time.Millisecond

// batchGrowth is the largest factor by which a limit may exceed the size of a batch that has been timed.
const batchGrowth = 4

// SmallBatchRecords is the size down to which a batch, or a channel's window, shrinks to leave headroom for an operator
// that becomes slow. It shrinks further only if it would otherwise exceed its target time.
const SmallBatchRecords = 32

// maxReadAllowance limits how much a slow reader adds to the target time of its batches.
const maxReadAllowance = 2 * time.Second

// nextLimit returns the most records that the next batch may have, given how long the last one took. Limits start at 1,
// since nothing is known about the cost of the first record.
func nextLimit(limit, records int, took, allowed time.Duration) int {
	fitting := recordsWithin(allowed, records, took)
	if took > allowed {
		return fitting
	}
	return max(limit, min(fitting, batchGrowth*records))
}

// recordsWithin returns how many records can be processed in the allowed time, at the measured rate. It is at least 1.
func recordsWithin(allowed time.Duration, records int, took time.Duration) int {
	return max(int(float64(records)*float64(allowed)/float64(max(took, time.Microsecond))), 1)
}

// writeLimit limits the number of records in one write to a sink.
type writeLimit struct {
	records, maxRecords int
	// quickest estimates the fixed cost of a write, such as a round trip. Smaller writes would not reduce it.
	quickest time.Duration
}

// newWriteLimit returns the limit of one of the chain's sinks.
func (c *Chain) newWriteLimit(most int) *writeLimit {
	l := &writeLimit{records: 1, maxRecords: most}
	c.writeLimits = append(c.writeLimits, l)
	return l
}

func (l *writeLimit) overhead() time.Duration { return 2 * l.quickest }

// wrote adjusts the limit to how long a write took.
func (l *writeLimit) wrote(records int, took time.Duration) {
	if records == 1 || took < l.quickest {
		l.quickest = took
	}
	l.records = min(nextLimit(l.records, records, took, batchTime+l.overhead()), l.maxRecords)
}

// WriteOverhead returns the time to allow for the fixed cost of a write to the slowest of the chain's sinks.
func (c *Chain) WriteOverhead() (longest time.Duration) {
	for _, sink := range c.writeLimits {
		longest = max(longest, sink.overhead())
	}
	return longest
}

// readLimit limits the number of records in a source's batches. It goes by the time that the chain takes to process
// them, since a reader that is waiting does not delay a barrier.
type readLimit struct {
	chain *Chain
	limit atomic.Int64 // also read by the reader's goroutine
	// readNanos is how long the reader took for its last batch, or 0 if that was not full. A smaller batch might take
	// the reader just as long, so this is added to the chain's target time.
	readNanos atomic.Int64

	// The size of the batch being processed, and when that began.
	current int
	began   time.Time
}

func newReadLimit(c *Chain) *readLimit {
	l := &readLimit{chain: c}
	l.limit.Store(1)
	return l
}

func (l *readLimit) records() int { return int(l.limit.Load()) }

// noteRead records how long a Read took. The reader's goroutine calls it.
func (l *readLimit) noteRead(full bool, took time.Duration) {
	if !full {
		took = 0
	}
	l.readNanos.Store(int64(min(took, maxReadAllowance)))
}

func (l *readLimit) begin(records int) {
	l.current = records
	l.began = time.Now()
}

// end adjusts the limit to how long the current batch took, if there is one.
func (l *readLimit) end() {
	if l.current == 0 {
		return
	}
	took := time.Since(l.began)
	overhead := max(l.chain.WriteOverhead(), time.Duration(l.readNanos.Load()))
	most := nextLimit(l.records(), l.current, took, batchTime+overhead)
	enough := nextLimit(l.records(), l.current, took, batchTime/4+overhead) // leaves headroom for an operator that becomes slow
	l.limit.Store(int64(min(most, max(enough, SmallBatchRecords))))
	l.current = 0
}
