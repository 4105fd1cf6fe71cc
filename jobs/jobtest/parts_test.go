package jobtest_test

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// These tests give one key so many records that windows and joins set some aside in parts.

func idsAsTheyCame[T any](records []T, idOf func(T) int) (ids []int) {
	for _, record := range records {
		ids = append(ids, idOf(record))
	}
	return ids
}

// sessionsOf collects sessions of records of type T, which fire only when the test moves the watermark.
func sessionsOf[T any](convert func(event) T, idOf func(T) int) func(*jobs.Job) {
	return func(j *jobs.Job) {
		records := jobs.Map(timed(j, "in", jobs.Watermarks{Delay: time.Hour}), func(_ context.Context, e event) (T, error) { return convert(e), nil })
		windows := jobs.Sessions(30 * ms).AllowLateness(time.Hour)
		to(jobs.Collect(jobs.KeyBy(records, func(T) string { return "" }), "windows", windows, func(c *fires, w jobs.Window, all []T) error {
			c.Emit(firing{"", int64(w.Start), int64(w.End), idsAsTheyCame(all, idOf)})
			return nil
		}), "out")
	}
}

func TestLargeSessionsKeepTheOrderOfTheirRecordsWhenTheyMergeLate(t *testing.T) {
	type narrow struct{ ID int }
	type wide struct {
		Note string `weir:"new"`
		ID   int
	}
	trials(t, 6, func(r trial) {
		job := r.start(sessionsOf(func(e event) narrow { return narrow{e.ID} }, func(n narrow) int { return n.ID }))
		in := jobtest.Source[event](job, "in")
		id := 0
		var live []firing
		for start := int64(0); start < 300; start += 50 {
			session := firing{Start: start, End: start + 30}
			var events []event
			for range pick(r, 1, 200, 256, 700) {
				id++
				session.IDs = append(session.IDs, id)
				events = append(events, event{ID: id, Time: start})
			}
			in.Feed(events...)
			live = append(live, session)
		}
		in.Watermark(1000)
		inOrder(r, take[firing](job, "out"), live...)
		for len(live) > 1 {
			if len(live) == 3 {
				job.Restore(job.Snapshot(), jobtest.Upgrade(sessionsOf(func(e event) wide { return wide{"new", e.ID} }, func(w wide) int { return w.ID })))
			}
			job.Restore(pick(r, job.Snapshot(), job.Snapshot().Loaded()), r.layout()...)
			i := r.IntN(len(live) - 1)
			id++
			in.Feed(event{ID: id, Time: live[i].End - 5})
			merged := firing{"", live[i].Start, live[i+1].End, slices.Concat(live[i].IDs, live[i+1].IDs, []int{id})}
			live = slices.Replace(live, i, i+2, merged)
			inOrder(r, take[firing](job, "out"), merged)
		}
		in.Watermark(jobs.Time(2 * time.Hour.Milliseconds()))
		equal(r, "entries left", job.Entries("windows"), 0)
	})
}

func TestALargeIntervalJoinGivesPartnersInTheOrderOfTime(t *testing.T) {
	const lower, upper, disorder = -20, 60, 40
	trials(t, 6, func(r trial) {
		job := r.start(func(j *jobs.Job) {
			left, right := timed(j, "left", jobs.Watermarks{Delay: disorder * ms}), timed(j, "right", jobs.Watermarks{Delay: disorder * ms})
			to(jobs.IntervalJoin(byKey(left), byKey(right), "join", lower*ms, upper*ms, joinPair), "pairs")
		})
		var lefts []event
		for front := int64(0); front < 300; front += 10 {
			events := make([]event, pick(r, 1, 100, 400))
			for i := range events {
				events[i] = event{ID: len(lefts) + i + 1, Time: front - r.Int64N(pick[int64](r, 1, disorder))}
			}
			jobtest.Source[event](job, "left").Feed(events...)
			take[pair](job, "pairs")
			lefts = append(lefts, events...)
			slices.SortStableFunc(lefts, func(a, b event) int { return cmp.Compare(a.Time, b.Time) })
			if r.IntN(3) == 0 {
				job.Restore(pick(r, job.Snapshot(), job.Snapshot().Loaded()), r.layout()...)
			}
			right := event{ID: -1, Time: front - r.Int64N(disorder)}
			var want []pair
			for _, left := range lefts {
				if d := right.Time - left.Time; lower <= d && d <= upper {
					want = append(want, pair{left.ID, right.ID, max(left.Time, right.Time)})
				}
			}
			jobtest.Source[event](job, "right").Feed(right)
			inOrder(r, take[pair](job, "pairs"), want...)
		}
		jobtest.Source[event](job, "left").Watermark(1000)
		jobtest.Source[event](job, "right").Watermark(1000)
		equal(r, "entries left", job.Entries("join"), 0)
	})
}

func TestAWindowThatNoLongerCollectsIsRefusedAtOnceIfItHasParts(t *testing.T) {
	keepAll := jobs.Aggregator[event, []event]{
		Add:   func(all *[]event, e event) error { *all = append(*all, e); return nil },
		Merge: func(all *[]event, later []event) error { *all = append(*all, later...); return nil },
	}
	for _, windows := range []jobs.Windows{jobs.Tumbling(time.Hour), jobs.Sessions(time.Hour), jobs.Counting(1000)} {
		aggregating := jobtest.Upgrade(func(j *jobs.Job) {
			to(jobs.Aggregate(byKey(timed(j, "in", jobs.Watermarks{})), "windows", windows, keepAll, func(c *jobs.Context[string, int], _ jobs.Window, all []event) error {
				c.Emit(len(all))
				return nil
			}), "counts")
		})
		job := jobtest.Start(t, windowJob(windows, jobs.Watermarks{}))
		in := jobtest.Source[event](job, "in")
		in.Feed(make([]event, 200)...)
		small := job.Snapshot()
		in.Feed(make([]event, 200)...)
		large := job.Snapshot()
		mentions(t, job.Try(func() { job.Restore(large, aggregating) }), "the window no longer collects them")
		job.Restore(small, aggregating)
		job.End()
		inOrder(t, take[int](job, "counts"), 200)
	}
}
