package operator

import "time"

// batchTime is how long a chain should take over one batch of its source, and a sink over one write.
// A barrier cannot interrupt either.
const batchTime = 250 * time.Millisecond

// batchGrowth is the most times that a batch may be larger than one which has been timed.
const batchGrowth = 4

// nextLimit returns the most records that a batch may have, given how long the last one took.
// Limits start at 1, since nothing is known of the first record.
func nextLimit(limit, records int, took, allowed time.Duration) int {
	fitting := int(int64(records) * int64(allowed) / int64(max(took, 1)))
	if took > allowed {
		return max(fitting, 1)
	}
	return max(limit, min(fitting, batchGrowth*records))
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

// allowedForBatch returns how long a batch of the chain's source may take. It may have to include a write.
func (c *Chain) allowedForBatch() time.Duration {
	allowed := batchTime
	for _, l := range c.writeLimits {
		allowed = max(allowed, l.allowed())
	}
	return allowed
}
