package manual

import (
	"context"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

type Payment struct {
	User   string    `json:"user"`
	Amount int64     `json:"amount"`
	Time   jobs.Time `json:"time"`
}

type Total struct {
	User string
	Sum  int64
}

func userOf(p Payment) string { return p.User }

var sums = jobs.Value[string, int64]("sums")

func Totals(j *jobs.Job) {
	input := j.Flags.String("input", "", "read this `folder`")
	j.Parse("input")

	payments := jobs.From(j, "payments", files.Read[Payment](*input))
	totals := jobs.Process(jobs.KeyBy(payments, userOf), "totals", func(c *jobs.Context[string, Total], p Payment) error {
		sums.Set(c, sums.Get(c)+p.Amount)
		c.Emit(Total{c.Key(), sums.Get(c)})
		return nil
	}, sums)
	totals.To("output", files.Write[Total]("-"))
}

type Profile struct {
	LastThree               []int64
	Repeats, Largest, Count int64
}

var (
	lastThree = jobs.ListOf[string, int64]("last-three")
	repeats   = jobs.MapOf[string, int64, int64]("repeats", jobs.TTL(time.Hour))
	largest   = jobs.Reducing[string]("largest", func(a, b int64) int64 { return max(a, b) })
	count     = jobs.Aggregating[string]("count", func(n int64, _ Payment) int64 { return n + 1 })
)

func profiles(payments jobs.Stream[Payment]) jobs.Stream[Profile] {
	return jobs.Process(jobs.KeyBy(payments, userOf), "profiles", func(c *jobs.Context[string, Profile], p Payment) error {
		lastThree.Append(c, p.Amount)
		if lastThree.Len(c) > 3 {
			lastThree.DropFirst(c, 1)
		}
		before := repeats.Get(c, p.Amount)
		repeats.Put(c, p.Amount, before+1)
		largest.Add(c, p.Amount)
		count.Add(c, p)
		c.Emit(Profile{slices.Collect(lastThree.All(c)), before, largest.Get(c), count.Get(c)})
		return nil
	}, lastThree, repeats, largest, count)
}

var (
	deadline = jobs.Value[string, jobs.Time]("deadline")
	silence  = jobs.ProcessingTimers[string]("silence")
)

// silentUsers emits each user who has made no payment for an hour.
func silentUsers(payments jobs.Stream[Payment]) jobs.Stream[string] {
	return jobs.ProcessWith(jobs.KeyBy(payments, userOf), "silent-users", jobs.Processor[string, Payment, string]{
		Process: func(c *jobs.Context[string, string], _ Payment) error {
			silence.Delete(c, deadline.Get(c))
			deadline.Set(c, c.Now().Add(time.Hour))
			silence.Set(c, deadline.Get(c))
			return nil
		},
		OnTimer: func(c *jobs.Context[string, string], _ jobs.Timer) error {
			deadline.Clear(c)
			c.Emit(c.Key())
			return nil
		},
	}.Open, deadline, silence)
}

var refunds = jobs.Side[Payment]("refunds")

func separate(web, shop jobs.Stream[Payment]) (amounts jobs.Stream[int64], refunded jobs.Stream[Payment]) {
	amounts = jobs.FlatMap(web.Union(shop).Rebalance(), func(e *jobs.Emitter[int64], p Payment) error {
		if p.Amount < 0 {
			refunds.Emit(e, p)
		} else {
			e.Emit(p.Amount)
		}
		return nil
	})
	return amounts, jobs.SideOf(amounts, refunds)
}

type Limit struct {
	User string
	Most int64
}

var limit = jobs.Value[string, int64]("limit")

func overOwnLimit(payments jobs.Stream[Payment], limits jobs.Stream[Limit]) jobs.Stream[Payment] {
	left, right := jobs.KeyBy(payments, userOf), jobs.KeyBy(limits, func(l Limit) string { return l.User })
	return jobs.CoProcess(left, right, "own-limits", jobs.CoProcessor[string, Payment, Limit, Payment]{
		Left: func(c *jobs.Context[string, Payment], p Payment) error {
			if most, ok := limit.Lookup(c); ok && p.Amount > most {
				c.Emit(p)
			}
			return nil
		},
		Right: func(c *jobs.Context[string, Payment], l Limit) error {
			limit.Set(c, l.Most)
			return nil
		},
	}.Open, limit)
}

var ceiling = jobs.Broadcast[string, int64]("ceiling")

func overCeiling(payments jobs.Stream[Payment], ceilings jobs.Stream[int64]) jobs.Stream[Payment] {
	control := jobs.UpdatedBy(ceiling, ceilings, func(state *int64, next int64) error {
		*state = next
		return nil
	})
	return jobs.Process(jobs.KeyBy(payments, userOf), "ceiling", func(c *jobs.Context[string, Payment], p Payment) error {
		if p.Amount > ceiling.Get(c) {
			c.Emit(p)
		}
		return nil
	}, control)
}

var pending = jobs.SplitList[Payment]("pending")

func inThrees(payments jobs.Stream[Payment]) jobs.Stream[[]Payment] {
	flush := func(e *jobs.Emitter[[]Payment]) error {
		if batch := pending.Get(e); len(batch) > 0 {
			e.Emit(batch)
			pending.Set(e, nil)
		}
		return nil
	}
	return jobs.StatefulFlatMap(payments, "batches", jobs.FlatMapper[Payment, []Payment]{
		FlatMap: func(e *jobs.Emitter[[]Payment], p Payment) error {
			pending.Append(e, p)
			if len(pending.Get(e)) < 3 {
				return nil
			}
			return flush(e)
		},
		End: flush,
	}.Open, pending)
}

func inEuros(payments jobs.Stream[Payment], convert func(context.Context, int64) (int64, error)) jobs.Stream[Payment] {
	options := jobs.Async{Concurrency: 16, Timeout: 2 * time.Second, Retries: 3}
	return jobs.AsyncMap(payments, options, func(ctx context.Context, p Payment) (_ Payment, err error) {
		p.Amount, err = convert(ctx, p.Amount)
		return p, err
	})
}
