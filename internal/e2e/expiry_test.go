package e2e

import (
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:expiring"] = expiringJob }

const expiringKeys = 2000

// expiringJob gives each of its first records a key of its own, and state of every
// kind that expires. The records after those only move event time past all that.
func expiringJob(j *jobs.Job) {
	life := j.Flags.Duration("ttl", 0, "")
	j.Parse()
	draws := jobs.From(j, "draws", rationed(1)).WithEventTime(func(d draw) jobs.Time { return jobs.Time(d.N / expiringKeys * 3_600_000) }, jobs.Watermarks{})
	keyed := jobs.KeyBy(jobs.Filter(draws, func(d draw) bool { return d.N < expiringKeys }), func(d draw) int64 { return d.N })
	var out []jobs.Stream[string]
	for uid, ttl := range map[string]jobs.StateOption{"by-clock": jobs.TTL(*life), "by-event": jobs.EventTimeTTL(time.Minute)} {
		value := jobs.Value[int64, draw]("value", ttl)
		list := jobs.ListOf[int64, draw]("list", ttl)
		entries := jobs.MapOf[int64, int64, draw]("map", ttl)
		keep := func(_, next draw) draw { return next }
		reduced := jobs.Reducing[int64]("reducing", keep, ttl)
		aggregated := jobs.Aggregating[int64]("aggregating", keep, ttl)
		out = append(out, jobs.Process(keyed, uid, func(c *jobs.Context[int64, string], d draw) error {
			value.Set(c, d)
			reduced.Add(c, d)
			aggregated.Add(c, d)
			for n := range int64(3) {
				list.Append(c, d)
				entries.Put(c, n, d)
			}
			// What is removed early must leave nothing behind either.
			list.DropFirst(c, 1)
			entries.Delete(c, 1)
			return nil
		}, value, list, entries, reduced, aggregated))
	}
	for uid, windows := range map[string]jobs.Windows{
		"sliding": jobs.Sliding(2*time.Minute, time.Minute).AllowLateness(time.Minute), "sessions": jobs.Sessions(time.Minute).AllowLateness(time.Minute),
	} {
		out = append(out, jobs.Collect(keyed, uid, windows, func(*jobs.Context[int64, string], jobs.Window, []draw) error { return nil }))
	}
	pair := func(*jobs.Context[int64, string], draw, draw) error { return nil }
	jobs.WindowJoin(keyed, keyed, "window-join", jobs.Tumbling(time.Minute), pair).
		Union(append(out, jobs.IntervalJoin(keyed, keyed, "interval-join", -time.Minute, time.Minute, pair))...).To("out", files.Write[string]("out"))
}

func TestStateOfKeysThatNeverReturnShrinksToNothing(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--backend memory", "--key-groups 8 --state-memory 1m"} {
		t.Run(flags, func(t *testing.T) {
			u := newParallelUser(t)
			u.allow(expiringKeys)
			savepoint := u.stopAfter(u.detach(flags+" -p 2 test:expiring --ttl 1h"), expiringKeys)
			full := u.entriesIn(savepoint)
			for state, entries := range full {
				if entries < expiringKeys {
					t.Errorf("%s has %d entries", state, entries)
				}
			}
			if len(full) != 24 {
				t.Fatalf("the keyed states are %v", full)
			}

			// Checkpoints record the state's going as changes, and must shrink all the same.
			id := u.detach(flags+" -p 3 --checkpoint-interval 100ms -s ? test:expiring --ttl 1s", savepoint)
			u.awaitCheckpoints(id, 1)
			little, checkpoints := u.inspect(savepoint).Bytes/20, u.newestJob().Checkpoints
			if before := bytesUnder(checkpoints); before < 2*little {
				t.Fatalf("the checkpoints begin with only %d bytes", before)
			}
			u.allow(expiringKeys + 1)
			eventually(t, "the checkpoints to shrink", func() bool { return bytesUnder(checkpoints) < little })
			eventually(t, "the state to be gone", func() bool {
				left := uint64(0)
				for _, entries := range u.entriesIn(u.run("savepoint", "--format", "native", id)) {
					left += entries
				}
				return left == 0
			})
			summary := u.inspect(u.run("stop", id))
			t.Logf("the last savepoint has %d bytes, of %d", summary.Bytes, u.inspect(savepoint).Bytes)
			if summary.Drained || summary.Bytes > little {
				t.Fatalf("the last savepoint is %+v", summary)
			}
		})
	}
}

// bytesUnder sums the files in a folder that is in use, leaving out those that go meanwhile.
func bytesUnder(folder string) (total uint64) {
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += uint64(info.Size())
		}
		return nil
	})
	return total
}
