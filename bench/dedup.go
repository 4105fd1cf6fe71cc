package bench

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

var seen = jobs.Value[string, bool]("seen", jobs.EventTimeTTL(2*time.Second))

// dedup passes a user's visit on, and drops those of the next two seconds.
func dedup(j *jobs.Job) {
	visits, checksum := visitEnds(j)
	jobs.Process(jobs.KeyBy(inEventTime(visits), userOf), "dedup", dropRepeats, seen).To("checksum", checksum)
}

func dropRepeats(c *jobs.Context[string, result], v visit) error {
	if !seen.Get(c) {
		seen.Set(c, true)
		c.Emit(result{tail(v.User), v.ID})
	}
	return nil
}
