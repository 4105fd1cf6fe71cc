package jobtest_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// generations models an operator whose windows have changed. The last are its present ones.
type generations []*windowModel

func (g generations) present() *windowModel { return g[len(g)-1] }

func (g generations) add(e event) {
	for _, former := range g[:len(g)-1] {
		if former.addIfOpen(e) {
			return
		}
	}
	g.present().add(e)
}

func (m *windowModel) addIfOpen(e event) (added bool) {
	for i, w := range m.live {
		switch {
		case w.Key != e.Key:
		case m.slide == 0 && w.Start <= e.Time+m.size && e.Time <= w.End:
			m.add(e)
			return true
		case m.slide > 0 && w.Start <= e.Time && e.Time < w.End:
			m.live[i].IDs = slices.Concat(w.IDs, []int{e.ID})
			if m.due(w) {
				m.fired = append(m.fired, m.live[i])
			}
			added = true
		}
	}
	return added
}

func (g generations) advance(watermark int64) {
	for _, m := range g {
		m.advance(watermark)
	}
}

func (g generations) compare(t testing.TB, job *jobtest.Job) {
	t.Helper()
	for _, former := range g[:len(g)-1] {
		g.present().fired = append(g.present().fired, drain(&former.fired)...)
	}
	g.present().compare(t, job)
}

// resized returns other windows of the same kind.
func (m *windowModel) resized(r trial) *windowModel {
	for {
		next := randomWindows(r)
		next.lateness = m.lateness
		next.watermark = m.watermark
		if (next.slide == 0) == (m.slide == 0) && next.windows() != m.windows() {
			return next
		}
	}
}

func TestWindowsThatChangeTheirSizeAgreeWithAModel(t *testing.T) {
	trials(t, 80, func(r trial) {
		g := generations{randomWindows(r)}
		g[0].lateness = pick(r, 0, r.Int64N(30))
		delay := pick(r, 0, r.Int64N(15))
		window := pick(r, collected, aggregated)
		entry := func(j *jobs.Job) {
			report(window(timed(j, "in", jobs.Watermarks{Delay: time.Duration(delay) * ms}), "windows", g.present().windows()))
		}
		job := r.start(entry)
		in := jobtest.Source[event](job, "in")
		input := arrivals{trial: r}
		someKeys := keys[:pick(r, 1, 2, len(keys))]
		for range 40 {
			events := make([]event, 1+r.IntN(5))
			for i := range events {
				events[i] = input.next()
				events[i].Key = pick(r, someKeys...)
				g.add(events[i])
				g.advance(events[i].Time - delay - 1)
			}
			in.Feed(events...)
			r.disturb(job)
			g.compare(r, job)
			if r.IntN(4) == 0 {
				snapshot := job.Snapshot()
				g = append(g, g.present().resized(r))
				job.Restore(pick(r, func() *jobtest.Snapshot { return snapshot }, snapshot.Loaded)(), r.layout()...)
			}
		}
		g.advance(math.MaxInt64)
		job.End()
		g.compare(r, job)
		equal(r, "entries left", job.Entries("windows"), 0)
	})
}

func TestOldWindowsCloseAsTheyWereWhileNewOnesBegin(t *testing.T) {
	job := jobtest.Start(t, windowJob(jobs.Tumbling(10*ms), jobs.Watermarks{}))
	in := jobtest.Source[event](job, "in")
	in.Feed(event{"a", 1, 2})
	job.Restore(job.Snapshot(), jobtest.Upgrade(windowJob(jobs.Tumbling(30*ms), jobs.Watermarks{})))
	in.Feed(event{"a", 2, 5}, event{"b", 3, 6})
	rescale(job, 3)
	in.Feed(event{"a", 4, 9}, event{"a", 5, 10})
	inOrder(t, take[firing](job, "out"), firing{"a", 0, 10, []int{1, 2, 4}})

	rescale(job, 2)
	job.End()
	inAnyOrder(t, take[firing](job, "out"), firing{"a", 0, 30, []int{5}}, firing{"b", 0, 30, []int{3}})
}

func TestAnOpenCountWindowKeepsItsSize(t *testing.T) {
	job := jobtest.Start(t, windowJob(jobs.Counting(3), jobs.Watermarks{}))
	in := jobtest.Source[event](job, "in")
	in.Feed(event{"a", 1, 1}, event{"a", 2, 2}, event{"b", 3, 3})
	job.Restore(job.Snapshot(), jobtest.Upgrade(windowJob(jobs.Counting(2), jobs.Watermarks{})))
	rescale(job, 2)
	in.Feed(event{"a", 4, 4}, event{"a", 5, 5}, event{"a", 6, 6}, event{"a", 7, 7}, event{"b", 8, 8})
	inOrder(t, take[firing](job, "out"), firing{"a", 1, 5, []int{1, 2, 4}}, firing{"a", 5, 7, []int{5, 6}})
	job.End()
	inAnyOrder(t, take[firing](job, "out"), firing{"a", 7, 8, []int{7}}, firing{"b", 3, 9, []int{3, 8}})
}

