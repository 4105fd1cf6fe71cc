package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:faulty"] = faultyJob }

// faultyJob is user-totals with a fault in one place. It strikes at the user
// "mallory" and, unless it is targeted, at the hundredth record there.
func faultyJob(j *jobs.Job) {
	fault, in := j.Flags.String("fault", "", ""), j.Flags.String("in", "", "")
	attempts := j.Flags.Uint64("attempts", 1000, "that are faulty")
	targeted := j.Flags.Bool("targeted", false, "")
	payments, output := readPayments(j)
	var attempt, records atomic.Uint64
	strike := func(place, user string) error {
		if place != *in || attempt.Load() > *attempts {
			return nil
		}
		if user != "mallory" && (*targeted || records.Add(1) != 100) {
			return nil
		}
		switch *fault {
		case "permanent":
			return jobs.Permanent(errors.New("no such account"))
		case "panic":
			panic("out of range")
		case "crash":
			go panic("in a goroutine")
			select {}
		case "block":
			giveCue("blocked", 1)
			waitToGoOn()
			return nil
		}
		return errors.New("service unavailable")
	}
	payments = jobs.Map(payments, func(_ context.Context, p payment) (payment, error) { return p, strike("before", p.User) }).Name("enrich")
	totals := jobs.ProcessWith(jobs.KeyBy(payments, userOf), "totals-per-user", func(_ context.Context, task jobs.Task) (jobs.Processor[string, payment, userTotal], error) {
		attempt.Store(task.Attempt)
		add := addTo(tallies)
		return jobs.Processor[string, payment, userTotal]{
			Process: func(c *totalsContext, p payment) error { return errors.Join(add(c, p), strike("keyed", p.User)) },
			End:     func(c *totalsContext) error { return strike("end", c.Key()) },
		}, strike("open", "mallory")
	}, tallies)
	totals = jobs.Map(totals, func(_ context.Context, t userTotal) (userTotal, error) { return t, strike("after", t.User) }).Name("format")
	totals.To("output", files.Write[userTotal](output))
	totals.To("audit", tap[userTotal]{write: func(_ context.Context, records []userTotal) (err error) {
		for _, t := range records {
			err = errors.Join(err, strike("sink", t.User))
		}
		return err
	}}.sink())
}

func TestFaultsNameTheOperatorAndTheRecord(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/a.jsonl", `{"user":"ann","amount":1}`+"\n"+`{"user":"mallory","amount":2}`+"\n")
	for in, where := range map[string]string{
		"before": `operator "enrich", record 2 of split "a.jsonl" of "events": `,
		"keyed":  `operator "totals-per-user", key "mallory": `,
		"after":  `operator "format", key "mallory": `,
		"end":    `operator "totals-per-user", key "mallory": `,
		"sink":   `operator "audit": `,
		"open":   `operator "totals-per-user": `,
	} {
		for fault, says := range map[string][]string{
			"error --restarts 0":     {where + "service unavailable"},
			"panic --restarts 0":     {where + "panic: out of range", "faults_test.go"},
			"permanent --restarts 5": {where + "no such account"},
		} {
			fault, restarts, _ := strings.Cut(fault, " ")
			o := u.try(argv("run -p 1 --backend memory "+restarts+" test:faulty --targeted --fault ? --in ?", fault, in)...)
			u.mustFail(o, 1, says...)
			if strings.Contains(o.stderr, "restarting") {
				t.Errorf("the job restarted:\n%s", o.stderr)
			}
		}
	}
	u.mustHaveCommitted(nil, "out")
}

func TestPassingFaultsRestartTheJobWithExactOutput(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fault, in, says string }{
		{"error", "before", "service unavailable"},
		{"error", "sink", "service unavailable"},
		{"error", "end", "service unavailable"},
		{"panic", "keyed", "panic: out of range"},
		{"crash", "after", "panic: in a goroutine"},
	} {
		t.Run(c.fault+" in "+c.in, func(t *testing.T) {
			u := newParallelUser(t)
			f := u.newFeed(2, 3, 1000, 50)
			savepoint := u.run("stop", f.follow("user-totals"))
			o := f.finish("-p 3 --checkpoint-interval 0 -s ? test:faulty --attempts 2 --fault ? --in ?", savepoint, c.fault, c.in)
			u.mustSucceed(o, "restarting", c.says)
			if u.newestJob().Restarts != 2 {
				t.Errorf("the job restarted %d times", u.newestJob().Restarts)
			}
			u.mustHaveNothingStaged()
		})
	}
}

