// This job keeps a running count and total for each user.
//
//	go test
//	weir run . --input events/ --output out/
package main

import (
	"fmt"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

// An Event is one line of the input, in JSON Lines or CSV.
type Event struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

// Totals is what the job remembers of one user.
type Totals struct {
	Count, Total int64
}

// A Result is one line of the output.
type Result struct {
	User  string `json:"user"`
	Count int64  `json:"count"`
	Total int64  `json:"total"`
}

// A savepoint files state under its name, "totals", and under the UIDs in Job:
// "events", "totals-per-user" and "output". Keep those as you change the code.
var totals = jobs.Value[string, Totals]("totals")

// Job describes the job. weir calls it in every worker.
func Job(j *jobs.Job) {
	input := j.Flags.String("input", "", "file or folder of events")
	output := j.Flags.String("output", "-", "folder for results, or - for standard output")
	follow := j.Flags.Bool("follow", false, "keep reading as files grow and appear")
	rate := j.Flags.Int("rate", 0, "most events to read in a second; 0 is no limit")
	j.Parse("input") // the flags named here are required

	events := jobs.From(j, "events", files.Read[Event](*input, files.Follow(*follow)), jobs.Rate(*rate))
	byUser := jobs.KeyBy(events, func(e Event) string { return e.User })
	results := jobs.Process(byUser, "totals-per-user", add, totals)
	results.To("output", files.Write[Result](*output))
}

func add(c *jobs.Context[string, Result], e Event) error {
	t, err := totals.Get(c).with(e)
	if err != nil {
		return jobs.Permanent(err) // fails the job; a plain error would restart it
	}
	totals.Set(c, t)
	c.Emit(Result{User: e.User, Count: t.Count, Total: t.Total})
	return nil
}

func (t Totals) with(e Event) (Totals, error) {
	sum := t.Total + e.Amount
	if (sum < t.Total) != (e.Amount < 0) {
		return t, fmt.Errorf("adding %d to a total of %d overflows 64 bits", e.Amount, t.Total)
	}
	return Totals{Count: t.Count + 1, Total: sum}, nil
}

// main is never called. It lets `go build` check the job.
func main() {}
