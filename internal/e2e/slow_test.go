package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:slow"] = slowJob }

const slowRecords = 20_000

// A slowShape is a job that gives each of its numbers once, and calls wait once for each on the way.
type slowShape func(in jobs.Stream[int], wait func()) jobs.Stream[int]

func waitingMap(in jobs.Stream[int], wait func()) jobs.Stream[int] {
	return jobs.Filter(in, func(int) bool { wait(); return true })
}

func keyedByHundreds(in jobs.Stream[int], uid string, wait func()) jobs.Stream[int] {
	return jobs.Process(jobs.KeyBy(in, func(n int) int { return n % 100 }), uid, func(c *jobs.Context[int, int], n int) error {
		wait()
		c.Emit(n)
		return nil
	})
}

func windowOfEach(in jobs.Stream[int], wait func()) jobs.Stream[int] {
	return jobs.Collect(jobs.KeyBy(in, func(n int) int { return n }), "windows", jobs.Tumbling(time.Second), func(c *jobs.Context[int, int], _ jobs.Window, _ []int) error {
		wait()
		c.Emit(c.Key())
		return nil
	})
}

// slowWriter waits for each record, and writes nothing.
type slowWriter func()

func (w slowWriter) Write(_ context.Context, records []int) error {
	for range records {
		w()
	}
	return nil
}

func (slowWriter) Flush(context.Context) error { return nil }
func (slowWriter) Close() error                { return nil }

func alsoToSlowSink(in jobs.Stream[int], wait func()) jobs.Stream[int] {
	in.To("slow", jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[int], error) { return slowWriter(wait), nil }))
	return in
}

func atOnce() {}

var slowShapes = map[string]slowShape{
	"chained":      waitingMap,
	"chained-sink": alsoToSlowSink,
	"windows":      windowOfEach,
	"keyed":        func(in jobs.Stream[int], wait func()) jobs.Stream[int] { return keyedByHundreds(in, "op", wait) },
	"after-windows": func(in jobs.Stream[int], wait func()) jobs.Stream[int] {
		return keyedByHundreds(windowOfEach(in, atOnce), "op", wait)
	},
	"keyed-sink": func(in jobs.Stream[int], wait func()) jobs.Stream[int] {
		return alsoToSlowSink(keyedByHundreds(in, "op", atOnce), wait)
	},
	"third-stage": func(in jobs.Stream[int], wait func()) jobs.Stream[int] {
		return keyedByHundreds(keyedByHundreds(in.Rebalance(), "quick", atOnce), "op", wait)
	},
	"multiplied": func(in jobs.Stream[int], wait func()) jobs.Stream[int] {
		tens := jobs.Filter(in, func(n int) bool { return n%10 == 0 })
		return keyedByHundreds(jobs.FlatMap(tens, func(out *jobs.Emitter[int], n int) error {
			for i := range 10 {
				out.Emit(n + i)
			}
			return nil
		}), "op", wait)
	},
	"async": func(in jobs.Stream[int], wait func()) jobs.Stream[int] {
		return jobs.AsyncMap(in, jobs.Async{Concurrency: 2, Timeout: time.Hour}, func(_ context.Context, n int) (int, error) { wait(); return n, nil })
	},
	"timers": func(in jobs.Stream[int], wait func()) jobs.Stream[int] {
		timers := jobs.EventTimers[int]("timers")
		return jobs.ProcessWith(jobs.KeyBy(in, func(n int) int { return n }), "op", jobs.Processor[int, int, int]{
			Process: func(c *jobs.Context[int, int], _ int) error { timers.Set(c, c.Time()); return nil },
			OnTimer: func(c *jobs.Context[int, int], _ jobs.Timer) error { wait(); c.Emit(c.Key()); return nil },
		}.Open, timers)
	},
}

// slowJob copies numbers from the file "numbers.jsonl" to the folder that has the name of its shape.
// The first half of them share a time, so their windows and timers are due at once, with the second half behind.
func slowJob(j *jobs.Job) {
	shape := j.Flags.String("shape", "", "")
	wait := j.Flags.Duration("wait", 0, "")
	follow := j.Flags.Bool("follow", false, "")
	j.Parse()
	numbers := jobs.From(j, "numbers", files.Read[slowNumber]("numbers.jsonl", files.Follow(*follow))).
		WithEventTime(func(n slowNumber) jobs.Time { return jobs.Time(n.N / (slowRecords / 2) * 5000) }, jobs.Watermarks{})
	plain := jobs.Map(numbers, func(_ context.Context, n slowNumber) (int, error) { return n.N, nil })
	slowShapes[*shape](plain, func() { time.Sleep(*wait) }).To("out", files.Write[int](*shape))
}

type slowNumber struct{ N int }

func (u *user) writeSlowInput() (want []string) {
	var input strings.Builder
	for n := range slowRecords {
		fmt.Fprintf(&input, "{\"N\":%d}\n", n)
		want = append(want, fmt.Sprint(n))
	}
	u.write("numbers.jsonl", input.String())
	return want
}

// One full batch of these jobs takes longer than their checkpoints may.
const slowFlags = "--checkpoint-interval 500ms --checkpoint-timeout 45s test:slow --follow --wait 50ms --shape "

func (u *user) mustCheckpointInTime(status job.Status) bool {
	u.t.Helper()
	if status.CheckpointsFailed > 0 {
		u.t.Fatalf("a checkpoint of job %s failed: %s", status.Name, status.CheckpointError)
	}
	return status.CheckpointsCompleted >= 3
}

func TestASlowJobCheckpointsAndStopsWithinSeconds(t *testing.T) {
	u := newParallelUser(t)
	want := u.writeSlowInput()
	shapes := slices.Sorted(maps.Keys(slowShapes))
	ids := map[string]string{}
	for _, shape := range shapes {
		ids[shape] = u.detach("-p 2 --backend memory --name " + shape + " " + slowFlags + shape)
	}
	for _, shape := range shapes {
		u.await(ids[shape], "checkpoints and output", func(s job.Status) bool { return u.mustCheckpointInTime(s) && len(u.committed(shape)) > 0 })
		savepoint := u.run("stop", ids[shape])
		u.run(argv("run -p 3 --backend memory -s ? test:slow --shape "+shape, savepoint)...)
		u.mustHaveCommitted(want, shape)
	}
}

func TestASlowJobCheckpointsWithinSecondsAcrossWorkersAndManyChannels(t *testing.T) {
	u := newParallelUser(t)
	u.writeSlowInput()
	f := u.newFleet("node", "shared", 2)
	id := f.detach("-p 24 --backend memory " + slowFlags + "third-stage --wait 1s")
	f.awaitOn(id, 2)
	f.await(id, "checkpoints", f.mustCheckpointInTime)
}
