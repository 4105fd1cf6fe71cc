package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/kafka"
)

func init() { testJobs["test:rates"] = ratesJob }

type adCounts struct {
	Ad            string
	Clicks, Views float64
	Time          jobs.Time
}

type adRate struct {
	Ad   string
	Rate float64
}

// ratesJob divides clicks by views in each minute, which gives NaN for an ad with neither.
func ratesJob(j *jobs.Job) {
	output := j.Flags.String("output", "out", "")
	broker := j.Flags.String("broker", "", "")
	apart := j.Flags.Bool("apart", false, "")
	j.Parse()
	counts := jobs.From(j, "counts", files.Read[adCounts]("counts.jsonl")).WithEventTime(func(a adCounts) jobs.Time { return a.Time }, jobs.Watermarks{})
	sum := jobs.Aggregator[adCounts, adCounts]{Add: func(sum *adCounts, a adCounts) error {
		sum.Clicks += a.Clicks
		sum.Views += a.Views
		return nil
	}}
	rates := jobs.Aggregate(jobs.KeyBy(counts, func(a adCounts) string { return a.Ad }), "rates", jobs.Tumbling(time.Minute), sum,
		func(c *jobs.Context[string, adRate], _ jobs.Window, sum adCounts) error {
			c.Emit(adRate{c.Key(), sum.Clicks / sum.Views})
			return nil
		})
	sink := files.Write[adRate](*output)
	if *broker != "" {
		sink = kafka.Write(kafka.Cluster{Brokers: []string{*broker}}, "out", kafka.ToJSON[adRate])
	}
	written := rates.To("output", sink)
	if *apart {
		written.Parallelism(3)
	}
}

const adCountsWithTwoNaNs = `{"ad":"x","clicks":1,"views":4,"time":1000}
{"ad":"y:1","clicks":0,"views":0,"time":2000}
{"ad":"y:1","clicks":1,"views":1,"time":61000}
{"ad":"z","clicks":0,"views":0,"time":121000}
{"ad":"x","clicks":1,"views":2,"time":181000}
`

var (
	soundRates  = []string{`{"Ad":"x","Rate":0.25}`, `{"Ad":"y:1","Rate":1}`, `{"Ad":"x","Rate":0.5}`}
	offeredSkip = regexp.MustCompile(`--skip '([^']*)'`)
)

// skipEachNaN runs the job again with each --skip that its error offers, and returns the run that succeeds.
func (u *user) skipEachNaN(job string, says ...string) outcome {
	u.t.Helper()
	u.write("counts.jsonl", adCountsWithTwoNaNs)
	command := argv("run -p 1")
	for _, result := range says {
		failed := u.try(slices.Concat(command, argv(job))...)
		u.mustFail(failed, 1, result, `field "Rate"`, "NaN", "--skip")
		if restarts := u.newestJob().Restarts; restarts > 0 {
			u.t.Fatalf("the job restarted %d times", restarts)
		}
		command = append(command, "--skip", offeredSkip.FindStringSubmatch(failed.stderr)[1])
	}
	passed := u.try(slices.Concat(command, argv(job))...)
	u.mustSucceed(passed, "as --skip asks")
	if skipped := u.newestJob().RecordsSkipped; skipped != 2 {
		u.t.Fatalf("%d results count as skipped", skipped)
	}
	return passed
}

func TestAResultThatCannotBeEncodedNamesItsKeyAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	keys := []string{`key "y:1"`, `key "z"`}
	t.Run("files", func(t *testing.T) {
		u := newParallelUser(t)
		u.skipEachNaN("test:rates", keys...)
		u.mustBeSameLines(u.committed("out"), soundRates)
	})
	t.Run("stdout", func(t *testing.T) {
		u := newParallelUser(t)
		u.mustBeSameLines(strings.Fields(u.skipEachNaN("test:rates --output -", keys...).stdout), soundRates)
	})
	t.Run("Kafka", func(t *testing.T) {
		u := newParallelUser(t)
		b := u.newBroker(1)
		u.skipEachNaN("test:rates --broker "+b.address, keys...)
		b.mustHaveCommitted(soundRates)
	})
	t.Run("a sink with a parallelism of its own", func(t *testing.T) {
		u := newParallelUser(t)
		u.skipEachNaN("test:rates --apart", "Rate:NaN", "Rate:NaN")
		u.mustBeSameLines(u.committed("out"), soundRates)
	})
}

func TestOneSkipPassesOverEveryResultThatCannotBeEncoded(t *testing.T) {
	u := newParallelUser(t)
	u.write("counts.jsonl", adCountsWithTwoNaNs)
	b := u.newBroker(1)
	// Some of the eight subtasks get nothing but a NaN.
	u.run(argv("run -p 8 --skip output:results:all test:rates")...)
	u.run(argv("run -p 8 --skip output:results:all test:rates --broker " + b.address)...)
	u.mustBeSameLines(u.committed("out"), soundRates)
	b.mustHaveCommitted(soundRates)
}
