package manual

import (
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestMetersCountWhatIsDeclined(t *testing.T) {
	var m meters
	_, payments, out := start(t, func(j *jobs.Job, payments jobs.Stream[Payment]) jobs.Stream[Payment] {
		m = metersOf(j)
		return jobs.Filter(payments, m.accept)
	})
	payments.Feed(paid(-1, 0), paid(0, 0), paid(7, 0))
	equal(t, out.Take(), paid(7, 0))
	equal(t, []float64{float64(m.declined.Value()), m.latest.Value()}, 2, 7)
}
