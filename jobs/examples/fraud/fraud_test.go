package fraud

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// bank is the job under test, with a tier service of its own.
type bank struct {
	*jobtest.Job
	payments  *jobtest.Input[payment]
	rules     *jobtest.Input[rule]
	alerts    *jobtest.Output[pair]
	unchecked *jobtest.Output[unchecked]
}

// tierInName answers that user "gold 1" has the tier "gold".
func tierInName(w http.ResponseWriter, r *http.Request) {
	if tier, _, known := strings.Cut(r.FormValue("user"), " "); known {
		fmt.Fprintf(w, `{"tier":%q}`, tier)
	} else {
		http.NotFound(w, r)
	}
}

func start(t *testing.T, tiers http.HandlerFunc) bank {
	server := httptest.NewServer(tiers)
	t.Cleanup(server.Close)
	job := jobtest.Start(t, Job, jobtest.Parallelism(2), jobtest.Args("--input", "unused", "--rules", "unused", "--tiers", server.URL))
	b := bank{
		job, jobtest.Source[payment](job, "payments"), jobtest.Source[rule](job, "rules"),
		jobtest.Sink[pair](job, "alerts"), jobtest.Sink[unchecked](job, "unchecked"),
	}
	b.rules.Feed(rule{"basic", 1, 500}, rule{"gold", 1, 5000})
	return b
}

func (b bank) pay(user string, amount int64, second jobs.Time) payment {
	p := payment{User: user, Amount: amount, Time: second * 1000}
	b.payments.Feed(p)
	if tier, _, known := strings.Cut(user, " "); known {
		p.Tier = tier
	} else {
		p.Tier = "unknown"
	}
	return p
}

func expect[T comparable](t *testing.T, out *jobtest.Output[T], want ...T) {
	t.Helper()
	got := out.Take()
	if len(got) != len(want) || slices.ContainsFunc(want, func(w T) bool { return !slices.Contains(got, w) }) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestASmallPaymentAndThenALargeOneRaiseAnAlert(t *testing.T) {
	b := start(t, tierInName)
	large, small := b.pay("basic a&b=c", 500, 3), b.pay("basic a&b=c", 1, 1) // out of order
	b.pay("gold 1", 1, 1)
	b.pay("gold 1", 4999, 2)
	b.pay("basic between", 1, 1)
	b.pay("basic between", 20, 2)
	b.pay("basic between", 900, 3)
	b.pay("basic slow", 1, 1)
	expect(t, b.alerts)
	b.pay("basic slow", 900, 61)
	expect(t, b.alerts, pair{small, large})

	late := b.pay("basic late", 900, 50)
	b.payments.Watermark(200_000)
	expect(t, b.alerts)
	expect(t, b.unchecked, unchecked{late, "it came late"})
	if left := b.Entries("detector", "held", "due", "previous", "ruleless", "last-chance"); left != 0 {
		t.Errorf("%d entries outlive their minute", left)
	}
}

func TestRulesPaymentsAndTimersSurviveRescales(t *testing.T) {
	b := start(t, tierInName)
	b.rules.Feed(rule{"gold", 2, 700})
	want := make([]pair, 20)
	for i := range want {
		want[i].First = b.pay(fmt.Sprint("gold ", i), 2, 1)
	}
	b.payments.Watermark(1000)
	b.Restore(b.Snapshot(), jobtest.Parallelism(5))
	for i := range want {
		want[i].Second = b.pay(fmt.Sprint("gold ", i), 700, 30)
	}
	b.Restore(b.Snapshot(), jobtest.Parallelism(1))
	expect(t, b.alerts)
	b.payments.Watermark(30_000)
	expect(t, b.alerts, want...)
	expect(t, b.unchecked)
}

func TestAPairWaitsAWhileForItsRule(t *testing.T) {
	b := start(t, tierInName)
	silver := pair{b.pay("silver 1", 1, 1), b.pay("silver 1", 900, 2)}
	stranger := pair{b.pay("stranger", 1, 1), b.pay("stranger", 900, 2)}
	b.payments.Watermark(2000)
	b.Advance(ruleTimeout - time.Millisecond)
	b.Restore(b.Snapshot(), jobtest.Parallelism(3))
	b.rules.Feed(rule{"silver", 1, 900})
	expect(t, b.unchecked)
	b.Advance(time.Millisecond)
	expect(t, b.alerts, silver)
	expect(t, b.unchecked, unchecked{stranger.Second, "its tier has no rule"})
}

func TestNoPairIsForgottenAtTheEndOfInput(t *testing.T) {
	b := start(t, tierInName)
	b.pay("stranger", 1, 1)
	waiting := b.pay("stranger", 2, 2)
	b.payments.Watermark(2000)
	stillHeld := b.pay("stranger", 3, 3)
	basic := pair{b.pay("basic 1", 1, 3), b.pay("basic 1", 900, 3)}
	b.End()
	expect(t, b.alerts, basic)
	expect(t, b.unchecked, unchecked{waiting, "its tier has no rule"}, unchecked{stillHeld, "its tier has no rule"})
}

func TestABusyServiceIsAskedAgain(t *testing.T) {
	var asked atomic.Int32
	b := start(t, func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) == 1 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		tierInName(w, r)
	})
	want := pair{b.pay("basic 1", 1, 1), b.pay("basic 1", 900, 2)}
	b.End()
	expect(t, b.alerts, want)
}

func TestAnAnswerThatIsNoTierFailsTheJob(t *testing.T) {
	b := start(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	if err := b.Try(func() { b.pay("basic 1", 1, 1) }); !jobtest.IsPermanent(err) || !strings.Contains(err.Error(), "<html>") {
		t.Fatalf("got %v", err)
	}
}

func TestTheServiceNeedsAURL(t *testing.T) {
	err := jobtest.Check(Job, jobtest.Args("--input", "unused", "--rules", "unused", "--tiers", "tiers.json"))
	if err == nil || !strings.Contains(err.Error(), `"tiers.json" is not an http or https URL`) {
		t.Fatalf("got %v", err)
	}
}
