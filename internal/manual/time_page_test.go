package manual

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func timedPayments(j *jobs.Job, folder string) jobs.Stream[Payment] {
	return jobs.From(j, "payments", files.Read[Payment](folder, files.Follow(true))).WithEventTime(
		func(p Payment) jobs.Time { return p.Time },
		jobs.Watermarks{Delay: 5 * time.Second, Idle: time.Minute, MaxAhead: time.Hour},
	)
}

type Spend struct {
	User  string
	Start jobs.Time
	Sum   int64
}

func spendPerMinute(payments jobs.Stream[Payment]) (spends jobs.Stream[Spend], late jobs.Stream[Payment]) {
	windows := jobs.Tumbling(time.Minute).AllowLateness(10 * time.Second)
	sum := jobs.Aggregator[Payment, int64]{Add: func(sum *int64, p Payment) error {
		*sum += p.Amount
		return nil
	}}
	spends = jobs.Aggregate(jobs.KeyBy(payments, userOf), "spend", windows, sum,
		func(c *jobs.Context[string, Spend], w jobs.Window, sum int64) error {
			c.Emit(Spend{c.Key(), w.Start, sum})
			return nil
		})
	return spends, jobs.Late[Payment](spends)
}

func medianPerVisit(payments jobs.Stream[Payment]) jobs.Stream[int64] {
	return jobs.Collect(jobs.KeyBy(payments, userOf), "visits", jobs.Sessions(30*time.Minute),
		func(c *jobs.Context[string, int64], _ jobs.Window, visit []Payment) error {
			sorted := slices.SortedFunc(slices.Values(visit), func(a, b Payment) int { return cmp.Compare(a.Amount, b.Amount) })
			c.Emit(sorted[len(sorted)/2].Amount)
			return nil
		})
}

type Click struct {
	User, Ad string
	Time     jobs.Time
}

// sales pairs each click with the payments of the ten minutes after it.
func sales(clicks jobs.Stream[Click], payments jobs.Stream[Payment]) jobs.Stream[string] {
	left, right := jobs.KeyBy(clicks, func(c Click) string { return c.User }), jobs.KeyBy(payments, userOf)
	return jobs.IntervalJoin(left, right, "sales", 0, 10*time.Minute, func(c *jobs.Context[string, string], click Click, p Payment) error {
		c.Emit(fmt.Sprintf("%s earned %d", click.Ad, p.Amount))
		return nil
	})
}
