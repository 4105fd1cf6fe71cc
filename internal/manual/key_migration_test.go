package manual

import (
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

func spendingAsWritten(j *jobs.Job) jobs.Stream[int64] {
	return jobs.Process(jobs.KeyBy(source[Payment](j, "payments"), userOf), "spending", func(c *jobs.Context[string, int64], p Payment) error {
		spent.Set(c, p.Amount)
		return nil
	}, spent)
}

func TestUsersThatDifferInCaseBecomeOne(t *testing.T) {
	job := jobtest.Start(t, func(j *jobs.Job) { spendingAsWritten(j) })
	payments := jobtest.Source[Payment](job, "payments")
	payments.Feed(Payment{User: "Ann", Amount: 1}, Payment{User: "ANN", Amount: 2}, Payment{User: "ann", Amount: 4})
	snapshot := job.Snapshot()

	job.Restore(snapshot, jobtest.Upgrade(func(j *jobs.Job) { sink(spending(source[Payment](j, "payments")), "output") }))
	payments.Feed(Payment{User: "aNN", Amount: 8})
	equal(t, jobtest.Sink[int64](job, "output").Take(), 15)

	err := job.Try(func() {
		job.Restore(snapshot, jobtest.Upgrade(func(j *jobs.Job) {
			jobs.MigrateKey(spendingAsWritten(j), 1, func(user string) (string, error) { return strings.ToLower(user), nil })
		}))
	})
	if err == nil || !strings.Contains(read(t, "../../docs/evolution.md"), "    "+err.Error()+"\n") {
		t.Fatalf("the page does not show the error\n%v", err)
	}
}
