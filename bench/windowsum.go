package bench

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

const eventsPerMillisecond = 1000

type timedEvent struct {
	Key, Amount uint64
	Time        jobs.Time
}

func fillTimedEvents(records []timedEvent, next, step uint64, keys keySpace) {
	for i := range records {
		e := draw(splitmix64(next), keys)
		records[i] = timedEvent{e.Key, e.Amount, jobs.Time(next / eventsPerMillisecond)}
		next += step
	}
}

// windowSum emits each key's total amount for each second of event time.
func windowSum(j *jobs.Job) {
	events, checksum := ends(j, fillTimedEvents)
	events = events.WithEventTime(func(e timedEvent) jobs.Time { return e.Time }, jobs.Watermarks{})
	byKey := jobs.KeyBy(events, func(e timedEvent) uint64 { return e.Key })
	sum := jobs.Aggregator[timedEvent, uint64]{Add: func(sum *uint64, e timedEvent) error {
		*sum += e.Amount
		return nil
	}}
	jobs.Aggregate(byKey, "sum", jobs.Tumbling(time.Second), sum, func(c *jobs.Context[uint64, result], w jobs.Window, sum uint64) error {
		c.Emit(result{Key: c.Key()*31 + uint64(w.Start), Value: sum})
		return nil
	}).To("checksum", checksum)
}
