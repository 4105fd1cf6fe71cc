package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/weir-io/weir/jobs"
)

// latencyFigures are those of the latency workload, from when an event was due to when the sink function had its result.
type latencyFigures struct {
	// FullEventsPerSecond is the rate of the same job when nothing holds its source back.
	FullEventsPerSecond int64   `json:"full_events_per_second,omitzero"`
	MedianMillis        float64 `json:"latency_p50_ms,omitzero"`
	P99Millis           float64 `json:"latency_p99_ms,omitzero"`
	P999Millis          float64 `json:"latency_p999_ms,omitzero"`
	LongestMillis       float64 `json:"latency_max_ms,omitzero"`
}

// measureLatency runs the job twice: as fast as it goes, and then at half of that.
func measureLatency(ctx context.Context, c Config, s scratch) (r Report, err error) {
	trial, err := newScratch(s.dir)
	if err != nil {
		return r, err
	}
	full, err := measureThroughput(ctx, c, trial)
	if err = errors.Join(err, trial.remove()); err != nil {
		return r, err
	}
	c.jobArgs = []string{"--due", strconv.FormatInt(max(full.EventsPerSecond/2, 1), 10)}
	if r, err = measureThroughput(ctx, c, s); err != nil {
		return r, err
	}
	all, err := readAll[histogram](s.results, delaysPrefix)
	delays := sumOf(all)
	r.latencyFigures = latencyFigures{full.EventsPerSecond, delays.quantile(0.5), delays.quantile(0.99), delays.quantile(0.999), delays.quantile(1)}
	return r, err
}

type dueEvent struct {
	Key uint64
	Due int64 // in nanoseconds since the epoch
}

type dueResult struct {
	result
	Due int64
}

// latency is keyedCount with a time on each event and each result.
func latency(j *jobs.Job) {
	perSecond := j.Flags.Float64("due", 0, "have `N` events fall due in a second; 0 for whenever they are read")
	source, sink := generatorAndSink(j, fillDueEvents)
	byKey := jobs.KeyBy(jobs.From(j, "events", schedule{source, *perSecond}), func(e dueEvent) uint64 { return e.Key })
	jobs.Process(byKey, "counts", func(c *jobs.Context[uint64, dueResult], e dueEvent) error {
		n := counts.Get(c) + 1
		counts.Set(c, n)
		c.Emit(dueResult{result{e.Key, n}, e.Due})
		return nil
	}, counts).To("checksum", jobs.ExactlyOnce(stopwatchSink{sink}))
}

func fillDueEvents(records []dueEvent, next, step uint64, keys keySpace) {
	for i := range records {
		records[i].Key = draw(splitmix64(next), keys).Key
		next += step
	}
}

// schedule makes events due at an even rate, whether or not the job takes them. So a stall counts for every event that
// it delays, which avoids coordinated omission.
type schedule struct {
	*generator[dueEvent]
	perSecond float64
}

func (s schedule) Open(ctx context.Context, task jobs.Task) (jobs.Reader[dueEvent, uint64], error) {
	reader, err := s.generator.Open(ctx, task)
	r := &scheduled{Reader: reader}
	if s.perSecond > 0 {
		r.interval = 1e9 * float64(task.Parallelism) / s.perSecond
	}
	return r, err
}

type scheduled struct {
	jobs.Reader[dueEvent, uint64]
	interval float64 // in nanoseconds
	start    time.Time
	read     int64
}

func (r *scheduled) Read(ctx context.Context, b *jobs.Batch[dueEvent, uint64]) error {
	if r.interval == 0 || r.read == 0 {
		r.start = time.Now()
	}
	if r.interval > 0 { // a batch is the events due in one millisecond, and is read when the last of them is due
		b.Limit = min(b.Limit, int(1e6/r.interval)+1)
		time.Sleep(time.Until(r.start.Add(time.Duration(float64(r.read+int64(b.Limit)) * r.interval))))
	}
	err := r.Reader.Read(ctx, b)
	start := r.start.UnixNano()
	for i := range b.Records {
		b.Records[i].Due = start + int64(float64(r.read+int64(i))*r.interval)
	}
	r.read += int64(len(b.Records))
	return err
}

// stopwatchSink is a checksumSink that also notes how late each result is.
type stopwatchSink struct{ checksumSink }

func (s stopwatchSink) Open(_ context.Context, task jobs.Task) (jobs.Stager[dueResult, partialSum], error) {
	a, err := s.newAdder(task)
	return &stopwatch{adder: a, results: s.results}, err
}

type stopwatch struct {
	*adder
	results results
	delays  histogram
}

func (s *stopwatch) Write(_ context.Context, records []dueResult) error {
	now := time.Now().UnixNano()
	sum := uint64(0)
	for _, r := range records {
		s.delays.add(time.Duration(now - r.Due))
		sum += r.hash()
	}
	s.add(sum)
	return nil
}

func (s *stopwatch) Close() error {
	return errors.Join(writeJSON(s.results.file(fmt.Sprint(delaysPrefix, s.open.Subtask)), s.delays), s.adder.Close())
}
