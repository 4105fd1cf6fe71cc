package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:steps"] = stepsJob
	testJobs["test:fan-out"] = fanOutJob
	testJobs["test:resources"] = resourcesJob
	testJobs["test:cleared"] = clearedJob
	testJobs["test:unfit"] = unfitJob
}

type numbered struct{ N int64 }

func stepsJob(j *jobs.Job) {
	odd := jobs.Filter(jobs.From(j, "numbers", numbers{splits: 3, limit: 20_000}), func(n int64) bool { return n%2 == 1 })
	squares := jobs.Map(odd, func(_ context.Context, n int64) (int64, error) { return n * n, nil }).Parallelism(5)
	jobs.FlatMap(squares, func(out *jobs.Emitter[numbered], n int64) error {
		for i := range n % 5 {
			out.Emit(numbered{n + i})
		}
		return nil
	}).To("output", files.Write[numbered]("out")).Parallelism(1)
}

func TestMapFilterAndFlatMap(t *testing.T) {
	u := newParallelUser(t)
	var want []string
	for n := int64(1); n < 20_000; n += 2 {
		for i := range n * n % 5 {
			want = append(want, fmt.Sprintf(`{"N":%d}`, n*n+i))
		}
	}
	u.run("run", "-p", "2", "test:steps")
	u.mustHaveCommitted(want, "out")
}

type basket struct {
	Number int64
	Marks  map[string]int64
	Trail  []string
}

// fanOutJob has records that each consumer changes. Their producers change them
// too, after emitting: one reuses its record, and the other keeps it in state.
func fanOutJob(j *jobs.Job) {
	reused := jobs.FlatMapWith(jobs.From(j, "numbers", numbers{splits: 2, limit: 3000}), func(context.Context, jobs.Task) (jobs.FlatMapper[int64, basket], error) {
		b := basket{Marks: map[string]int64{}, Trail: make([]string, 1, 8)}
		return jobs.FlatMapper[int64, basket]{FlatMap: func(out *jobs.Emitter[basket], n int64) error {
			b.Number = n
			b.Marks["n"] = n
			b.Trail[0] = "new"
			out.Emit(b)
			b.Marks["n"] = -1
			b.Trail[0] = "spoilt"
			return nil
		}}, nil
	})
	mark := func(in jobs.Stream[basket], name string) jobs.Stream[basket] {
		return jobs.Map(in, func(_ context.Context, b basket) (basket, error) {
			b.Marks[name]++
			b.Trail[0] += " " + name
			return b, nil
		})
	}
	kept := jobs.Value[int64, basket]("kept")
	stored := jobs.Process(jobs.KeyBy(reused, func(b basket) int64 { return b.Number % 10 }), "keep", func(c *jobs.Context[int64, basket], b basket) error {
		if last, known := kept.Lookup(c); known {
			if last.Trail[0] != "new" || len(last.Marks) != 1 {
				return jobs.Permanent(fmt.Errorf("a consumer has changed the state to %v", last))
			}
			last.Marks["n"] = -1
			last.Trail[0] = "spoilt"
		}
		kept.Set(c, b)
		c.Emit(b)
		return nil
	}, kept)
	for name, in := range map[string]jobs.Stream[basket]{"fused": reused, "keyed": stored} {
		mark(in, "a").To(name+"-a", files.Write[basket](name+"-a"))
		mark(jobs.Filter(in, func(basket) bool { return true }), "b").To(name+"-b", files.Write[basket](name+"-b"))
		mark(in, "c").Parallelism(3).To(name+"-c", files.Write[basket](name+"-c"))
	}
}

func TestConsumersShareNoMemory(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		u.run(argv("run -p 2 --backend ? --checkpoint-interval 5ms test:fan-out", backend)...)
		for _, name := range []string{"a", "b", "c"} {
			var want []string
			for n := range 3000 {
				want = append(want, fmt.Sprintf(`{"Number":%d,"Marks":{%q:1,"n":%[1]d},"Trail":["new %[2]s"]}`, n, name))
			}
			u.mustHaveCommitted(want, "fused-"+name)
			u.mustHaveCommitted(want, "keyed-"+name)
		}
	})
}

