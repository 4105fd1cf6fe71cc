package compare_test

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
)

var repetitions = flag.Int("repetitions", 1, "how many times each change to the shop is compared")

type order struct {
	User   string
	Amount int64
	Time   jobs.Time
	IsTest bool
}

// orderAt is up to 60 ms out of order, which makes some orders late.
func orderAt(split byte, position int64) order {
	mixed := (uint64(position)<<8 | uint64(split)) * 0x9e3779b97f4a7c15
	return order{
		User: fmt.Sprint("u", mixed>>32%150), Amount: int64(1 + mixed>>40%99), IsTest: mixed>>48%10 == 0,
		Time: jobs.Time(1_700_000_000_000 + 10*position - 10*int64(mixed>>20%6) - 1),
	}
}

type account struct {
	Revenue int64
	// Trail depends on the order of a user's records.
	Trail uint64
}

type statement struct {
	User    string    `json:"user"`
	Revenue int64     `json:"revenue"`
	Trail   uint64    `json:"trail"`
	At      jobs.Time `json:"at"`
}

// These are the same two types after some renaming, and with a field more.
type (
	renamedAccount struct {
		Trail    uint64
		Turnover int64 `weir:"was=Revenue"`
		Orders   int
	}
	renamedStatement struct {
		User     string    `json:"user"`
		Turnover int64     `json:"revenue"`
		Path     uint64    `json:"path" weir:"was=Trail"`
		At       jobs.Time `json:"at"`
		Orders   int       `json:"orders"`
	}
)

type ranked struct {
	User  string    `json:"user"`
	Start jobs.Time `json:"start"`
	Sum   int64     `json:"sum"`
	// Rank depends on the order in which the windows of all users fire.
	Rank int64 `json:"rank"`
}

// shop is a job with many splits, logic that depends on order, timers in both kinds of time, and windows. Its zero value is the old version.
type shop struct {
	wrongFactor, otherKey, shiftedWindow, noFilter bool
	refactored, renamed                            bool
}

func (v shop) code(w *world) func(*jobs.Job) {
	return func(j *jobs.Job) {
		orders := jobs.From(j, "orders", source[order]{w, orderAt}).
			WithEventTime(v.timeOf, jobs.Watermarks{Delay: 20 * time.Millisecond})
		if v.refactored {
			copied := jobs.Map(orders.Rebalance(), func(_ context.Context, o order) (order, error) { return o, nil })
			orders = copied.Parallelism(3)
		}
		orders = jobs.Filter(orders, func(o order) bool { return !o.IsTest || v.noFilter })
		v.accounts(w, orders)
		rank(w, orders)
	}
}

// timeOf may put an order at a window's last millisecond into the next.
func (v shop) timeOf(o order) jobs.Time {
	if v.shiftedWindow {
		return o.Time + 1
	}
	return o.Time
}

func (v shop) accounts(w *world, orders jobs.Stream[order]) {
	byUser := jobs.KeyBy(orders, func(o order) string {
		if v.otherKey {
			return "U" + o.User[1:]
		}
		return o.User
	})
	if v.renamed {
		keep(byUser, jobs.Value[string, renamedAccount]("ledger", jobs.Formerly("account")), func(a *renamedAccount, o order) {
			*a = renamedAccount{31*a.Trail + uint64(o.Amount), a.Turnover + o.Amount, a.Orders + 1}
		}, func(user string, a renamedAccount, at jobs.Time) renamedStatement {
			return renamedStatement{user, a.Turnover, a.Trail, at, a.Orders}
		}).To("statements", sinkOf[renamedStatement](w))
		return
	}
	factor := int64(1)
	if v.wrongFactor {
		factor = 100
	}
	keep(byUser, jobs.Value[string, account]("account"), func(a *account, o order) {
		*a = account{a.Revenue + factor*o.Amount, 31*a.Trail + uint64(o.Amount)}
	}, func(user string, a account, at jobs.Time) statement {
		return statement{user, a.Revenue, a.Trail, at}
	}).To("statements", sinkOf[statement](w))
}

var (
	byClock     = jobs.ProcessingTimers[string]("by-clock")
	byWatermark = jobs.EventTimers[string]("by-watermark")
)

// keep emits a user's state, and the processing time, for each order and each timer.
func keep[S, Out any](orders jobs.KeyedStream[string, order], state *jobs.ValueState[string, S], add func(*S, order), show func(string, S, jobs.Time) Out) jobs.Stream[Out] {
	emit := func(c *jobs.Context[string, Out]) { c.Emit(show(c.Key(), state.Get(c), c.Now())) }
	return jobs.ProcessWith(orders, "accounts", jobs.Processor[string, order, Out]{
		Process: func(c *jobs.Context[string, Out], o order) error {
			s := state.Get(c)
			add(&s, o)
			state.Set(c, s)
			byClock.Set(c, c.Now().Add(2*time.Millisecond))
			byWatermark.Set(c, o.Time.Add(105*time.Millisecond))
			emit(c)
			return nil
		},
		OnTimer: func(c *jobs.Context[string, Out], _ jobs.Timer) error {
			emit(c)
			return nil
		},
	}.Open, state, byClock, byWatermark)
}

