package operator

import (
	"testing"
	"time"
)

func TestAWriteLimitFollowsTheCostOfRecordsAndNotOfCalls(t *testing.T) {
	const most, ms = 4096, time.Millisecond
	limit := new(Chain).newWriteLimit(most)
	// One sink goes through all of these, so each also tests the change from the one before.
	for _, c := range []struct {
		name               string
		perCall, perRecord time.Duration
		least, most        int
	}{
		{"slow from the start", 0, 20 * ms, 10, 15},
		{"quick", 0, time.Microsecond, most, most},
		{"a long round trip", 2000 * ms, time.Microsecond, most, most},
		{"quick again", ms, time.Microsecond, most, most},
		{"turned slow", ms, 200 * ms, 1, 3},
	} {
		for range 30 {
			limit.wrote(limit.records, c.perCall+time.Duration(limit.records)*c.perRecord)
		}
		if limit.records < c.least || limit.records > c.most {
			t.Errorf("%s: the limit is %d, want %d to %d", c.name, limit.records, c.least, c.most)
		}
	}
}