// resourcesJob prints each opening and closing.
func resourcesJob(j *jobs.Job) {
	payments, output := readPayments(j)
	open := func(ctx context.Context, task jobs.Task) (closeIt func() error) {
		name := fmt.Sprintf("%q %d/%d attempt %d", task.UID, task.Subtask, task.Parallelism, task.Attempt)
		fmt.Println("open", name)
		return func() error {
			if ctx.Err() == nil {
				name += ", whose context has not ended"
			}
			fmt.Println("close", name)
			return nil
		}
	}
	payments = jobs.FlatMapWith(payments, func(ctx context.Context, task jobs.Task) (jobs.FlatMapper[payment, payment], error) {
		return jobs.FlatMapper[payment, payment]{Close: open(ctx, task), FlatMap: func(out *jobs.Emitter[payment], p payment) error {
			out.Emit(p)
			return nil
		}}, nil
	})
	jobs.ProcessWith(jobs.KeyBy(payments, userOf), "totals-per-user", func(ctx context.Context, task jobs.Task) (jobs.Processor[string, payment, userTotal], error) {
		return jobs.Processor[string, payment, userTotal]{Close: open(ctx, task), Process: addTo(tallies)}, nil
	}, tallies).Parallelism(3).To("output", files.Write[userTotal](output)).Parallelism(1)
}

func TestEachSubtaskOpensAndClosesOnce(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	check := func(printed string) {
		t.Helper()
		var want []string
		for _, subtask := range []string{`"" 0/2`, `"" 1/2`, `"totals-per-user" 0/3`, `"totals-per-user" 1/3`, `"totals-per-user" 2/3`} {
			want = append(want, "open "+subtask+" attempt 1\n", "close "+subtask+" attempt 1\n")
		}
		got := slices.DeleteFunc(slices.Sorted(strings.Lines(printed)), func(line string) bool { return !strings.Contains(line, " attempt ") })
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("the job printed:\n%s", printed)
		}
	}
	savepoint := u.run("stop", f.follow("-p 2 test:resources"))
	check(u.logOf(u.newestJob()))
	summary := u.inspect(savepoint)
	for uid, want := range map[string]uint32{"events": 2, "totals-per-user": 3, "output": 1} {
		if got := u.operatorIn(summary, uid).Parallelism; got != want {
			t.Errorf("%s has parallelism %d, want %d", uid, got, want)
		}
	}
	check(f.finish("-p 2 -s ? test:resources", savepoint).stdout)
}

func TestEndVisitsEveryKeyOnceAndOnlyAtTheEnd(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--backend memory", "--backend badger", "--state-memory 64k"} {
		t.Run(flags, func(t *testing.T) {
			u := newParallelUser(t)
			// Word n is in the first text if n is even, and in the second n%3 times.
			var first, second strings.Builder
			var want []string
			for n := range 12_000 {
				word := fmt.Sprintf("w%s%d", strings.Repeat("ö", n%9), n)
				first.WriteString(strings.Repeat(word+"\n", 1-n%2))
				second.WriteString(strings.Repeat(word+" \t", n%3) + "\n")
				if count := 1 - n%2 + n%3; count > 0 {
					want = append(want, fmt.Sprintf(`{"word":%q,"count":%d}`, word, count))
				}
			}
			u.write("texts/first.txt", first.String())
			id := u.run(argv("run -d -p 2 " + flags + " wordcount --input texts --output out --follow")...)
			u.awaitRecords(id, 6000)
			savepoint := u.run("stop", id)
			u.mustHaveCommitted(nil, "out")
			u.write("texts/second.txt", second.String())
			u.run(argv("run -p 3 -s ? "+flags+" wordcount --input texts --output out", savepoint)...)
			u.mustHaveCommitted(want, "out")
		})
	}
}