func TestRestartsAreLimitedBetweenCheckpoints(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	u.mustFail(u.try(argv("run --checkpoint-interval 0 --restarts 2 test:faulty --in keyed")...), 1, "after 2 restarts", "service unavailable", "committed no output")
	if j := u.newestJob(); j.State != job.Failed || j.Restarts != 2 {
		t.Fatalf("the job ended as %+v", j)
	}

	id := u.run(argv("run -d --checkpoint-interval 0 --restarts 1 user-totals --input events --output other --follow")...)
	for range 3 {
		u.killWorker(id)
		u.run("savepoint", id)
	}
	u.run("cancel", id)

	f.finish("--checkpoint-interval 0 --restarts unlimited test:faulty --in keyed --attempts 3")
}

func TestRestartingJobCanBeCancelled(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	id := u.run(argv("run -d --checkpoint-interval 0 --restarts unlimited test:faulty --in keyed")...)
	u.awaitState(id, job.Restarting)
	u.run("cancel", id)
	u.awaitState(id, job.Canceled)
	u.awaitNoProcesses()
}

func TestMalformedRecordFailsTheJobAndLosesNothing(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(3)
	running := u.begin(argv("run -p 2 --checkpoint-dir checkpoints --checkpoint-interval 20ms user-totals --input events --output out --follow")...)
	u.awaitCommitted("out", int(f.portion))
	const file, bad = "events/events-1.jsonl", `{"user":"ann","amount":"lots"}` + "\n"
	f.more()
	u.appendTo(file, bad)
	f.more()
	o := running.wait()
	j := u.newestJob()
	u.mustFail(o, 1, "events-1.jsonl:601:", "amount", "lots", "-s "+u.path("checkpoints", j.ID))
	if j.State != job.Failed || j.Restarts > 0 || j.RecordsSkipped > 0 {
		t.Fatalf("the job ended as %+v", j)
	}

	// Unmended, the line fails the restored job too, and still nothing is lost.
	u.mustFail(u.try(argv("run -s ? user-totals --input events --output out", j.Checkpoints)...), 1, "events-1.jsonl:601:")
	u.write(file, strings.Replace(u.contentOf(file), `"lots"`, "7", 1))
	f.want = append(f.want, `{"user":"ann","count":1,"total":7}`)
	f.finish("-s ? user-totals", u.newestJob().Checkpoints)
}

func TestMalformedRecordsCanBeSkippedAndCounted(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	for i, bad := range []string{`{"user":"ann"}`, `{"user":`, "\x00\xff"} {
		u.appendTo(fmt.Sprintf("events/events-%d.jsonl", i), bad+"\n")
	}
	u.mustSucceed(f.finish("user-totals --skip-malformed"), "3 records were skipped")
	if j := u.newestJob(); j.RecordsSkipped != 3 || j.RecordsIn != 2*f.portion {
		t.Fatalf("the job read %d records and skipped %d", j.RecordsIn, j.RecordsSkipped)
	}
}

func TestRewrittenInputRefusesTheRestore(t *testing.T) {
	u := newParallelUser(t)
	f, savepoint := u.stopAfterOnePortion()
	const file = "events/events-2.jsonl"
	content := u.contentOf(file)
	lines := strings.SplitAfter(content, "\n")
	slices.Reverse(lines[:2])
	for _, changed := range []string{content[:100], strings.Join(lines, "")} {
		u.write(file, changed)
		u.mustRefuse(argv("-s ? test:edited", savepoint), "events-2.jsonl")
	}
	u.write(file, content)
	u.check(os.Rename(u.path("events"), u.path("moved")))
	u.run(argv("run -s ? test:edited --input moved", savepoint)...)
	u.mustHaveCommitted(f.want, "out")
}
