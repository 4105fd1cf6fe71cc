package manual

import (
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

func startSpends(t *testing.T) (*jobtest.Job, *jobtest.Input[Payment], *jobtest.Output[Spend]) {
	return start(t, func(_ *jobs.Job, payments jobs.Stream[Payment]) jobs.Stream[Spend] {
		spends, late := spendPerMinute(payments)
		sink(late, "late")
		return spends
	})
}

func TestAMinuteFiresAfterTheDelayAndAgainWithinTheLateness(t *testing.T) {
	job, payments, out := startSpends(t)
	payments.Feed(paid(1, 0), paid(100, 64), paid(2, 59))
	equal(t, out.Take())
	payments.Feed(paid(100, 65), paid(4, 30), paid(100, 75))
	rescale(job)
	payments.Feed(paid(8, 30))
	job.End()
	equal(t, out.Take(), Spend{"ann", 0, 3}, Spend{"ann", 0, 7}, Spend{"ann", 60_000, 300})
	equal(t, jobtest.Sink[Payment](job, "late").Take(), paid(8, 30))
}

func TestASilentSplitHoldsWindowsOpenForAMinute(t *testing.T) {
	job, payments, out := startSpends(t)
	silent, busy := payments.Split("silent"), payments.Split("busy")
	silent.Feed(paid(1, 0))
	job.Advance(59 * time.Second)
	busy.Feed(paid(2, 65))
	equal(t, out.Take())
	job.Advance(time.Second)
	equal(t, out.Take(), Spend{"ann", 0, 1})
}

func TestAPaymentFarAheadFailsTheJob(t *testing.T) {
	job, payments, _ := startSpends(t)
	err := job.Try(func() { payments.Feed(Payment{Time: job.Now().Add(time.Hour) + 1}) })
	if !jobtest.IsPermanent(err) || !strings.Contains(err.Error(), "ahead of the clock") {
		t.Fatalf("got %v", err)
	}
}

func TestEachVisitHasAMedian(t *testing.T) {
	job, payments, out := start(t, alone(medianPerVisit))
	payments.Feed(paid(5, 0), paid(9, 1800), paid(1, 3600), paid(7, 5401))
	job.End()
	equal(t, out.Take(), 5, 7)
}

func TestAClickEarnsThePaymentsOfTenMinutes(t *testing.T) {
	job, payments, out := start(t, func(j *jobs.Job, payments jobs.Stream[Payment]) jobs.Stream[string] {
		return sales(source[Click](j, "clicks").WithEventTime(func(c Click) jobs.Time { return c.Time }, jobs.Watermarks{}), payments)
	})
	jobtest.Source[Click](job, "clicks").Feed(Click{"ann", "shoes", 1000})
	rescale(job)
	payments.Feed(paid(1, 0), paid(2, 1), paid(3, 601), paid(4, 602))
	equal(t, out.Take(), "shoes earned 2", "shoes earned 3")
}
