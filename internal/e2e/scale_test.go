package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:rejoining"] = rejoiningJob
	testJobs["test:million"] = millionJob
}

// bulky is a number that takes half a KiB, so that a pile of them shows.
type bulky struct {
	N       int64
	Padding [63]int64
}

// slowly passes on the numbers, with a pause of a millisecond for each multiple of every.
func slowly(in jobs.Stream[bulky], every int64) jobs.Stream[int64] {
	return jobs.Map(in, func(_ context.Context, b bulky) (int64, error) {
		if b.N%every == 0 {
			time.Sleep(time.Millisecond)
		}
		return b.N, nil
	})
}

// rejoiningJob has each record reach one operator along two paths, and sums them in windows.
func rejoiningJob(j *jobs.Job) {
	shape := j.Flags.String("shape", "", "")
	j.Parse()
	draws := jobs.From(j, "draws", rationed(2)).WithEventTime(timeOfDraw, jobs.Watermarks{})
	records := jobs.Map(draws, func(_ context.Context, d draw) (bulky, error) { return bulky{N: 2*d.N + d.Split}, nil })
	branch := func(uid string, keys int64, pause time.Duration) jobs.Stream[bulky] {
		return jobs.Process(jobs.KeyBy(records, func(b bulky) int64 { return b.N % keys }), uid, func(c *jobs.Context[int64, bulky], b bulky) error {
			if b.N%500 == 0 {
				time.Sleep(pause)
			}
			c.Emit(b)
			return nil
		})
	}
	both := records.Union(records)
	if *shape == "diamond" {
		both = branch("fast", 101, 0).Union(branch("slow", 103, time.Millisecond))
	}
	countWindows(jobs.KeyBy(both, func(b bulky) int64 { return b.N % 2 }), jobs.Tumbling(time.Second))
}

func TestPathsThatRejoinCheckpointUnderBackpressure(t *testing.T) {
	t.Parallel()
	for _, shape := range []string{"diamond", "self-union"} {
		t.Run(shape, func(t *testing.T) {
			u := newParallelUser(t)
			u.allow(endless, endless)
			id := u.detach("-p 3 --checkpoint-interval 20ms test:rejoining --shape ?", shape)
			mustHaveStayedUnder := u.watchMemory(id)
			u.awaitRecords(id, uint64(scaled(500_000)))
			if job := u.awaitCheckpoints(id, 3); job.CheckpointsFailed > 0 {
				t.Fatalf("a checkpoint failed: %s", job.CheckpointError)
			}
			u.killWorker(id)
			mustHaveStayedUnder(128)
			u.awaitCheckpoints(id, 2)
			var want sentences
			for split, drawn := range u.drawnIn(u.run("stop", "--drain", id)) {
				for start := int64(0); start < drawn; start += 1000 {
					want.add("%d [%d,%d) %d", split, start, start+1000, 2*min(1000, drawn-start))
				}
			}
			u.mustHaveSaid("late")
			u.mustHaveSaid("out", want...)
		})
	}
}

var million = scaled(1_000_000)

// millionJob gives each of its first million records a key, a window and a timer,
// which the next record makes due. The windows emit the even numbers, and the timers the odd.
func millionJob(j *jobs.Job) {
	j.Parse()
	draws := jobs.From(j, "draws", rationed(1)).WithEventTime(func(d draw) jobs.Time { return jobs.Time(d.N / million * 2 * million) }, jobs.Watermarks{})
	keyed := jobs.KeyBy(jobs.Filter(draws, func(d draw) bool { return d.N < million }), func(d draw) int64 { return d.N })
	windows := jobs.Aggregate(keyed, "windows", jobs.Tumbling(time.Second), jobs.Aggregator[draw, int64]{Add: func(sum *int64, d draw) error { *sum += 2 * d.N; return nil }},
		func(c *jobs.Context[int64, bulky], _ jobs.Window, sum int64) error { c.Emit(bulky{N: sum}); return nil })
	due := jobs.EventTimers[int64]("due")
	timers := jobs.ProcessWith(keyed, "timers", jobs.Processor[int64, draw, bulky]{
		Process: func(c *jobs.Context[int64, bulky], d draw) error { due.Set(c, jobs.Time(d.N/1000)); return nil },
		OnTimer: func(c *jobs.Context[int64, bulky], timer jobs.Timer) error {
			c.Emit(bulky{N: 2*(int64(timer.Time)*1000+c.Key()%1000) + 1})
			return nil
		},
	}.Open, due)
	slowly(windows.Union(timers), 1000).Parallelism(1).To("out", files.Write[int64]("out"))
}

// Their results take a GiB, if they pile up.
func TestAMillionWindowsAndTimersAreRestoredAndFireIntoASlowSink(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		mebibytes := map[string]int{"badger": 448, "memory": 640}[backend]
		u.allow(million)
		id := u.detach("-p 2 --backend ? --state-memory 128m test:million", backend)
		mustHaveStayedUnder := u.watchMemory(id)
		u.awaitRecords(id, uint64(million))
		u.run("savepoint", "--format", "native", id) // which is its newest checkpoint too
		u.run("cancel", id)
		mustHaveStayedUnder(mebibytes)
		checkpoints := u.newestJob().Checkpoints
		if entries := u.entriesIn(checkpoints); entries["windows/windows"] != uint64(million) || entries["timers/due"] != uint64(million) {
			u.t.Fatalf("the checkpoint holds %v", entries)
		}

		u.allow(million + 1)
		id = u.detach("-p 3 --backend ? --state-memory 64m --checkpoint-interval 1s -s ? test:million", backend, checkpoints)
		mustHaveStayedUnder = u.watchMemory(id)
		u.awaitRecords(id, 1)
		u.awaitCommittedBySavepoints(id, "out", int(2*million)) // a barrier overtakes timers that are due
		if job := u.newestJob(); job.CheckpointsFailed+job.Restarts > 0 {
			u.t.Fatalf("the job is %+v", job)
		}
		u.mustHaveEachNumberOnce(2 * million)
		if entries := u.entriesIn(u.run("stop", id)); entries["windows/windows"]+entries["timers/due"] > 0 {
			u.t.Fatalf("the savepoint holds %v", entries)
		}
		mustHaveStayedUnder(mebibytes)
	})
}
