// Package fraud is an example job that spots stolen cards being tried out: a
// small payment, and then a large one by the same user soon after.
//
// What is small and large depends on the user's tier, which an HTTP service
// knows, and on rules that may change while the job runs:
//
//	weir run ./jobs/examples/fraud/plugin --input payments/ --rules rules.jsonl \
//		--tiers http://127.0.0.1:8080/tier --output alerts/ --unchecked-output unchecked/ --follow
//
// A payment is {"user","amount","time"}, and a rule {"tier","small","large"}.
package fraud

import (
	"context"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/internal/ends"
	"github.com/weir-io/weir/jobs/files"
)

type payment struct {
	User   string    `json:"user"`
	Amount int64     `json:"amount"`
	Time   jobs.Time `json:"time"`
	Tier   string    `json:"tier,omitempty"` // looked up
}

// rule replaces any earlier one for its tier. Both of its bounds are included.
type rule struct {
	Tier  string `json:"tier"`
	Small int64  `json:"small"`
	Large int64  `json:"large"`
}

// pair is two payments of a user that follow each other closely.
type pair struct {
	First  payment `json:"first"`
	Second payment `json:"second"`
}

type unchecked struct {
	Payment payment `json:"payment"`
	Reason  string  `json:"reason"`
}

const (
	// The two payments of a pair are less than this far apart.
	within = time.Minute
	// ruleTimeout is how long a pair waits for its rule. Rules and payments are read
	// side by side, so the first payments may well be ahead.
	ruleTimeout = 10 * time.Second
)

var (
	rules = jobs.Broadcast[string, map[string]rule]("rules")

	// Payments are held until the watermark reaches them, which puts them in order.
	held = jobs.MapOf[string, jobs.Time, []payment]("held")
	due  = jobs.EventTimers[string]("due")

	previous = jobs.Value[string, payment]("previous", jobs.EventTimeTTL(within))

	ruleless   = jobs.MapOf[string, jobs.Time, []pair]("ruleless")
	lastChance = jobs.ProcessingTimers[string]("last-chance")

	forReview = jobs.Side[unchecked]("unchecked")
)

// Job declares the job.
func Job(j *jobs.Job) {
	rulesPath := j.Flags.String("rules", "", "read rules from this `file`")
	tiersURL := j.Flags.String("tiers", "", "ask this `URL`, with ?user=NAME, for {\"tier\":TIER}")
	uncheckedPath := j.Flags.String("unchecked-output", "-", "write payments that could not be checked to this `folder`, or - for stdout")
	delay := j.Flags.Duration("delay", 5*time.Second, "wait so long for payments that are out of order")
	idle := j.Flags.Duration("idle", 0, "stop waiting for a file that has had no payment for so long")
	e := ends.ParseFor[payment](j, "rules", "tiers")
	service, err := newTierService(*tiersURL)
	if err != nil {
		j.Refuse(err)
	}

	payments := ends.Records[payment](e, "payments").
		WithEventTime(func(p payment) jobs.Time { return p.Time }, jobs.Watermarks{Delay: *delay, Idle: *idle, MaxAhead: time.Hour, Milliseconds: true})
	withTiers := jobs.AsyncMap(payments, jobs.Async{Concurrency: calls, Timeout: 2 * time.Second, Retries: 3}, service.addTier).Name("tiers")
	control := ends.RecordsAt[rule](e, "rules", *rulesPath)

	byUser := jobs.KeyBy(withTiers, func(p payment) string { return p.User })
	alerts := jobs.ProcessWith(byUser, "detector", detector,
		jobs.UpdatedBy(rules, control, setRule), held, due, previous, ruleless, lastChance)
	alerts.To("alerts", ends.Output[pair](e))
	jobs.SideOf(alerts, forReview).To("unchecked", files.Write[unchecked](*uncheckedPath))
}

func setRule(byTier *map[string]rule, r rule) error {
	if *byTier == nil {
		*byTier = map[string]rule{}
	}
	(*byTier)[r.Tier] = r
	return nil
}

type call = jobs.Context[string, pair]

func detector(context.Context, jobs.Task) (jobs.Processor[string, payment, pair], error) {
	return jobs.Processor[string, payment, pair]{Process: hold, OnTimer: onTimer}, nil
}

func hold(c *call, p payment) error {
	if p.Time <= c.Watermark() {
		forReview.Emit(c, unchecked{p, "it came late"})
		return nil
	}
	keepUntil(c, held, due, p.Time, p)
	return nil
}

func onTimer(c *call, timer jobs.Timer) error {
	switch timer.Name {
	case "due":
		for _, p := range take(c, held, timer.Time) {
			if before, ok := previous.Lookup(c); ok && p.Time < before.Time.Add(within) {
				judge(c, pair{before, p}, c.Watermark() != jobs.EndOfTime)
			}
			previous.Set(c, p)
		}
	case "last-chance":
		for _, p := range take(c, ruleless, timer.Time) {
			judge(c, p, false)
		}
	}
	return nil
}

func judge(c *call, p pair, mayWait bool) {
	switch r, known := rules.Get(c)[p.Second.Tier]; {
	case !known && mayWait:
		keepUntil(c, ruleless, lastChance, c.Now().Add(ruleTimeout), p)
	case !known:
		forReview.Emit(c, unchecked{p.Second, "its tier has no rule"})
	case p.First.Amount <= r.Small && p.Second.Amount >= r.Large:
		c.Emit(p)
	}
}

// keepUntil stores a value for a timer to take.
func keepUntil[V any](c *call, state *jobs.MapState[string, jobs.Time, []V], timers *jobs.Timers[string], at jobs.Time, value V) {
	state.Put(c, at, append(state.Get(c, at), value))
	timers.Set(c, at)
}

func take[V any](c *call, state *jobs.MapState[string, jobs.Time, []V], at jobs.Time) []V {
	values := state.Get(c, at)
	state.Delete(c, at)
	return values
}
