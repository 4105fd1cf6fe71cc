package operator_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/jobs"
)

// A slowTimerJob declares an operator whose timers or windows call fire, and whose records call note.
type slowTimerJob func(in jobs.KeyedStream[int64, int64], note, fire func(key int64, what string))

func slowTimers(in jobs.KeyedStream[int64, int64], note, fire func(int64, string)) {
	timers := jobs.EventTimers[int64]("timers")
	jobs.ProcessWith(in, "op", jobs.Processor[int64, int64, int]{
		Process: func(c *jobs.Context[int64, int], n int64) error {
			note(c.Key(), fmt.Sprint("record ", n, c.Watermark()))
			timers.Set(c, c.Time()+jobs.Time(n%11))
			timers.Delete(c, c.Time()+3)
			return nil
		},
		OnTimer: func(c *jobs.Context[int64, int], timer jobs.Timer) error {
			fire(c.Key(), fmt.Sprint("timer ", timer.Time))
			if timer.Time%4 == 0 {
				timers.Set(c, timer.Time+1)
			}
			return nil
		},
	}.Open, timers)
}

func slowWindows(windows jobs.Windows) slowTimerJob {
	return func(in jobs.KeyedStream[int64, int64], _, fire func(int64, string)) {
		jobs.Collect(in, "op", windows, func(c *jobs.Context[int64, int], w jobs.Window, all []int64) error {
			fire(c.Key(), fmt.Sprint(w, all))
			return nil
		})
	}
}

// traceKeys returns what happens to each key, and how many timers fired while a barrier waited. Each takes a second.
func traceKeys(t *testing.T, seed uint64, declare slowTimerJob, prioritizes bool) (trace map[int64][]string, firedAhead int) {
	random := rand.New(rand.NewPCG(seed, 2))
	input := scriptedSource{{Split: "b", Finished: true}}
	for now := int64(100); len(input) < 20; {
		b := jobs.Batch[int64, int]{Split: "a"}
		for range random.IntN(30) {
			now += random.Int64N(3)
			b.Records = append(b.Records, now-random.Int64N(12))
		}
		input = append(input, b)
	}
	var p *pair
	var waiting bool
	trace = map[int64][]string{}
	note := func(key int64, what string) { trace[key] = append(trace[key], what) }
	p = startPair(t, input, func(in jobs.Stream[int64]) {
		declare(jobs.KeyBy(in, func(n int64) int64 { return n % 13 }), note, func(key int64, what string) {
			note(key, what)
			p.now += 1000
			if waiting {
				firedAhead++
			}
		})
	})
	for range input {
		waiting = random.IntN(4) > 0
		if waiting && prioritizes {
			p.next.PrioritizeBarrier()
		} else {
			p.next.EndBarrierPriority()
		}
		p.read()
	}
	waiting = false
	p.next.EndBarrierPriority()
	p.next.ExpectBarrier(true)
	p.work(p.next)
	return trace, firedAhead
}

func TestPrioritizingABarrierChangesNothingForAnyKey(t *testing.T) {
	const ms = time.Millisecond
	for name, declare := range map[string]slowTimerJob{
		"timers":   slowTimers,
		"sliding":  slowWindows(jobs.Sliding(10*ms, 5*ms)),
		"lateness": slowWindows(jobs.Tumbling(10 * ms).AllowLateness(5 * ms)),
		"sessions": slowWindows(jobs.Sessions(14 * ms).AllowLateness(2 * ms)),
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(30) {
				want, all := traceKeys(t, seed, declare, false)
				got, some := traceKeys(t, seed, declare, true)
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d: got\n%v\nwant\n%v", seed, got, want)
				}
				if some >= all {
					t.Fatalf("seed %d: %d of %d timers fired ahead of barriers", seed, some, all)
				}
			}
		})
	}
}

func TestTheNextChainWaitsForPostponedWindows(t *testing.T) {
	var p *pair
	input := scriptedSource{{Split: "b", Finished: true}, {Split: "a", Records: []int64{1, 2, 3}}, {Split: "a", Records: []int64{100}}}
	p = startPair(t, input, func(in jobs.Stream[int64]) {
		slowWindows(jobs.Tumbling(10*time.Millisecond))(byValue(in), nil, func(int64, string) { p.now += 1000 })
	})
	p.read()
	p.read()
	p.next.PrioritizeBarrier()
	p.read()
	mustPass := func(c *operator.Chain, want int64) {
		t.Helper()
		if got, _ := c.Progress(); got != want {
			t.Errorf("the chain passes on the watermark %d, want %d", got, want)
		}
	}
	mustPass(p.next, 2)
	p.next.EndBarrierPriority()
	p.work(p.next)
	mustPass(p.next, 99)
}
