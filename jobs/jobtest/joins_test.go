package jobtest_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// twoInputs feeds the sources "left" and "right", and follows their watermarks. A right event's id is negative.
type twoInputs struct {
	arrivals
	job   *jobtest.Job
	marks [2]int64
}

const joinDelay = 6

func twoSources(j *jobs.Job) (left, right jobs.KeyedStream[string, event]) {
	w := jobs.Watermarks{Delay: joinDelay * ms}
	return byKey(timed(j, "left", w)), byKey(timed(j, "right", w))
}

func startTwo(r trial, entry func(*jobs.Job)) *twoInputs {
	return &twoInputs{arrivals{trial: r}, r.start(entry), [2]int64{math.MinInt64, math.MinInt64}}
}

// feed returns the event that it fed, and the watermark that the event met.
func (in *twoInputs) feed() (e event, before int64) {
	e = in.next()
	before = in.watermark()
	side := in.IntN(2)
	e.Key = pick(in.trial, keys[:2]...)
	e.ID *= 1 - 2*side
	jobtest.Source[event](in.job, [...]string{"left", "right"}[side]).Feed(e)
	in.marks[side] = max(in.marks[side], e.Time-joinDelay-1)
	in.disturb(in.job)
	return e, before
}

func (in *twoInputs) watermark() int64 { return min(in.marks[0], in.marks[1]) }

type pair struct {
	Left, Right int
	Time        int64
}

func joinPair(c *jobs.Context[string, pair], left, right event) error {
	c.Emit(pair{left.ID, right.ID, int64(c.Time())})
	return nil
}

func TestCoGroupAndWindowJoinAgreeWithAModel(t *testing.T) {
	trials(t, 20, func(r trial) {
		m := randomWindows(r)
		m.lateness = pick(r, 0, r.Int64N(20))
		in := startTwo(r, func(j *jobs.Job) {
			left, right := twoSources(j)
			report(jobs.CoGroup(left, right, "groups", m.windows(), func(c *fires, w jobs.Window, lefts, rights []event) error {
				if slices.ContainsFunc(lefts, func(e event) bool { return e.ID < 0 }) || slices.ContainsFunc(rights, func(e event) bool { return e.ID > 0 }) {
					return fmt.Errorf("the sides are %v and %v", lefts, rights)
				}
				c.Emit(firing{c.Key(), int64(w.Start), int64(w.End), idsOf(lefts, rights)})
				return nil
			}))
			to(jobs.WindowJoin(left, right, "join", m.windows(), joinPair), "pairs")
		})
		compare := func() {
			var want []pair
			for _, w := range m.fired {
				for _, left := range w.IDs {
					for _, right := range w.IDs {
						if left > 0 && right < 0 {
							want = append(want, pair{left, right, w.End - 1})
						}
					}
				}
			}
			inAnyOrder(r, take[pair](in.job, "pairs"), want...)
			m.compare(r, in.job)
		}
		for range 60 {
			e, _ := in.feed()
			m.add(e)
			m.advance(in.watermark())
			compare()
		}
		in.job.End()
		m.advance(math.MaxInt64)
		compare()
		equal(r, "entries left", in.job.Entries("groups")+in.job.Entries("join"), 0)
	})
}

func intervalJob(lower, upper int64) func(*jobs.Job) {
	return func(j *jobs.Job) {
		left, right := twoSources(j)
		pairs := jobs.IntervalJoin(left, right, "join", time.Duration(lower)*ms, time.Duration(upper)*ms, joinPair)
		to(pairs, "pairs")
		to(jobs.Late[event](pairs), "late")
	}
}

