package e2e

import (
	"fmt"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

// This job wrote testdata/released too, so its states and its output must stay as they are.
func init() { testJobs["test:released-large"] = releasedLargeJob }

// releasedLargeJob has collections in chunks, windows and a join with parts, and checkpoints of several tables with deletions.
func releasedLargeJob(j *jobs.Job) {
	input := j.Flags.String("input", "", "")
	output := j.Flags.String("output", "", "")
	follow := j.Flags.Bool("follow", false, "")
	j.Parse()
	all := jobs.From(j, "relics", files.Read[relic](*input, files.Follow(*follow))).Parallelism(1).
		WithEventTime(func(r relic) jobs.Time { return r.Time }, jobs.Watermarks{Delay: 10 * time.Second})
	releasedChunks(all).Union(releasedParts(all)).To("output", files.Write[string](*output))
}

func releasedChunks(all jobs.Stream[relic]) jobs.Stream[string] {
	life := jobs.EventTimeTTL(350 * time.Second)
	list := jobs.ListOf[int64, int64]("list", life)
	entries := jobs.MapOf[int64, string, int64]("map", life)
	timers := jobs.EventTimers[int64]("timers")
	fired := jobs.Value[int64, int64]("fired")
	describe := func(c *relicContext) string {
		var inList, inMap int64
		for n := range list.All(c) {
			inList = inList*31 + n
		}
		for name, n := range entries.All(c) {
			inMap += int64(len(name)) * n
		}
		return fmt.Sprint(list.Len(c), inList, entries.Len(c), inMap)
	}
	return jobs.ProcessWith(jobs.KeyBy(all, func(r relic) int64 { return r.N % 50 }), "chunks", jobs.Processor[int64, relic, string]{
		Process: func(c *relicContext, r relic) error {
			c.Emit(fmt.Sprint(r.N, " finds ", describe(c)))
			switch {
			case c.Key() == 1:
				for n := r.N * 100; n < r.N*100+60; n++ {
					list.Append(c, n)
					entries.Put(c, fmt.Sprint("n", n), n)
					timers.Set(c, r.Time.Add(300*time.Second)+jobs.Time(n%100))
				}
			case r.N >= 300 && r.N%2 == 0:
				list.Clear(c)
			default:
				list.Append(c, r.N)
			}
			return nil
		},
		OnTimer: func(c *relicContext, timer jobs.Timer) error {
			fired.Set(c, fired.Get(c)*31+int64(timer.Time))
			return nil
		},
		End: func(c *relicContext) error {
			if c.Key() != 1 {
				return nil
			}
			return say(c, "the timers were %d", fired.Get(c))
		},
	}.Open, list, entries, timers, fired)
}

func releasedParts(all jobs.Stream[relic]) jobs.Stream[string] {
	together := func() jobs.KeyedStream[int64, relic] { return jobs.KeyBy(all, func(relic) int64 { return 0 }) }
	collect := func(uid string, windows jobs.Windows) jobs.Stream[string] {
		return jobs.Collect(together(), uid, windows, func(c *relicContext, _ jobs.Window, relics []relic) error {
			var digest int64
			for _, r := range relics {
				digest = digest*31 + r.N
			}
			return say(c, "%s has %d: %d", uid, len(relics), digest)
		})
	}
	return collect("tumbling", jobs.Tumbling(time.Hour)).Union(collect("sessions", jobs.Sessions(time.Minute)), collect("counting", jobs.Counting(330)),
		jobs.IntervalJoin(together(), together(), "join", -time.Hour, time.Hour, func(c *relicContext, left, right relic) error {
			if left.N+right.N != 359 {
				return nil
			}
			return say(c, "%d meets %d", left.N, right.N)
		}))
}
