package jobtest_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

type fires = jobs.Context[string, firing]

func idsOf(events ...[]event) (ids []int) {
	for _, e := range slices.Concat(events...) {
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	return ids
}

func collected(in jobs.Stream[event], uid string, windows jobs.Windows) jobs.Stream[firing] {
	return jobs.Collect(byKey(in), uid, windows, func(c *fires, w jobs.Window, all []event) error {
		c.Emit(firing{c.Key(), int64(w.Start), int64(w.End), idsOf(all)})
		return nil
	})
}

// aggregated gives what collected does, from an accumulator that is changed in place.
func aggregated(in jobs.Stream[event], uid string, windows jobs.Windows) jobs.Stream[firing] {
	return jobs.Aggregate(byKey(in), uid, windows, jobs.Aggregator[event, map[int]bool]{
		Add: func(ids *map[int]bool, e event) error {
			if *ids == nil {
				*ids = map[int]bool{}
			}
			if (*ids)[e.ID] {
				return fmt.Errorf("%+v is added twice", e)
			}
			(*ids)[e.ID] = true
			return nil
		},
		Merge: func(ids *map[int]bool, later map[int]bool) error {
			maps.Copy(*ids, later)
			return nil
		},
	}, func(c *fires, w jobs.Window, ids map[int]bool) error {
		c.Emit(firing{c.Key(), int64(w.Start), int64(w.End), slices.Sorted(maps.Keys(ids))})
		return nil
	})
}

// report sends the windows of a stream to "out", and what is late for them to "late".
func report(fired jobs.Stream[firing]) {
	to(fired, "out")
	to(jobs.Late[event](fired), "late")
}

func windowJob(windows jobs.Windows, w jobs.Watermarks) func(*jobs.Job) {
	return func(j *jobs.Job) { report(collected(timed(j, "in", w), "windows", windows)) }
}

func (m *windowModel) compare(t testing.TB, job *jobtest.Job) {
	t.Helper()
	inAnyOrder(t, take[firing](job, "out"), drain(&m.fired)...)
	inAnyOrder(t, take[event](job, "late"), drain(&m.late)...)
}

func TestEventTimeWindowsAgreeWithAModel(t *testing.T) {
	trials(t, 60, func(r trial) {
		m := randomWindows(r)
		delay := pick(r, 0, r.Int64N(15))
		window := pick(r, collected, aggregated)
		m.lateness = pick(r, 0, r.Int64N(30))
		job := r.start(func(j *jobs.Job) {
			report(window(timed(j, "in", jobs.Watermarks{Delay: time.Duration(delay) * ms}), "windows", m.windows()))
		})
		in := jobtest.Source[event](job, "in")
		input := arrivals{trial: r}
		for range 40 {
			events := make([]event, 1+r.IntN(5))
			for i := range events {
				events[i] = input.next()
				m.add(events[i])
				m.advance(events[i].Time - delay - 1)
			}
			in.Feed(events...)
			r.disturb(job)
			m.compare(r, job)
		}
		m.advance(math.MaxInt64)
		if r.IntN(2) == 0 {
			job.End()
		} else {
			in.Watermark(jobs.Time(input.front + 1000))
		}
		m.compare(r, job)
		equal(r, "entries left", job.Entries("windows"), 0)
	})
}

func TestProcessingTimeWindowsAgreeWithAModel(t *testing.T) {
	trials(t, 30, func(r trial) {
		m := randomWindows(r)
		window := pick(r, collected, aggregated)
		job := r.start(func(j *jobs.Job) { report(window(from[event](j, "in"), "windows", m.windows().InProcessingTime())) })
		for id := range 60 {
			e := event{pick(r, keys...), id, int64(job.Now())}
			m.add(e)
			jobtest.Source[event](job, "in").Feed(e)
			r.disturb(job)
			d := pick(r, 0, 0, 1, 2, 9) * int(ms)
			if r.IntN(20) > 0 {
				job.Advance(time.Duration(d))
			} else {
				job.Restore(job.Snapshot(), jobtest.Clock(job.Now().Add(15*ms)))
			}
			m.advance(int64(job.Now()) - 1)
			m.compare(r, job)
		}
		m.advance(math.MaxInt64)
		if r.IntN(2) == 0 {
			job.End()
		} else {
			job.Advance(time.Second)
		}
		m.compare(r, job)
		equal(r, "entries left", job.Entries("windows"), 0)
	})
}

func TestCountWindowsAgreeWithAModel(t *testing.T) {
	trials(t, 12, func(r trial) {
		size := 1 + r.IntN(6)
		window := pick(r, collected, aggregated)
		job := r.start(func(j *jobs.Job) { report(window(timed(j, "in", jobs.Watermarks{}), "windows", jobs.Counting(size))) })
		input := arrivals{trial: r}
		open := map[string]firing{}
		for range 60 {
			e := input.next()
			jobtest.Source[event](job, "in").Feed(e)
			r.disturb(job)
			w, ok := open[e.Key]
			if !ok {
				w = firing{e.Key, e.Time, e.Time + 1, nil}
			}
			var want []firing
			open[e.Key] = (firing{e.Key, min(w.Start, e.Time), max(w.End, e.Time+1), append(w.IDs, e.ID)})
			if len(w.IDs)+1 == size {
				want = append(want, open[e.Key])
				delete(open, e.Key)
			}
			inOrder(r, take[firing](job, "out"), want...)
		}
		job.End()
		inAnyOrder(r, take[firing](job, "out"), slices.Collect(maps.Values(open))...)
		equal(r, "entries left", job.Entries("windows"), 0)
	})
}

func TestTheResultsOfAWindowAreOnTimeForTheNext(t *testing.T) {
	trials(t, 10, func(r trial) {
		job := r.start(func(j *jobs.Job) {
			small := collected(timed(j, "in", jobs.Watermarks{}), "small", jobs.Tumbling(5*ms))
			report(collected(jobs.FlatMap(small, func(out *jobs.Emitter[event], w firing) error {
				for _, id := range w.IDs {
					out.Emit(event{Key: "all", ID: id})
				}
				return nil
			}), "large", jobs.Tumbling(20*ms)))
		})
		m := &windowModel{size: 20, slide: 20, watermark: math.MinInt64}
		for id := range 70 {
			jobtest.Source[event](job, "in").Feed(event{pick(r, keys...), id, int64(id)})
			m.add(event{"all", id, int64(id)})
			m.advance(int64(id) - 1)
			r.disturb(job)
			m.compare(r, job)
		}
		job.End()
		m.advance(math.MaxInt64)
		m.compare(r, job)
	})
}

func TestSessionsMergeTheLaterIntoTheEarlier(t *testing.T) {
	job := jobtest.Start(t, func(j *jobs.Job) {
		to(jobs.Collect(byKey(timed(j, "in", jobs.Watermarks{Delay: time.Hour})), "windows", jobs.Sessions(10*ms),
			func(c *jobs.Context[string, event], _ jobs.Window, all []event) error {
				for _, e := range all {
					c.Emit(e)
				}
				return nil
			}), "out")
	})
	jobtest.Source[event](job, "in").Feed(event{Time: 20}, event{Time: 0}, event{Time: 10})
	job.End()
	inOrder(t, take[event](job, "out"), event{Time: 0}, event{Time: 20}, event{Time: 10})
}

func TestOverlappingWindowsShareNoRecord(t *testing.T) {
	job := jobtest.Start(t, func(j *jobs.Job) {
		in := from[[]int](j, "in").WithEventTime(func([]int) jobs.Time { return 5 }, jobs.Watermarks{})
		to(jobs.Collect(jobs.KeyBy(in, func([]int) int { return 0 }), "windows", jobs.Sliding(3*ms, ms),
			func(c *jobs.Context[int, int], _ jobs.Window, all [][]int) error {
				all[0][0]++
				c.Emit(all[0][0])
				return nil
			}), "out")
	})
	jobtest.Source[[]int](job, "in").Feed([]int{0})
	job.End()
	inOrder(t, take[int](job, "out"), 1, 1, 1)
}

func TestAWindowThatHadFiredReportsItsNewRecordsAfterWatermarksAreReset(t *testing.T) {
	for _, windows := range []jobs.Windows{jobs.Tumbling(10 * ms), jobs.Sessions(10 * ms)} {
		job := jobtest.Start(t, windowJob(windows.AllowLateness(time.Hour), jobs.Watermarks{}))
		in := jobtest.Source[event](job, "in")
		in.Feed(event{"a", 1, 0}, event{"b", 2, 0})
		in.Watermark(500)
		equal(t, "windows fired", len(take[firing](job, "out")), 2)
		job.Restore(job.Snapshot().ResetWatermarks())
		in.Feed(event{"a", 3, 0})
		in.Watermark(9)
		inOrder(t, take[firing](job, "out"), firing{"a", 0, 10, []int{1, 3}})
		job.End()
		inOrder(t, take[firing](job, "out"))
	}
}

func TestWindowsAtTheEndsOfTimeHoldEachRecord(t *testing.T) {
	const long = 290 * 365 * 24 * time.Hour
	times := []int64{math.MinInt64, math.MinInt64 + 1, math.MinInt64 + 2, math.MinInt64 + 9, -1, 0, math.MaxInt64 - 9, math.MaxInt64 - 1, math.MaxInt64}
	for i, c := range []struct {
		windows jobs.Windows
		each    int // windows that hold a record
	}{
		{jobs.Tumbling(ms), 1}, {jobs.Tumbling(7 * ms).Offset(3 * ms), 1}, {jobs.Tumbling(long).Offset(-ms), 1},
		{jobs.Sliding(14*ms, 7*ms).Offset(5 * ms), 2}, {jobs.Sliding(2*ms, ms), 2}, {jobs.Sliding(long, long/4), 4},
		{jobs.Sessions(ms), 1}, {jobs.Sessions(long), 1}, {jobs.Sessions(3 * ms).AllowLateness(long), 1}, {jobs.Tumbling(3 * ms).AllowLateness(long), 1},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			job := jobtest.Start(t, windowJob(c.windows, jobs.Watermarks{Delay: time.Duration(i%2) * long}))
			for id, at := range times {
				jobtest.Source[event](job, "in").Feed(event{"a", id, at})
				rescale(job, 1+id%3)
			}
			job.End()
			held := make([]int, len(times))
			for _, w := range take[firing](job, "out") {
				for _, id := range w.IDs {
					// The first millisecond counts as the second, and no window can end after the last.
					if at := max(times[id], math.MinInt64+1); at < w.Start || at >= w.End && w.End != math.MaxInt64 {
						t.Errorf("%+v holds time %d", w, times[id])
					}
					held[id]++
				}
			}
			inOrder(t, held, slices.Repeat([]int{c.each}, len(times))...)
			inOrder(t, take[event](job, "late"))
			equal(t, "entries left", job.Entries("windows"), 0)
		})
	}
}
