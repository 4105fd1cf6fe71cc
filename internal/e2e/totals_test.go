package e2e

import (
	"context"
	"sync"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

// Most test jobs are variations of user-totals, and commit the same lines.

type payment struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

type userTotal struct {
	User  string `json:"user"`
	Count int64  `json:"count"`
	Total int64  `json:"total"`
}

type tally struct{ Count, Total int64 }

type totalsContext = jobs.Context[string, userTotal]

var tallies = jobs.Value[string, tally]("totals")

func userOf(p payment) string { return p.User }

// addTo returns the function of user-totals, on some state.
func addTo(state *jobs.ValueState[string, tally]) func(*totalsContext, payment) error {
	return func(c *totalsContext, p payment) error {
		t := state.Get(c)
		t.Count++
		t.Total += p.Amount
		state.Set(c, t)
		c.Emit(userTotal{c.Key(), t.Count, t.Total})
		return nil
	}
}

func totalsOf(payments jobs.Stream[payment]) jobs.Stream[userTotal] {
	return jobs.Process(jobs.KeyBy(payments, userOf), "totals-per-user", addTo(tallies), tallies)
}

// readPayments parses the job's flags, which include those of user-totals. The
// first record gives the cue "processed".
func readPayments(j *jobs.Job) (_ jobs.Stream[payment], output string) {
	input := j.Flags.String("input", "events", "")
	follow := j.Flags.Bool("follow", false, "")
	j.Flags.StringVar(&output, "output", "out", "")
	j.Parse()
	cue := sync.OnceFunc(func() { giveCue("processed", 1) })
	payments := jobs.From(j, "events", files.Read[payment](*input, files.Follow(*follow)))
	return jobs.Filter(payments, func(payment) bool { cue(); return true }), output
}

// tap is a plain sink made of two functions.
type tap[T any] struct {
	write func(context.Context, []T) error
	flush func()
}

func (t tap[T]) sink() jobs.Sink[T] {
	return jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[T], error) { return t, nil })
}

func (t tap[T]) Write(ctx context.Context, records []T) error { return t.write(ctx, records) }

func (t tap[T]) Flush(context.Context) error {
	if t.flush != nil {
		t.flush()
	}
	return nil
}

func (tap[T]) Close() error { return nil }
