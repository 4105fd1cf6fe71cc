package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
)

func init() { testJobs["test:flood"] = floodJob }

// numbers is a source whose split s of n holds s, s+n, s+2n and so on, below a limit.
type numbers struct{ splits, limit int64 }

func (n numbers) Splits(context.Context) (ids []string, more bool, err error) {
	for split := range n.splits {
		ids = append(ids, strconv.FormatInt(split, 10))
	}
	return ids, false, nil
}

func (n numbers) Open(context.Context, jobs.Task) (jobs.Reader[int64, int64], error) {
	return &numberReader{numbers: n}, nil
}

type numberReader struct {
	numbers
	turns []jobs.Split[int64]
}

func (r *numberReader) Add(_ context.Context, split jobs.Split[int64]) (err error) {
	if !split.Restored {
		split.Position, err = strconv.ParseInt(split.ID, 10, 64)
	}
	r.turns = append(r.turns, split)
	return err
}

func (r *numberReader) Read(_ context.Context, b *jobs.Batch[int64, int64]) error {
	if len(r.turns) == 0 {
		return io.EOF
	}
	split := r.turns[0]
	for ; len(b.Records) < b.Limit && split.Position < r.limit; split.Position += r.splits {
		b.Records = append(b.Records, split.Position)
	}
	b.Split = split.ID
	b.Position = split.Position
	r.turns = r.turns[1:]
	if split.Position < r.limit {
		r.turns = append(r.turns, split)
	}
	return nil
}

func (*numberReader) Close() error { return nil }

// floodJob sends an endless source through a keyed operator to a sink that
// takes nothing until the cue "go-on".
func floodJob(j *jobs.Job) {
	padding := j.Flags.Int("padding", 0, "")
	j.Parse()
	type padded struct {
		Number  int64
		Padding []byte
	}
	records := jobs.Map(jobs.From(j, "numbers", numbers{splits: 2, limit: 1 << 62}), func(_ context.Context, n int64) (padded, error) {
		return padded{n, []byte(strings.Repeat("x", *padding))}, nil
	})
	passed := jobs.Process(jobs.KeyBy(records, func(p padded) int64 { return p.Number % 1000 }), "pass", func(c *jobs.Context[int64, padded], p padded) error {
		c.Emit(p)
		return nil
	})
	stall := sync.OnceFunc(func() {
		giveCue("blocked", 1)
		waitToGoOn()
	})
	passed.To("stalled", tap[padded]{write: func(context.Context, []padded) error { stall(); return nil }}.sink()).Parallelism(1)
}

func (u *user) anonymousMemory(pid int) (bytes int) {
	u.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if os.IsNotExist(err) {
		u.t.Skip("this system has no /proc to read a process's memory from")
	}
	u.check(err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s*(\d+) kB`).FindSubmatch(status)[1]))
	u.check(err)
	return kilobytes << 10
}

// Checkpoints that time out are this test's clock.
func TestStalledSinkStopsTheSourceAndLeavesMemoryFlat(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		id := u.run(argv("run -d -p 2 --backend ? --checkpoint-interval 10ms --checkpoint-timeout 50ms test:flood --padding 100", backend)...)
		u.takeCue("blocked")
		later := func(than job.Status, timeouts int) job.Status {
			return u.await(id, "checkpoints to time out", func(s job.Status) bool { return s.CheckpointsFailed >= than.CheckpointsFailed+timeouts })
		}
		// Six channels hold five batches of up to 1,638 records, and each of four senders may have 4,096 more to send.
		const mostRecords, mostGrowth = 100_000, 32 << 20
		stalled := u.newestJob()
		for previous := uint64(0); stalled.RecordsIn == 0 || stalled.RecordsIn != previous; {
			if previous, stalled = stalled.RecordsIn, later(stalled, 10); stalled.RecordsIn > mostRecords {
				u.t.Fatalf("the source has read %d records", stalled.RecordsIn)
			}
		}
		before := u.anonymousMemory(stalled.PIDs[0])
		still := later(stalled, 20)
		after := u.anonymousMemory(stalled.PIDs[0])
		u.t.Logf("%d records are in flight, and RssAnon went from %d to %d KiB", still.RecordsIn, before>>10, after>>10)
		if still.RecordsIn > mostRecords || after > before+mostGrowth || still.Restarts > 0 {
			u.t.Fatalf("the job is not still: %+v", still)
		}
		u.write("go-on", "")
		u.awaitRecords(id, 3*mostRecords)
	})
}

func TestBlockedJobCanBeListedAndCancelled(t *testing.T) {
	t.Parallel()
	for _, in := range []string{"before", "keyed", "sink"} {
		t.Run(in, func(t *testing.T) {
			u := newParallelUser(t)
			u.smallFeed(1)
			id := u.run(argv("run -d --checkpoint-interval 0 test:faulty --follow --fault block --in ?", in)...)
			u.takeCue("blocked")
			stopping := u.begin("stop", id)
			if listed := u.run("list"); !strings.Contains(listed, id) || !strings.Contains(listed, "RUNNING") {
				t.Fatalf("the list is:\n%s", listed)
			}
			u.run("cancel", id)
			u.mustFail(stopping.wait(), 1)
			u.awaitState(id, job.Canceled)
			u.awaitNoProcesses()
			u.mustHaveCommitted(nil, "out")
		})
	}
}

func TestCheckpointsSucceedAgainAfterTimingOut(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.smallFeed(2)
		id := u.follow(argv("-p 3 --backend ? --checkpoint-interval 20ms --checkpoint-timeout 1s", backend), "test:faulty --fault block --in keyed")
		u.takeCue("blocked")
		u.mustFail(u.try("stop", id), 1, "took longer than 1s", "--checkpoint-timeout", "RUNNING")
		if listed := u.run("list"); !strings.Contains(listed, "checkpoints are failing") {
			u.t.Fatalf("the list is:\n%s", listed)
		}
		f.more()
		u.write("go-on", "")
		u.awaitCommitted("out", len(f.want))
		if j := u.await(id, "a checkpoint", func(s job.Status) bool { return s.CheckpointError == "" }); j.Restarts > 0 || j.CheckpointsFailed == 0 {
			u.t.Fatalf("the job is %+v", j)
		}
		u.run("cancel", id)
		u.mustHaveCommitted(f.want, "out")
	})
}

func TestSnapshotsThatTimeOutWhileWritingLoseNothing(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.smallFeed(3)
		id := u.follow(argv("-p 2 --backend ? --checkpoint-interval 20ms --checkpoint-timeout 1s", backend), "test:maps")
		u.takeCue("snapshotting")
		f.more()
		u.await(id, "two timeouts", func(s job.Status) bool { return s.CheckpointsFailed >= 2 })
		u.write("go-on", "")
		u.awaitCommitted("out", 2*int(f.portion))
		u.run("cancel", id)
		if j := u.newestJob(); j.Restarts > 0 {
			u.t.Fatalf("the job restarted: %s", j.Error)
		}
		f.finish("-s ? test:maps", u.newestJob().Checkpoints)
	})
}