func TestIntervalJoinAgreesWithAModelThatForgetsNothing(t *testing.T) {
	trials(t, 25, func(r trial) {
		lower := r.Int64N(40) - 25
		upper := lower + pick(r, 0, r.Int64N(30), r.Int64N(30))
		in := startTwo(r, intervalJob(lower, upper))
		var seen []event
		for range 70 {
			e, watermark := in.feed()
			if e.Time <= watermark {
				inOrder(r, take[event](in.job, "late"), e)
				continue
			}
			var want []pair
			for _, other := range seen {
				left, right := e, other
				if e.ID < 0 {
					left, right = other, e
				}
				if d := right.Time - left.Time; left.Key == right.Key && left.ID > 0 && right.ID < 0 && lower <= d && d <= upper {
					want = append(want, pair{left.ID, right.ID, max(left.Time, right.Time)})
				}
			}
			seen = append(seen, e)
			inAnyOrder(r, take[pair](in.job, "pairs"), want...)
		}
		jobtest.Source[event](in.job, "left").Watermark(jobs.Time(in.front))
		jobtest.Source[event](in.job, "right").Watermark(jobs.Time(in.front))
		inOrder(r, take[event](in.job, "late"))
		equal(r, "entries left", in.job.Entries("join"), 0)
	})
}

func TestIntervalJoinKeepsItsBoundsAtTheEndsOfTime(t *testing.T) {
	for _, base := range []int64{math.MinInt64 + 1, math.MaxInt64 - 3} {
		for _, bounds := range [][2]int64{{2, 9}, {-9, -2}, {-9, 9}} {
			for _, order := range [][]string{{"left", "right"}, {"right", "left"}} {
				job := jobtest.Start(t, intervalJob(bounds[0], bounds[1]))
				for _, side := range order {
					for id := range 4 {
						jobtest.Source[event](job, side).Feed(event{"a", id, base + int64(id)})
					}
				}
				var want []pair
				for left := range 4 {
					for right := range 4 {
						if d := int64(right - left); bounds[0] <= d && d <= bounds[1] {
							want = append(want, pair{left, right, base + int64(max(left, right))})
						}
					}
				}
				job.End()
				inAnyOrder(t, take[pair](job, "pairs"), want...)
				equal(t, "entries left", job.Entries("join"), 0)
			}
		}
	}
}

func TestAJoinOfTwoTypesHasALateOutputForEach(t *testing.T) {
	job := jobtest.Start(t, func(j *jobs.Job) {
		numbers := from[int64](j, "right").WithEventTime(func(n int64) jobs.Time { return jobs.Time(n) }, jobs.Watermarks{})
		joined := jobs.WindowJoin(byKey(timed(j, "left", jobs.Watermarks{})), jobs.KeyBy(numbers, func(int64) string { return "" }),
			"join", jobs.Tumbling(10*ms), func(*say, event, int64) error { return nil })
		to(jobs.Late[event](joined), "late events")
		to(jobs.Late[int64](joined), "late numbers")
	})
	jobtest.Source[event](job, "left").Feed(event{Time: 50})
	jobtest.Source[int64](job, "right").Feed(50, 1)
	jobtest.Source[event](job, "left").Feed(event{Time: 2})
	inOrder(t, take[int64](job, "late numbers"), 1)
	inOrder(t, take[event](job, "late events"), event{Time: 2})
}

func TestCoProcessSharesStateAndTakesTheLowerWatermark(t *testing.T) {
	sum := jobs.Value[string, int]("sum")
	add := func(side string) func(*say, event) error {
		return func(c *say, e event) error {
			sum.Set(c, sum.Get(c)+e.ID)
			c.Emit(fmt.Sprint(side, c.Key(), sum.Get(c), c.Time(), c.Watermark()))
			return nil
		}
	}
	trials(t, 8, func(r trial) {
		in := startTwo(r, func(j *jobs.Job) {
			left, right := twoSources(j)
			to(jobs.CoProcess(left, right, "both", jobs.CoProcessor[string, event, event, string]{Left: add("left"), Right: add("right")}.Open, sum), "out")
		})
		sums := map[string]int{}
		for range 60 {
			e, watermark := in.feed()
			sums[e.Key] += e.ID
			side := map[bool]string{true: "left", false: "right"}[e.ID > 0]
			inOrder(r, take[string](in.job, "out"), fmt.Sprint(side, e.Key, sums[e.Key], e.Time, watermark))
		}
	})
}
