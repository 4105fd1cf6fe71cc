package bench

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

// intervalJoin pairs each view with the same user's purchases in the next two seconds. A visit with an odd amount is a purchase.
func intervalJoin(j *jobs.Job) {
	visits, checksum := visitEnds(j)
	visits = inEventTime(visits)
	views := jobs.KeyBy(jobs.Filter(visits, func(v visit) bool { return v.Amount%2 == 0 }), userOf)
	purchases := jobs.KeyBy(jobs.Filter(visits, func(v visit) bool { return v.Amount%2 == 1 }), userOf)
	jobs.IntervalJoin(views, purchases, "join", 0, 2*time.Second, emitPair).To("checksum", checksum)
}

func emitPair(c *jobs.Context[string, result], view, purchase visit) error {
	c.Emit(result{tail(view.User)*31 + tail(view.Page), view.ID*31 + purchase.ID})
	return nil
}
