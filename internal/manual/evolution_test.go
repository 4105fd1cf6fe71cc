package manual

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/manual/testdata/before"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
	"github.com/weir-io/weir/jobs/jobtest"
)

// storing is a job whose operator "totals-per-user" keeps one value for every payer.
func storing[V any](name string, value V) func(*jobs.Job) {
	return func(j *jobs.Job) {
		state := jobs.Value[string, V](name)
		jobs.Process(jobs.KeyBy(source[Payment](j, "payments"), userOf), "totals-per-user", func(c *jobs.Context[string, int], _ Payment) error {
			state.Set(c, value)
			return nil
		}, state)
	}
}

func stored[V any](t *testing.T, name string, value V) *jobtest.Job {
	job := jobtest.Start(t, storing(name, value))
	jobtest.Source[Payment](job, "payments").Feed(paid(1, 0))
	return job
}

func upgraded[V any](job *jobtest.Job, state *jobs.ValueState[string, V]) V {
	job.Restore(job.Snapshot(), jobtest.Upgrade(func(j *jobs.Job) {
		migratePrices(j)
		jobs.Process(jobs.KeyBy(source[Payment](j, "payments"), userOf), "totals-per-user", func(*jobs.Context[string, int], Payment) error { return nil }, state)
	}))
	return jobtest.State(job, "totals-per-user", "ann", state.Get)
}

func TestAnAccountSurvivesThreeRenames(t *testing.T) {
	job := stored(t, "totals", before.Account{Owner: "Ann", Total: 5, Legacy: true})
	job.Restore(job.Snapshot(), jobtest.Upgrade(func(j *jobs.Job) { sink(balances(source[Payment](j, "payments")), "output") }))
	jobtest.Source[Payment](job, "payments").Feed(paid(2, 0))
	equal(t, jobtest.Sink[Account](job, "output").Take(), Account{Owner: "Ann", Balance: 7})
}

func TestPricesBecomeCents(t *testing.T) {
	prices := jobs.Value[string, []Price]("prices")
	equal(t, upgraded(stored(t, "prices", []before.Price{{Euros: 0.29}, {Euros: -3}}), prices), Price{29}, Price{-300})

	job := stored(t, "prices", []before.Price{{Euros: math.NaN()}})
	err := job.Try(func() { upgraded(job, prices) })
	shown := strings.ReplaceAll(fmt.Sprint(err), "manual.", "main.")
	if !strings.Contains(read(t, "../../docs/evolution.md"), "    "+shown+"\n") {
		t.Fatalf("the page does not show the error\n%s", shown)
	}
}

func TestVisitsAreReadInTheirOldVersion(t *testing.T) {
	equal(t, upgraded(stored(t, "visits", []before.Visits{{N: 200}}), jobs.Value[string, []Visits]("visits")), Visits{200})
}

func TestACustomerGetsTheDefaultCredit(t *testing.T) {
	job := stored(t, "customers", avro.Record[before.Customer]{Value: before.Customer{Name: "Ann"}})
	equal(t, []Customer{upgraded(job, customers).Value}, Customer{"Ann", 100})
}