func TestOldWindowsByTheClockCloseAtTheirTime(t *testing.T) {
	clocked := func(size time.Duration) func(*jobs.Job) {
		return windowJob(jobs.Tumbling(size).InProcessingTime(), jobs.Watermarks{})
	}
	job := jobtest.Start(t, clocked(10*ms), jobtest.Clock(0))
	in := jobtest.Source[event](job, "in")
	in.Feed(event{Key: "a", ID: 1})
	job.Restore(job.Snapshot(), jobtest.Upgrade(clocked(4*ms)))
	job.Advance(9 * ms)
	in.Feed(event{Key: "a", ID: 2})
	job.Advance(ms)
	inOrder(t, take[firing](job, "out"), firing{"a", 0, 10, []int{1, 2}})
	in.Feed(event{Key: "a", ID: 3})
	job.Advance(2 * ms)
	inOrder(t, take[firing](job, "out"), firing{"a", 8, 12, []int{3}})
}

func TestLargeOldWindowsCloseWholeAndThenLeaveTheSnapshot(t *testing.T) {
	trials(t, 4, func(r trial) {
		job := r.start(windowJob(jobs.Tumbling(10*ms), jobs.Watermarks{}))
		in := jobtest.Source[event](job, "in")
		var old, later []event
		for id := range 3000 {
			old = append(old, event{"a", id, 1})
			later = append(later, event{"a", id, 25})
		}
		in.Feed(old[:2000]...)
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(windowJob(jobs.Tumbling(20*ms), jobs.Watermarks{})))...)
		in.Feed(old[2000:]...)
		job.Restore(job.Snapshot(), r.layout()...)
		in.Feed(later[:1000]...)
		inOrder(r, take[firing](job, "out"), firing{"a", 0, 10, idsOf(old)})

		job.Restore(job.Snapshot(), r.layout()...)
		mentions(r, job.Try(func() { job.Restore(job.Snapshot(), jobtest.Drop("windows/former-windows-1")) }), "names nothing")
		job.Restore(job.Snapshot(), jobtest.Upgrade(windowJob(jobs.Tumbling(7*ms), jobs.Watermarks{})))
		in.Feed(later[1000:]...)
		job.Restore(job.Snapshot(), r.layout()...)
		job.End()
		inOrder(r, take[firing](job, "out"), firing{"a", 20, 40, idsOf(later)})
	})
}

func TestWindowsThatAreStillToCloseAreNotGivenUpInSilence(t *testing.T) {
	job := jobtest.Start(t, windowJob(jobs.Tumbling(10*ms), jobs.Watermarks{}))
	jobtest.Source[event](job, "in").Feed(event{"a", 1, 2})
	job.Restore(job.Snapshot(), jobtest.Upgrade(windowJob(jobs.Tumbling(30*ms), jobs.Watermarks{})))
	sessions := jobtest.Upgrade(windowJob(jobs.Sessions(ms), jobs.Watermarks{}))
	err := job.Try(func() { job.Restore(job.Snapshot(), sessions, jobtest.Drop("windows/windows")) })
	mentions(t, err, `state "former-windows-1"`, "not their kind", "--drop windows/former-windows-1")
	job.Restore(job.Snapshot(), sessions, jobtest.Drop("windows/windows", "windows/former-windows-1"))
	equal(t, "entries", job.Entries("windows"), 0)
}

func TestOldWindowsTakeANewTypeOfRecord(t *testing.T) {
	type wider struct {
		Note string
		ID   int
		Key  string
		Time int64
	}
	job := jobtest.Start(t, windowJob(jobs.Tumbling(10*ms), jobs.Watermarks{}))
	in := jobtest.Source[event](job, "in")
	in.Feed(event{"a", 1, 2})
	job.Restore(job.Snapshot(), jobtest.Upgrade(windowJob(jobs.Tumbling(20*ms), jobs.Watermarks{})))
	in.Feed(event{"a", 2, 3}, event{"b", 3, 3})
	job.Restore(job.Snapshot(), jobtest.Upgrade(func(j *jobs.Job) {
		widened := jobs.FlatMap(timed(j, "in", jobs.Watermarks{}), func(out *jobs.Emitter[wider], e event) error {
			out.Emit(wider{ID: e.ID, Key: e.Key})
			return nil
		})
		to(jobs.Collect(jobs.KeyBy(widened, func(w wider) string { return w.Key }), "windows", jobs.Tumbling(30*ms), func(c *fires, w jobs.Window, all []wider) error {
			c.Emit(firing{c.Key(), int64(w.Start), int64(w.End), idsAsTheyCame(all, func(w wider) int { return w.ID })})
			return nil
		}), "out")
	}))
	job.End()
	inAnyOrder(t, take[firing](job, "out"), firing{"a", 0, 10, []int{1, 2}}, firing{"b", 0, 20, []int{3}})
}
