package manual

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/kafka"
)

// Change is a user's latest payment, or nil if the user is to be forgotten.
type Change struct {
	User    string
	Payment *Payment
}

func changeOf(r kafka.Record) (Change, error) {
	if r.Value == nil { // a tombstone
		return Change{User: string(r.Key)}, nil
	}
	payment, err := kafka.FromJSON[Payment](r)
	return Change{string(r.Key), &payment}, err
}

func amountRecord(c Change) (r kafka.Record, err error) {
	if c.Payment != nil {
		r, err = kafka.ToJSON(c.Payment.Amount)
		r.Time = c.Payment.Time
	}
	r.Key, r.Headers = []byte(c.User), []kafka.Header{{Key: "unit", Value: []byte("cents")}}
	return r, err
}

func Amounts(j *jobs.Job) {
	broker := j.Flags.String("broker", "", "connect to this `HOST:PORT`")
	follow := j.Flags.Bool("follow", false, "keep reading")
	j.Parse("broker")

	cluster := kafka.Cluster{Brokers: []string{*broker}}
	changes := jobs.From(j, "payments", kafka.Read(cluster, []string{"payments"}, changeOf, kafka.Follow(*follow)))
	changes.To("amounts", kafka.Write(cluster, "amounts", amountRecord))
}
