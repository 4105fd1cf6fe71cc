package jobtest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
	"github.com/weir-io/weir/store/badgerdb"
)

const ms = time.Millisecond

type event struct {
	Key  string
	ID   int
	Time int64
}

// keys lie on both sides of the sizes at which the store changes how it holds one.
var keys = []string{"", "a", "\x00", "8 bytes.", "a key of 39 bytes, which fits in a row.", "a key of 40 bytes, too long for any row."}

// unopened is a source that jobtest stands in for.
type unopened[T any] struct{ jobs.Source[T, int] }

func from[T any](j *jobs.Job, uid string, options ...jobs.SourceOption) jobs.Stream[T] {
	return jobs.From(j, uid, unopened[T]{}, options...)
}

func timed(j *jobs.Job, uid string, w jobs.Watermarks) jobs.Stream[event] {
	return from[event](j, uid).WithEventTime(func(e event) jobs.Time { return jobs.Time(e.Time) }, w)
}

func byKey(s jobs.Stream[event]) jobs.KeyedStream[string, event] {
	return jobs.KeyBy(s, func(e event) string { return e.Key })
}

func to[T any](s jobs.Stream[T], uid string) {
	s.To(uid, jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[T], error) { panic("the sink was opened") }))
}

func take[T any](job *jobtest.Job, uid string) []T { return jobtest.Sink[T](job, uid).Take() }

// say is the context of a keyed operator that reports in words.
type say = jobs.Context[string, string]

// A script is a job whose one keyed operator, "op", runs whatever the test gives it next.
type script struct {
	*jobtest.Job
	step    func(*say)
	onTimer func(*say, jobs.Timer)
}

func startScript(t *testing.T, states ...jobs.State[string]) *script {
	s := new(script)
	s.Job = jobtest.Start(t, s.with(states...))
	return s
}

// with declares the job. Its watermark moves only when the test says so.
func (s *script) with(states ...jobs.State[string]) func(*jobs.Job) {
	return func(j *jobs.Job) {
		to(jobs.ProcessWith(byKey(timed(j, "in", jobs.Watermarks{Delay: time.Hour})), "op", jobs.Processor[string, event, string]{
			Process: func(c *say, _ event) error { s.step(c); return nil },
			OnTimer: func(c *say, timer jobs.Timer) error { s.onTimer(c, timer); return nil },
		}.Open, states...), "out")
	}
}

func (s *script) in() *jobtest.Input[event] { return jobtest.Source[event](s.Job, "in") }

func (s *script) at(key string, time int64, step func(*say)) {
	s.step = step
	s.in().Feed(event{Key: key, Time: time})
}

// A trial is one seeded run. What the job gives must not depend on what the trial picks for it.
type trial struct {
	*testing.T
	*rand.Rand
	db *badgerdb.DB
}

func trials(t *testing.T, seeds uint64, run func(trial)) {
	db := openBadger(t)
	for seed := range seeds {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { run(trial{t, rand.New(rand.NewPCG(seed, 1)), db}) }) {
			return
		}
	}
}

func openBadger(t *testing.T) *badgerdb.DB {
	db, err := badgerdb.Open(t.TempDir(), 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func pick[T any](r trial, choices ...T) T { return choices[r.IntN(len(choices))] }

// layout picks a parallelism, a batch size and a backend. Badger's budget evicts nearly all.
func (r trial) layout() []jobtest.Option {
	backend := jobtest.Backend(nil, 0)
	if r.IntN(4) == 0 {
		backend = jobtest.Backend(r.db, 2<<10)
	}
	return []jobtest.Option{jobtest.Parallelism(pick(r, 1, 2, 3, 5)), jobtest.Batch(pick(r, 1, 3, 100)), backend}
}

func (r trial) start(entry func(*jobs.Job), options ...jobtest.Option) *jobtest.Job {
	return jobtest.Start(r.T, entry, append(r.layout(), options...)...)
}

// disturb now and then takes a snapshot, or restores one in another layout.
func (r trial) disturb(job *jobtest.Job) {
	switch r.IntN(16) {
	case 0:
		job.Snapshot()
	case 1:
		job.Restore(job.Snapshot(), r.layout()...)
	}
}

func rescale(job *jobtest.Job, subtasks int) {
	job.Restore(job.Snapshot(), jobtest.Parallelism(subtasks))
}

func printed[T any](values []T) (lines []string) {
	for _, v := range values {
		lines = append(lines, fmt.Sprintf("%+v", v))
	}
	return lines
}

func inOrder[T any](t testing.TB, got []T, want ...T) {
	t.Helper()
	if got, want := printed(got), printed(want); !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func inAnyOrder[T any](t testing.TB, got []T, want ...T) {
	t.Helper()
	inOrder(t, slices.Sorted(slices.Values(printed(got))), slices.Sorted(slices.Values(printed(want)))...)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error that mentions %q", err, word)
		}
	}
}
