package manual

import "github.com/weir-io/weir/jobs"

type meters struct {
	declined jobs.Counter
	latest   jobs.Gauge
}

func metersOf(j *jobs.Job) meters {
	return meters{j.Counter("declined_payments"), j.Gauge("latest_amount")}
}

// accept is for jobs.Filter. Any function of the job may use its metrics.
func (m meters) accept(p Payment) bool {
	m.latest.Set(float64(p.Amount))
	if p.Amount <= 0 {
		m.declined.Add(1)
	}
	return p.Amount > 0
}
