// Package usertotals is the built-in job user-totals. After every event it
// writes the user's running count and total.
package usertotals

import (
	"fmt"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/internal/ends"
)

type event struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

type result struct {
	User  string `json:"user"`
	Count int64  `json:"count"`
	Total int64  `json:"total"`
}

// Totals is a user's state.
type Totals struct {
	Count, Total int64
}

var totals = jobs.Value[string, Totals]("totals")

// Job declares the job.
func Job(j *jobs.Job) {
	e := ends.ParseFor[event](j)
	byUser := jobs.KeyBy(ends.Records[event](e, "events"), func(e event) string { return e.User })
	jobs.Process(byUser, "totals-per-user", add, totals).To("output", ends.Output[result](e))
}

func add(c *jobs.Context[string, result], e event) error {
	t := totals.Get(c)
	sum := t.Total + e.Amount
	if (sum < t.Total) != (e.Amount < 0) {
		return jobs.Permanent(fmt.Errorf("adding %d to a total of %d overflows 64 bits", e.Amount, t.Total))
	}
	t.Count++
	t.Total = sum
	totals.Set(c, t)
	c.Emit(result{c.Key(), t.Count, t.Total})
	return nil
}
