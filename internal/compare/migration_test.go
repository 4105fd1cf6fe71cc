package compare_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func TestWindowsOfAnotherSizeAreComparedByTheirResults(t *testing.T) {
	w := newWorld(1)
	windowed := func(size time.Duration) func(*jobs.Job) {
		return func(j *jobs.Job) {
			timed := numbers(j, w).WithEventTime(func(n int64) jobs.Time { return jobs.Time(n) }, jobs.Watermarks{Milliseconds: true})
			byParity := jobs.KeyBy(timed, func(n int64) int64 { return n % 2 })
			jobs.Collect(byParity, "windows", jobs.Tumbling(size), func(c *jobs.Context[int64, string], window jobs.Window, all []int64) error {
				c.Emit(fmt.Sprint(window.Start, all))
				return nil
			}).To("output", sinkOf[string](w))
		}
	}
	s := start(t, codes{"old": windowed(10 * time.Millisecond), "new": windowed(11 * time.Millisecond)})
	w.release(s, 15)
	c := s.compare(with("new", 50))
	if sink := c.Sinks[0]; c.Same || sink.Same != 2 || sink.OnlyOld != 10 { // the two that were open close as they were
		t.Error(text(c))
	}
	mustSay(t, c, "is not compared")
}

func TestMigratedKeysAreComparedByTheirResults(t *testing.T) {
	w := newWorld(1)
	s := start(t, codes{
		"old": func(j *jobs.Job) { sumsBy(j, w, func(n int64) int64 { return n % 10 }).To("output", sinkOf[int64](w)) },
		"new": func(j *jobs.Job) {
			sums := sumsBy(j, w, func(n int64) string { return fmt.Sprint(n % 10) })
			jobs.MigrateKey(sums, 1, func(old int64) (string, error) { return fmt.Sprint(old), nil }).To("output", sinkOf[int64](w))
		},
	})
	w.release(s, 30)
	c := s.compare(with("new", 50))
	if !c.Same || c.Sinks[0].Same != 50 {
		t.Error(text(c))
	}
	mustSay(t, c, "is not compared")
}

func sumsBy[K any](j *jobs.Job, w *world, key func(int64) K) jobs.Stream[int64] {
	sum := jobs.Value[K, int64]("sum")
	return jobs.Process(jobs.KeyBy(numbers(j, w), key), "sums", func(c *jobs.Context[K, int64], n int64) error {
		sum.Set(c, sum.Get(c)+n)
		c.Emit(sum.Get(c))
		return nil
	}, sum)
}
