package bench

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

type visitTotals struct {
	Visits, Amount uint64
}

var addVisits = jobs.Aggregator[visit, visitTotals]{
	Add: func(t *visitTotals, v visit) error {
		t.Visits++
		t.Amount += v.Amount
		return nil
	},
	Merge: func(t *visitTotals, later visitTotals) error {
		t.Visits += later.Visits
		t.Amount += later.Amount
		return nil
	},
}

func sessions(j *jobs.Job) { totalVisits(j, jobs.Sessions(2*time.Second)) }

func slidingWindows(j *jobs.Job) { totalVisits(j, jobs.Sliding(50*time.Second, 5*time.Second)) }

// totalVisits emits the number and the amount of each user's visits in each window.
func totalVisits(j *jobs.Job, windows jobs.Windows) {
	visits, checksum := visitEnds(j)
	jobs.Aggregate(jobs.KeyBy(inEventTime(visits), userOf), "totals", windows, addVisits, emitTotals).To("checksum", checksum)
}

func emitTotals(c *jobs.Context[string, result], w jobs.Window, t visitTotals) error {
	c.Emit(result{(tail(c.Key())*31+uint64(w.Start))*31 + uint64(w.End), t.Amount*31 + t.Visits})
	return nil
}