// clearedJob toggles a key's state at each of its records, and at the end writes the keys that have state.
func clearedJob(j *jobs.Job) {
	limit := j.Flags.Int64("limit", 0, "")
	j.Parse()
	last := jobs.Value[int64, int64]("last")
	byRest := jobs.KeyBy(jobs.From(j, "numbers", numbers{splits: 2, limit: *limit}), func(n int64) int64 { return n % 10_000 })
	jobs.ProcessWith(byRest, "toggle", func(context.Context, jobs.Task) (jobs.Processor[int64, int64, numbered], error) {
		return jobs.Processor[int64, int64, numbered]{
			Process: func(c *jobs.Context[int64, numbered], n int64) error {
				if _, known := last.Lookup(c); known {
					last.Clear(c)
				} else {
					last.Set(c, n)
				}
				return nil
			},
			End: func(c *jobs.Context[int64, numbered]) error { c.Emit(numbered{last.Get(c)}); return nil },
		}, nil
	}, last).To("output", files.Write[numbered]("out"))
}

func TestClearedKeysAreNeitherVisitedNorSaved(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		u.run(argv("run -p 2 --backend ? --state-memory 64k --checkpoint-interval 10ms test:cleared --limit 37000", backend)...)
		var want []string
		for n := 27_000; n < 30_000; n++ {
			want = append(want, fmt.Sprintf(`{"N":%d}`, n))
		}
		u.mustHaveCommitted(want, "out")
		if entries := u.operatorIn(u.inspect(u.newestJob().Checkpoints), "toggle").States[0].Entries; entries != 3000 {
			u.t.Fatalf("the last checkpoint has %d entries", entries)
		}
	})
}

func keepState[V any](in jobs.KeyedStream[string, payment]) {
	jobs.Process(in, "keep", func(*totalsContext, payment) error { return nil }, jobs.Value[string, V]("kept"))
}

func unfitJob(j *jobs.Job) {
	flaw := j.Flags.String("flaw", "", "")
	payments, output := readPayments(j)
	byUser := jobs.KeyBy(payments, userOf)
	switch *flaw {
	case "unexported":
		keepState[struct{ Count, total int64 }](byUser)
	case "channel":
		keepState[struct{ Carts []struct{ Done chan bool } }](byUser)
	case "interface":
		keepState[map[string]fmt.Stringer](byUser)
	case "record":
		jobs.Map(payments, func(context.Context, payment) (struct{ Retry func() }, error) { return struct{ Retry func() }{}, nil })
	case "key":
		jobs.Process(jobs.KeyBy(payments, func(p payment) float64 { return float64(p.Amount) }), "by-amount", func(*jobs.Context[float64, bool], payment) error { return nil })
	case "repeated-uid":
		totalsOf(payments).To("events", files.Write[userTotal](output))
	case "empty-uid":
		totalsOf(payments).To("", files.Write[userTotal](output))
	case "repeated-state":
		jobs.Process(byUser, "totals-per-user", addTo(tallies), tallies, jobs.Value[string, bool]("totals"))
	case "parallelism":
		totalsOf(payments).Parallelism(0)
	case "panic":
		panic("no configuration")
	case "undeclared-state":
		jobs.Process(byUser, "totals-per-user", addTo(tallies))
	}
}

func TestUnfitGraphIsRefused(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	const kept = `state "kept" of operator "keep"`
	for flaw, says := range map[string][]string{
		"unexported":     {kept, "field total", "unexported"},
		"channel":        {kept, "Carts[].Done", "channel"},
		"interface":      {kept, "interface"},
		"record":         {`records of operator "flat-map"`, "Retry"},
		"key":            {`key of operator "by-amount"`, "float"},
		"repeated-uid":   {`UID "events" is given to two operators`},
		"empty-uid":      {"is empty; give it a name"},
		"repeated-state": {`"totals-per-user" declares state "totals" twice`},
		"parallelism":    {`"totals-per-user": parallelism 0`},
		"panic":          {"panic: no configuration", "streams_test.go"},
	} {
		u.mustRefuse(argv("test:unfit --flaw ?", flaw), says...)
	}
}

func TestUndeclaredStateFailsTheJobAtItsFirstUse(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	u.mustFail(u.try(argv("run test:unfit --flaw undeclared-state")...), 1, `operator "totals-per-user"`, `state "totals" is used but not declared`)
	if job := u.newestJob(); job.Restarts > 0 || strings.Contains(job.Error, "--skip") {
		t.Fatalf("the job restarted %d times, and failed with: %s", job.Restarts, job.Error)
	}
}
