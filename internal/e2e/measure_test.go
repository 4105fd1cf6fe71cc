package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
)

// docs/performance.md gives the figures of these benchmarks.

func init() { testJobs["test:churn"] = churnJob }

// churn is a source of every key once, and then of rounds in which a hundredth as many
// are drawn at random. Each round waits for a checkpoint of the one before.
type churn struct {
	keys, rounds int64
	next         int64
	saved        atomic.Int64
}

func (c *churn) Splits(context.Context) ([]string, bool, error) { return []string{"keys"}, true, nil }
func (*churn) Close() error                                     { return nil }

func (c *churn) Open(context.Context, jobs.Task) (jobs.Reader[int64, int64], error) { return c, nil }

func (c *churn) Add(_ context.Context, split jobs.Split[int64]) error {
	c.next = split.Position
	return nil
}

func (c *churn) Checkpointed(_ context.Context, positions map[string]int64) error {
	c.saved.Store(positions["keys"])
	return nil
}

func (c *churn) Read(_ context.Context, b *jobs.Batch[int64, int64]) error {
	ends := func() bool { return c.next >= c.keys && c.next%(c.keys/100) == 0 }
	if ends() && (c.saved.Load() < c.next || c.next >= c.keys+c.rounds*c.keys/100) {
		return nil
	}
	random := rand.New(rand.NewPCG(uint64(c.next), 0))
	for len(b.Records) < b.Limit && !b.Checkpoint {
		key := c.next
		if key >= c.keys {
			key = random.Int64N(c.keys)
		}
		c.next++
		b.Records, b.Checkpoint = append(b.Records, key), ends()
	}
	b.Split = "keys"
	b.Position = c.next
	return nil
}

func churnJob(j *jobs.Job) {
	keys, rounds := j.Flags.Int64("keys", 0, ""), j.Flags.Int64("rounds", 0, "")
	j.Parse()
	state := jobs.Value[int64, tally]("totals")
	cue := sync.OnceFunc(func() { giveCue("processed", time.Now().UnixNano()) })
	byKey := jobs.KeyBy(jobs.From(j, "keys", &churn{keys: *keys, rounds: *rounds}).Parallelism(1), func(key int64) int64 { return key })
	jobs.Process(byKey, "totals", func(c *jobs.Context[int64, int64], key int64) error {
		t := state.Get(c)
		state.Set(c, tally{t.Count + 1, t.Total + key})
		cue()
		return nil
	}, state).To("nowhere", tap[int64]{write: func(context.Context, []int64) error { return nil }}.sink())
}

func sizeOf(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil && !info.IsDir() {
				total += float64(info.Size())
			}
		}
		return nil // the job deletes files meanwhile
	})
	return total
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkAThousandCheckpointsOfFiveMillionKeys(b *testing.B) {
	const rounds, churn = 1000, " test:churn --keys 5000000"
	for _, backend := range backends {
		b.Run(backend, func(b *testing.B) {
			u := newUser(b)
			run := "run -d -p 2 --checkpoint-interval 0 --backend " + backend
			var wrote, stored []float64
			id := u.run(argv(fmt.Sprint(run, churn, " --rounds ", rounds))...)
			for j := u.newestJob(); j.CheckpointsCompleted <= rounds; j = u.awaitState(id, job.Running) {
				time.Sleep(100 * time.Millisecond)
				if j.CheckpointsCompleted > 1 {
					wrote, stored = append(wrote, float64(j.CheckpointBytes)), append(stored, sizeOf(j.Checkpoints))
				}
			}
			u.run("cancel", id)
			chain := u.newestJob().Checkpoints
			full := u.run("stop", u.run(argv(run+" -s ?"+churn, chain)...))
			seconds := map[string][]float64{}
			for range 3 {
				for _, from := range []string{full, chain} {
					began := time.Now()
					id := u.run(argv(run+" -s ?"+churn, from)...)
					seconds[from] = append(seconds[from], time.Since(began).Seconds())
					u.run("cancel", id)
					u.run("rm", id)
				}
			}
			state := sizeOf(full)
			for unit, figure := range map[string]float64{
				"ns/op": 0, "state-MB": state / 1e6, "median-written-%": 100 * median(wrote) / state, "most-written-%": 100 * slices.Max(wrote) / state,
				"stored-at-end-x": sizeOf(chain) / state, "most-stored-x": slices.Max(stored) / state, "runs": float64(u.inspect(chain).Runs),
				"full-restore-s": median(seconds[full]), "chain-restore-s": median(seconds[chain]),
			} {
				b.ReportMetric(figure, unit)
			}
		})
	}
}

func BenchmarkFromAKillToTheNextRecord(b *testing.B) {
	u := newUser(b)
	id := u.run(argv("run -d -p 2 --checkpoint-interval 0 test:churn --keys 100000 --rounds " + strconv.Itoa(1e9))...)
	var seconds []float64
	for u.takeCue("processed"); len(seconds) < 15; {
		completed := u.awaitState(id, job.Running).CheckpointsCompleted
		j := u.await(id, "checkpoints", func(s job.Status) bool { return s.CheckpointsCompleted > completed+10 })
		killed := time.Now()
		u.check(syscall.Kill(j.PIDs[0], syscall.SIGKILL))
		seconds = append(seconds, time.Unix(0, int64(u.takeCue("processed"))).Sub(killed).Seconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(seconds), "median-s")
	b.ReportMetric(slices.Max(seconds), "longest-s")
}
