package manual

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/kinesis"
)

type Arrival struct {
	Key     string
	Time    jobs.Time
	Payment Payment
}

func arrivalOf(r kinesis.Record) (Arrival, error) {
	payment, err := kinesis.FromJSON[Payment](r)
	return Arrival{r.Key, r.Time, payment}, err
}

func Arrivals(j *jobs.Job) {
	stream := j.Flags.String("stream", "", "read the stream of this `name`")
	follow := j.Flags.Bool("follow", false, "keep reading")
	j.Parse("stream")

	arrivals := jobs.From(j, "payments", kinesis.Read(*stream, arrivalOf, kinesis.Follow(*follow)))
	arrivals.To("output", files.Write[Arrival]("-"))
}