var lastRank = jobs.Value[int, int64]("last")

func rank(w *world, orders jobs.Stream[order]) {
	windows := jobs.Tumbling(500 * time.Millisecond)
	add := func(sum *int64, o order) error {
		*sum += o.Amount
		return nil
	}
	byUser := jobs.KeyBy(orders, func(o order) string { return o.User })
	sums := jobs.Aggregate(byUser, "sums", windows, jobs.Aggregator[order, int64]{Add: add}, func(c *jobs.Context[string, ranked], window jobs.Window, sum int64) error {
		c.Emit(ranked{User: c.Key(), Start: window.Start, Sum: sum})
		return nil
	})
	jobs.Process(jobs.KeyBy(sums, func(ranked) int { return 0 }), "ranks", func(c *jobs.Context[int, ranked], r ranked) error {
		r.Rank = lastRank.Get(c) + 1
		lastRank.Set(c, r.Rank)
		c.Emit(r)
		return nil
	}, lastRank).To("ranking", sinkOf[ranked](w))

	// A job would run this in one chain with the windows.
	jobs.StatefulFlatMap(sums, "numbering", func(context.Context, jobs.Task) (jobs.FlatMapper[ranked, ranked], error) {
		var last int64
		return jobs.FlatMapper[ranked, ranked]{FlatMap: func(out *jobs.Emitter[ranked], r ranked) error {
			last++
			r.Rank = last
			out.Emit(r)
			return nil
		}}, nil
	}).To("numbered", sinkOf[ranked](w))
}

const shopRecords = 1500

// compareShops has a running shop read on between its comparisons, so that each forks another state.
func compareShops(t *testing.T, next shop, parallelism int, judge func(*job.Comparison)) {
	w := newWorld(6)
	s := start(t, codes{"old": shop{}.code(w), "new": next.code(w)})
	request := with("new", shopRecords)
	request.Parallelism = parallelism
	for i := 0; i < *repetitions && !t.Failed(); i++ {
		w.release(s, 130)
		result := s.compare(request)
		if result.Records != shopRecords {
			t.Errorf("%d records were compared", result.Records)
		}
		judge(result)
	}
	if status := s.job.Status(); status.Restarts != 0 || status.Version != 1 || w.sinksOpenedByForks.Load() != 0 || w.checkpointsHeardByForks.Load() != 0 {
		t.Errorf("comparisons have opened %d sinks and told sources of %d checkpoints, and the job is %+v", w.sinksOpenedByForks.Load(), w.checkpointsHeardByForks.Load(), status)
	}
}

func TestAChangeThatKeepsTheResultsIsTheSame(t *testing.T) {
	for name, change := range map[string]struct {
		shop
		parallelism int
		says        []string
	}{
		"no change":           {},
		"a refactoring":       {shop: shop{refactored: true}},
		"another parallelism": {parallelism: 5},
		"a renamed field": {shop: shop{renamed: true}, says: []string{
			"added fields: orders", "renamed fields: trail to path", `state "ledger" of "accounts": the same`, "added fields: Orders", "renamed fields: Revenue to Turnover",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			compareShops(t, change.shop, change.parallelism, func(c *job.Comparison) {
				if !c.Same || c.Sinks[0].Same < shopRecords || c.Sinks[1].Same < 100 {
					t.Error(text(c))
				}
				mustSay(t, c, change.says...)
			})
		})
	}
}

func TestAMistakeIsCaught(t *testing.T) {
	for name, mistake := range map[string]struct {
		shop
		// differs says which of the two sinks must.
		differs [2]bool
		says    []string
	}{
		"a wrong factor":         {shop{wrongFactor: true}, [2]bool{true, false}, []string{": revenue was ", `state "account" of "accounts": differs in`, ": Revenue was "}},
		"a changed key function": {shop{otherKey: true}, [2]bool{true, false}, []string{`state "account" of "accounts": differs in`}},
		"an off-by-one window":   {shop{shiftedWindow: true}, [2]bool{false, true}, []string{`state "account" of "accounts": the same`}},
		"a dropped filter":       {shop{noFilter: true}, [2]bool{true, true}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			compareShops(t, mistake.shop, 0, func(c *job.Comparison) {
				if c.Same || mistake.differs != [2]bool{c.Sinks[0].Differs(), c.Sinks[1].Differs()} {
					t.Error(text(c))
				}
				mustSay(t, c, mistake.says...)
			})
		})
	}
}
