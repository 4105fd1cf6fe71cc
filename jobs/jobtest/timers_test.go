package jobtest_test

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

var byEvent, byClock = jobs.EventTimers[string]("event"), jobs.ProcessingTimers[string]("clock")

type timer struct {
	Key  string
	Time int64
}

func TestTimersFireOnceAndInOrder(t *testing.T) {
	trials(t, 24, func(r trial) {
		domain := r.IntN(2)
		timers := []*jobs.Timers[string]{byClock, byEvent}[domain]
		move := lifetimes[domain].move
		var fired []timer
		// Some timers set another, which may be due already, and some take one back.
		react := func(at int64, set, remove func(int64)) {
			if at%3 == 0 {
				set(at + 4)
			} else if at%5 == 0 {
				remove(at + 2)
			}
		}
		s := &script{onTimer: func(c *say, due jobs.Timer) {
			fired = append(fired, timer{c.Key(), int64(due.Time)})
			react(int64(due.Time), func(at int64) { timers.Set(c, jobs.Time(at)) }, func(at int64) { timers.Delete(c, jobs.Time(at)) })
		}}
		s.Job = r.start(s.with(timers), jobtest.Clock(0))
		s.in().Watermark(0)
		pending := map[timer]bool{}
		now := int64(0)
		compare := func() {
			var want []timer
			for at := now - 100; at <= now; at++ {
				for _, key := range keys {
					if due := (timer{key, at}); pending[due] {
						delete(pending, due)
						want = append(want, due)
						react(at, func(at int64) { pending[timer{key, at}] = true }, func(at int64) { delete(pending, timer{key, at}) })
					}
				}
			}
			got := drain(&fired)
			inAnyOrder(r, got, want...)
			slices.SortStableFunc(got, func(a, b timer) int { return cmp.Compare(a.Key, b.Key) })
			slices.SortStableFunc(want, func(a, b timer) int { return cmp.Compare(a.Key, b.Key) })
			inOrder(r, got, want...)
		}
		for range 70 {
			key := pick(r, keys...)
			s.at(key, now, func(c *say) {
				for range r.IntN(12) {
					at := now + r.Int64N(20) - 2
					if r.IntN(3) > 0 {
						timers.Set(c, jobs.Time(at))
						pending[timer{key, at}] = true
					} else {
						timers.Delete(c, jobs.Time(at))
						delete(pending, timer{key, at})
					}
				}
			})
			compare()
			r.disturb(s.Job)
			step := pick[int64](r, 0, 1, 2, 9)
			move(s, now, now+step)
			now += step
			compare()
		}
		equal(r, "timers left", s.Entries("op"), len(pending))
	})
}

func TestTimersOfAllKeysFireInTheOrderOfTime(t *testing.T) {
	s := startScript(t, byEvent)
	s.onTimer = func(c *say, due jobs.Timer) { c.Emit(fmt.Sprint(due.Name, " ", c.Key(), " ", due.Time, " ", c.Time())) }
	for key, at := range map[string]jobs.Time{"a": 3, "b": jobs.EndOfTime, "c": -5, "d": jobs.StartOfTime + 1} {
		s.at(key, 0, func(c *say) { byEvent.Set(c, at) })
	}
	s.End()
	inOrder(t, take[string](s.Job, "out"), "event d -9223372036854775807 -9223372036854775807", "event c -5 -5", "event a 3 3", "event b 9223372036854775807 9223372036854775807")
}

func TestTimersThatFellDueDuringAStopFireWithoutTheirKeyReturning(t *testing.T) {
	s := startScript(t, byEvent, byClock)
	s.onTimer = func(c *say, due jobs.Timer) { c.Emit(due.Name + " " + c.Key()) }
	s.at("a", 0, func(c *say) {
		byEvent.Set(c, 10)
		byClock.Set(c, c.Now().Add(time.Minute))
	})
	s.Restore(s.Snapshot(), jobtest.Parallelism(4), jobtest.Clock(s.Now().Add(time.Hour)))
	s.at("b", 2*time.Hour.Milliseconds(), func(*say) {})
	rescale(s.Job, 2)
	s.End()
	inOrder(t, take[string](s.Job, "out"), "clock a", "event a")
}

func TestAtTheEndOnlyEventTimersSetOthersThatFire(t *testing.T) {
	for _, restored := range []bool{false, true} {
		s := startScript(t, byEvent, byClock)
		start := s.Now()
		s.onTimer = func(c *say, due jobs.Timer) {
			c.Emit(due.Name)
			if due.Name == "clock" {
				byClock.Set(c, due.Time+1)
			} else if due.Time < 3 {
				byEvent.Set(c, due.Time+1)
			}
		}
		s.at("a", 0, func(c *say) {
			byEvent.Set(c, 1)
			byClock.Set(c, start+1)
			byClock.Set(c, start+2) // which leaves no trace
			byClock.Delete(c, start+2)
		})
		if restored {
			rescale(s.Job, 2)
		}
		s.End()
		inOrder(t, take[string](s.Job, "out"), "event", "event", "event", "clock")
	}
}

func TestATimerThatNeverStopsFailsTheJobAtTheEnd(t *testing.T) {
	s := startScript(t, byEvent)
	s.onTimer = func(c *say, due jobs.Timer) { byEvent.Set(c, due.Time.Add(time.Second)) }
	s.at("a", 0, func(c *say) { byEvent.Set(c, math.MaxInt64-5000) })
	err := s.Try(s.End)
	mentions(t, err, `operator "op", key "a"`, "go on setting timers")
	equal(t, "permanent", jobtest.IsPermanent(err), true)
}

func TestManyTimersMayEachSetSomeOfAnotherNameAtTheEnd(t *testing.T) {
	const first, each = 11_000, 95 // more than a million in all
	next := jobs.EventTimers[string]("next")
	fired := 0
	s := startScript(t, byEvent, next)
	s.onTimer = func(c *say, due jobs.Timer) {
		fired++
		if due.Time%100 < each {
			next.Set(c, due.Time+1)
		}
	}
	s.at("a", 0, func(c *say) {
		for n := range jobs.Time(first) {
			byEvent.Set(c, 100*n)
		}
	})
	s.End()
	equal(t, "timers fired", fired, first*(1+each))
}

func TestMovingATimerWithEveryRecordTakesNoMoreAndMoreMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	// A deadline that is rounded mostly stays where it was.
	for name, step := range map[string]jobs.Time{"later": 1, "to the same time": 0} {
		s := startScript(t, byEvent)
		at := jobs.Time(1000)
		before := heap()
		for range 100 {
			s.at(keys[5], 0, func(c *say) {
				for range 1000 {
					byEvent.Delete(c, at)
					at += step
					byEvent.Set(c, at)
				}
			})
		}
		if grown := heap() - before; grown > 1<<20 {
			t.Errorf("%s: one timer takes %d bytes", name, grown)
		}
		s.onTimer = func(c *say, due jobs.Timer) { c.Emit(fmt.Sprint(due.Time)) }
		s.End()
		inOrder(t, take[string](s.Job, "out"), fmt.Sprint(at))
	}
}

func TestATimerNeedsOnTimer(t *testing.T) {
	job := jobtest.Start(t, func(j *jobs.Job) {
		jobs.Process(byKey(from[event](j, "in")), "op", func(c *say, _ event) error { byClock.Set(c, 0); return nil }, byClock)
	})
	mentions(t, job.Try(func() { jobtest.Source[event](job, "in").Feed(event{}) }), `timer "clock"`, "no OnTimer")
}
