package bench

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

const timeoutAfter = 3 * time.Second

var (
	deadlines = jobs.Value[string, jobs.Time]("deadline")
	timeouts  = jobs.EventTimers[string]("timeouts")
)

// timeout emits each time that a user has been away for more than three seconds.
func timeout(j *jobs.Job) {
	visits, checksum := visitEnds(j)
	watch := jobs.Processor[string, visit, result]{Process: moveDeadline, OnTimer: timeOut}
	jobs.ProcessWith(jobs.KeyBy(inEventTime(visits), userOf), "timeout", watch.Open, deadlines, timeouts).To("checksum", checksum)
}

func moveDeadline(c *jobs.Context[string, result], v visit) error {
	if deadline, waiting := deadlines.Lookup(c); waiting {
		timeouts.Delete(c, deadline)
		if deadline < v.Time { // The user came back before the watermark had reached the timer.
			c.Emit(result{tail(v.User), uint64(deadline)})
		}
	}
	deadline := v.Time.Add(timeoutAfter)
	deadlines.Set(c, deadline)
	timeouts.Set(c, deadline)
	return nil
}

func timeOut(c *jobs.Context[string, result], t jobs.Timer) error {
	deadlines.Clear(c)
	c.Emit(result{tail(c.Key()), uint64(t.Time)})
	return nil
}
