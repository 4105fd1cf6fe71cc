package e2e

import (
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

const (
	secondsEvent  = `{"user":"a","amount":1,"time":1714557600}`
	hourlyWindows = "run user-windows --window tumbling:1h --input "
)

var hourOfSecondsEvent = windowOf(1714557600000, 1714561200000, 1)

func (u *user) mustPrint(want, line string) {
	u.t.Helper()
	if got := u.run(argv(line)...); got != want {
		u.t.Fatalf("%s printed %s, want %s", line, got, want)
	}
}

func TestEpochSecondsAreRefusedWithAFlagThatReadsThemFromAnySource(t *testing.T) {
	u, stream := newKinesisFeed(t, 1)
	stream.Put(kinesistest.Entry{PartitionKey: "a", Data: []byte(secondsEvent)})
	broker := u.newBroker(1)
	broker.produce("events", 0, secondsEvent)
	u.write("events.jsonl", secondsEvent)
	for _, input := range []string{"events.jsonl", broker.url("events"), stream.url} {
		u.mustFail(u.try(argv(hourlyWindows+input)...), 1, "1714557600 looks like epoch seconds", "--time-format seconds")
		u.mustPrint(hourOfSecondsEvent, hourlyWindows+input+" --time-format seconds")
	}
	u.mustFail(u.try(argv(hourlyWindows+"events.jsonl --time-format secs")...), 2, "is not a time format", "microseconds")
	for _, flag := range []string{" --kafka-start", " --kinesis-start"} {
		u.mustFail(u.try(argv(hourlyWindows+"events.jsonl"+flag+" 1714557600")...), 2, "looks like epoch seconds")
	}
}

func TestSkippingAWholeInputLogsTheCause(t *testing.T) {
	u := newParallelUser(t)
	u.write("events.jsonl", secondsEvent)
	u.run(argv("run --name skipping user-windows --window tumbling:1h --input events.jsonl --skip-malformed")...)
	if log := u.run("logs", "skipping"); !strings.Contains(log, "--time-format seconds") {
		t.Fatalf("the log does not give the cause:\n%s", log)
	}
}

func TestTheFlagsThatACSVErrorOffersReadTheFile(t *testing.T) {
	u := newParallelUser(t)
	u.write("a.csv", "Account,17\nuser,amount\nNULL,5\n")
	const run = "run user-totals --input a.csv"
	u.mustFail(u.try(argv(run)...), 1, "a.csv:2: line 1, above this header", "--skip-preamble")
	u.mustFail(u.try(argv(run+" --skip-preamble")...), 1, "a.csv:3", "--null NULL", "--null ''")
	u.mustPrint(`{"user":"NULL","count":1,"total":5}`, run+" --skip-preamble --null=")
	u.mustFail(u.try(argv(run+" --skip-preamble --null NULL")...), 1, "marks a missing value")
}

func init() { testJobs["test:plain-times"] = plainTimesJob }

// plainTimesJob takes an int64 for the event time, whatever its unit.
func plainTimesJob(j *jobs.Job) {
	type event struct{ Time int64 }
	stated := j.Flags.Bool("milliseconds", false, "")
	j.Parse()
	jobs.From(j, "events", files.Read[event]("events.jsonl")).
		WithEventTime(func(e event) jobs.Time { return jobs.Time(e.Time) }, jobs.Watermarks{Milliseconds: *stated}).
		To("output", files.Write[event]("-"))
}

func TestAnEventTimeFunctionThatReturnsAnotherUnitFailsTheJob(t *testing.T) {
	u := newParallelUser(t)
	for unit, time := range map[string]string{"seconds": "1714557600", "microseconds": "1714557600000000"} {
		u.write("events.jsonl", `{"time":`+time+`}`)
		u.mustFail(u.try("run", "test:plain-times"), 1, "events.jsonl", "looks like epoch "+unit, "Watermarks.Milliseconds")
	}
	u.write("events.jsonl", secondsEvent)
	u.mustPrint(`{"Time":1714557600}`, "run test:plain-times --milliseconds")
}
