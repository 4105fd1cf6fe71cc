package jobtest_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

func startAsync[T any](t *testing.T, options jobs.Async, call func(context.Context, T) (T, error)) (*jobtest.Job, *jobtest.Input[T]) {
	job := jobtest.Start(t, func(j *jobs.Job) { to(jobs.AsyncMap(from[T](j, "in"), options, call), "out") })
	return job, jobtest.Source[T](job, "in")
}

func TestAsyncResultsKeepTheirOrderAndCallsTheirLimit(t *testing.T) {
	const limit = 4
	var returned [3 * limit]chan struct{}
	var records []int
	for n := range returned {
		returned[n] = make(chan struct{})
		records = append(records, n)
	}
	// In each group of as many as the limit, a call waits for the one after it.
	job, in := startAsync(t, jobs.Async{Concurrency: limit}, func(ctx context.Context, n int) (int, error) {
		defer close(returned[n])
		if n >= limit {
			select {
			case <-returned[n-limit]:
			default:
				return 0, errors.New("too many calls are outstanding")
			}
		}
		if n%limit < limit-1 {
			select {
			case <-returned[n+1]:
			case <-ctx.Done():
			}
		}
		return n, ctx.Err()
	})
	in.Feed(records...)
	inOrder(t, take[int](job, "out"), records...)
}

func TestAsyncResultsMeetTheWatermarksThatTheirRecordsWould(t *testing.T) {
	trials(t, 12, func(r trial) {
		m := randomWindows(r)
		concurrency := pick(r, 1, 3, 64)
		job := r.start(func(j *jobs.Job) {
			// With several subtasks the watermark could wait for one that has no split.
			in := timed(j, "in", jobs.Watermarks{}).Parallelism(1)
			report(collected(jobs.AsyncMap(in, jobs.Async{Concurrency: concurrency}, func(_ context.Context, e event) (event, error) { return e, nil }), "windows", m.windows()))
		})
		input := arrivals{trial: r}
		for range 15 {
			events := make([]event, 1+r.IntN(20))
			for i := range events {
				events[i] = input.next()
				m.add(events[i])
				m.advance(events[i].Time - 1)
			}
			jobtest.Source[event](job, "in").Feed(events...)
			r.disturb(job)
			m.compare(r, job)
		}
	})
}

func TestAnAsyncCallIsTriedAsOftenAsItMayBe(t *testing.T) {
	for name, c := range map[string]struct {
		failures, tries int32
		fail            func() error
		words           []string
	}{
		"cured":     {2, 3, func() error { return errors.New("busy") }, nil},
		"never":     {3, 3, func() error { return errors.New("busy") }, []string{`operator "async-map"`, `record "[5]"`, "after 3 tries", "busy"}},
		"permanent": {3, 1, func() error { return jobs.Permanent(errors.New("no such user")) }, []string{"no such user"}},
		"panic":     {3, 3, func() error { panic("oops") }, []string{"panic: oops", "async_test.go"}},
	} {
		t.Run(name, func(t *testing.T) {
			var tries atomic.Int32
			job, in := startAsync(t, jobs.Async{Retries: 2, Pause: time.Microsecond}, func(_ context.Context, record []int) ([]int, error) {
				record[0]++
				if tries.Add(1) <= c.failures { // each try has a record of its own
					return nil, c.fail()
				}
				return record, nil
			})
			err := job.Try(func() { in.Feed([]int{5}) })
			mentions(t, err, c.words...)
			equal(t, "tries", tries.Load(), c.tries)
			equal(t, "permanent", jobtest.IsPermanent(err), name == "permanent")
			if c.words == nil {
				inOrder(t, take[[]int](job, "out"), []int{6})
			}
		})
	}
}

func TestAnAsyncCallTimesOutEvenIfItIgnoresItsContext(t *testing.T) {
	job, in := startAsync(t, jobs.Async{Timeout: ms, Retries: 1, Pause: ms}, func(context.Context, int) (int, error) {
		<-t.Context().Done()
		return 0, nil
	})
	err := job.Try(func() { in.Feed(1) })
	mentions(t, err, "after 2 tries", "no answer within 1ms")
	equal(t, "permanent", jobtest.IsPermanent(err), false)
}

func TestAsyncCallsAreCancelledWhenTheAttemptEnds(t *testing.T) {
	var started sync.WaitGroup
	started.Add(2)
	ended := make(chan error, 2)
	job, in := startAsync(t, jobs.Async{Timeout: time.Hour}, func(ctx context.Context, n int) (int, error) {
		if n == 0 {
			started.Wait()
			return 0, errors.New("down")
		}
		started.Done()
		<-ctx.Done()
		ended <- ctx.Err()
		return n, nil
	})
	before := job.Snapshot()
	mentions(t, job.Try(func() { in.Feed(0, 1, 2) }), "down")
	job.Restore(before)
	inOrder(t, []error{<-ended, <-ended}, context.Canceled, context.Canceled)
	inOrder(t, take[int](job, "out"))
}

func TestWhatAnAsyncCallReturnsAfterItsTimeoutCountsForNothing(t *testing.T) {
	job, in := startAsync(t, jobs.Async{Timeout: 2 * ms}, func(ctx context.Context, n int) (int, error) {
		for range 2000 { // so that cancelling takes a while
			context.AfterFunc(ctx, func() {})
		}
		for ctx.Err() == nil {
			runtime.Gosched()
		}
		return n, nil
	})
	before := job.Snapshot()
	for n := range 50 {
		mentions(t, job.Try(func() { in.Feed(n) }), "no answer within 2ms")
		job.Restore(before)
	}
}

func TestAnAsyncCallThatEndsItsGoroutineFailsItsTry(t *testing.T) {
	job, in := startAsync(t, jobs.Async{Timeout: time.Hour, Retries: 1, Pause: ms}, func(context.Context, int) (int, error) {
		runtime.Goexit()
		return 0, nil
	})
	mentions(t, job.Try(func() { in.Feed(1) }), "after 2 tries", "runtime.Goexit")
}
