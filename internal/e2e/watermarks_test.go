package e2e

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func init() {
	testJobs["test:partitions"] = partitionsJob
	testJobs["test:falling-silent"] = fallingSilentJob
	testJobs["test:backlog"] = backlogJob
}

func splitOf(d draw) int64 { return d.Split }

// windowsOver returns what countWindows says of a key with one record in each millisecond from one time up to another.
func windowsOver(key int, from, to, size int64) (want sentences) {
	for start := from; start < to; start += size {
		want.add("%d [%d,%d) %d", key, start, start+size, min(size, to-start))
	}
	return want
}

func partitionsJob(j *jobs.Job) {
	j.Parse()
	countWindows(jobs.KeyBy(jobs.From(j, "draws", rationed(3)).WithEventTime(timeOfDraw, jobs.Watermarks{}), splitOf), jobs.Tumbling(10*time.Millisecond))
}

func TestRestoredPartitionsHoldTheWatermarkBeforeTheirFirstFetch(t *testing.T) {
	t.Parallel()
	for name, before := range map[string][]int64{"all were read": {305, 205, 405}, "one was never read": {305, 205, 0}} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.allow(before...)
			read := uint64(before[0] + before[1] + before[2])
			savepoint := u.stopAfter(u.detach("-p 3 test:partitions"), read)
			fired := u.committed("out")

			u.allow(1001, before[1], before[2])
			id := u.detach("-p 1 -s ? test:partitions", savepoint)
			u.awaitRecords(id, uint64(1001-before[0]))
			u.run("savepoint", id)
			u.mustHaveCommitted(fired, "out")
			u.allow(1001, 1001, 1001)
			u.stopAfter(id, 3003-read, "--drain")
			var want sentences
			for split := range 3 {
				want = append(want, windowsOver(split, 0, 1001, 10)...)
			}
			u.mustHaveSaid("late")
			u.mustHaveSaid("out", want...)
		})
	}
}

const shortIdle = 200 * time.Millisecond

// outliving is a rationed source of which one split goes on giving empty batches
// until the other is long idle. It gives the cue "silent" when that one is too.
type outliving struct {
	rationed
	split int64
}

type outlivingReader struct {
	rationedReader
	split int64
	since time.Time // when it ran out of records
}

func (o outliving) Open(context.Context, jobs.Task) (jobs.Reader[draw, int64], error) {
	return &outlivingReader{split: o.split}, nil
}

func (r *outlivingReader) Read(ctx context.Context, b *jobs.Batch[draw, int64]) error {
	if err := r.rationedReader.Read(ctx, b); err != nil || len(b.Records) > 0 {
		r.since = time.Now()
		return err
	}
	for _, next := range r.turns {
		switch quiet := time.Since(r.since); {
		case next.Split != r.split:
		case quiet < 3*shortIdle:
			time.Sleep(shortIdle / 20)
			b.Split = strconv.FormatInt(next.Split, 10)
			b.Position = next.N
		case quiet > 6*shortIdle:
			giveCue("silent", 1)
		}
	}
	return nil
}

func fallingSilentJob(j *jobs.Job) {
	last := j.Flags.Int64("last", 0, "")
	j.Parse()
	draws := jobs.From(j, "draws", outliving{2, *last}).WithEventTime(timeOfDraw, jobs.Watermarks{Idle: shortIdle})
	// Only the split that is ahead is counted, so no record is late however the two interleave.
	countWindows(jobs.KeyBy(jobs.Filter(draws, func(d draw) bool { return d.Split == 1 }), splitOf), jobs.Tumbling(5*time.Millisecond))
}

func TestPartitionsThatGoIdleInEitherOrderLeaveTheSameWatermark(t *testing.T) {
	var cases []string
	for _, parallelism := range []string{"1", "2"} {
		cases = append(cases, "-p "+parallelism+" test:falling-silent --last 0", "-p "+parallelism+" test:falling-silent --last 1")
	}
	allAtOnce(t, cases, func(u *user, flagsAndJob string) {
		u.allow(22, 32)
		id := u.detach(flagsAndJob)
		u.takeCue("silent")
		u.awaitCommittedBySavepoints(id, "out", 6)
		u.mustHaveWatermark(u.run("stop", id), 30)
		u.mustHaveSaid("out", windowsOver(1, 0, 30, 5)...)
	})
}

// The second split of backlogJob is so far ahead that the first is late for ever once it has been taken for idle.
const (
	backlogLead = 1_000_000_000
	backlogRate = 100_000
)

// backlogJob stalls for five times its idle timeout. Then the cue "stalled" says how many records were read meanwhile.
func backlogJob(j *jobs.Job) {
	in := j.Flags.String("stall", "", "")
	j.Parse()
	var read atomic.Int64
	var once sync.Once
	stall := func(here string) {
		if here == *in {
			once.Do(func() {
				before := read.Load()
				time.Sleep(5 * time.Second)
				giveCue("stalled", read.Load()-before)
			})
		}
	}
	draws := jobs.From(j, "draws", rationed(2), jobs.Rate(backlogRate)).
		WithEventTime(func(d draw) jobs.Time { return jobs.Time(d.Split*backlogLead + d.N) }, jobs.Watermarks{Idle: time.Second, Milliseconds: true})
	draws = jobs.Map(draws, func(_ context.Context, d draw) (draw, error) {
		if read.Add(1) > 5000 {
			stall("map")
		}
		return d, nil
	})
	// A control stream delays barriers, and not the watermark.
	control := jobs.Filter(jobs.From(j, "control", numbers{splits: 1, limit: 1}), func(int64) bool { stall("alignment"); return true })
	draws = jobs.Process(jobs.KeyBy(draws, splitOf), "align", func(c *jobs.Context[int64, draw], d draw) error {
		c.Emit(d)
		return nil
	}, jobs.UpdatedBy(jobs.Broadcast[int64, int64]("control"), control, func(*int64, int64) error { return nil }))
	countWindows(jobs.KeyBy(draws, splitOf), jobs.Tumbling(time.Second)).
		To("stalling", tap[string]{write: func(context.Context, []string) error { stall("sink"); return nil }}.sink())
}

func TestPartitionsWithABacklogDoNotGoIdleInAStall(t *testing.T) {
	var cases []string
	for _, in := range []string{"sink", "map", "alignment"} {
		cases = append(cases, "-p 1 test:backlog --stall "+in, "-p 2 test:backlog --stall "+in)
	}
	allAtOnce(t, cases, func(u *user, flagsAndJob string) {
		u.allow(endless, endless)
		id := u.detach("--checkpoint-interval 100ms " + flagsAndJob)
		if read := u.takeCue("stalled"); read > 2*backlogRate {
			u.t.Fatalf("the stall did not hold the source back: it read %d records", read)
		}
		drawn := u.drawnIn(u.stopAfter(id, u.awaitCheckpoints(id, 1).RecordsIn+20_000, "--drain"))
		u.mustHaveSaid("late")
		u.mustHaveSaid("out", append(windowsOver(0, 0, drawn[0], 1000), windowsOver(1, backlogLead, backlogLead+drawn[1], 1000)...)...)
	})
}
