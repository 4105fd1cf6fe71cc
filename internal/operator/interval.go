package operator

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/weir-io/weir/store"
)

// Interval joins a left record at time t to the right records from t+Lower to t+Upper.
// It keeps each record until the watermark says that no partner can come.
type Interval[L, R any] struct {
	// These must be set before the first record.
	Join      func(L, R) error
	LateLeft  func(L)
	LateRight func(R)

	lower, upper int64
	local        *Local
	kept         *store.Table[waiting[L, R]]
	wakeup       *wakeup
}

// waiting is a key's records on each side, in the order of time.
type waiting[L, R any] struct {
	Left  []timed[L]
	Right []timed[R]
}

type timed[T any] struct {
	Time   int64
	Record T
}

// DeclareInterval declares a state that opens as *Interval[L, R].
func DeclareInterval[L, R any](lower, upper int64) *State {
	const name = "waiting"
	state, kept := declare[waiting[L, R]](name, WindowsKind, true)
	if state.NeedsTimes = true; state.Err == nil {
		state.Stored[0].Setting = fmt.Sprintf("an interval from %s to %s", time.Duration(lower)*time.Millisecond, time.Duration(upper)*time.Millisecond)
	}
	state.open = func(l *Local) opened {
		j := &Interval[L, R]{lower: lower, upper: upper, local: l, kept: table(l, name, store.Shape{}, kept)}
		j.wakeup = newWakeup(l, EventTime, j.forget)
		j.kept.OnLoad = func([]byte) {
			w, _ := j.kept.Peek()
			j.schedule(&w)
		}
		return j
	}
	return state
}

func (j *Interval[L, R]) late() bool {
	c := j.local.chain
	return c.time <= c.watermark
}

// Left takes a record of the left input.
func (j *Interval[L, R]) Left(left L) error {
	if j.late() {
		j.LateLeft(left)
		return nil
	}
	w, _ := j.kept.Edit()
	err := match(j.local.chain, &w.Left, left, w.Right, j.lower, j.upper, j.Join)
	j.schedule(w)
	return err
}

// Right takes a record of the right input.
func (j *Interval[L, R]) Right(right R) error {
	if j.late() {
		j.LateRight(right)
		return nil
	}
	w, _ := j.kept.Edit()
	err := match(j.local.chain, &w.Right, right, w.Left, -j.upper, -j.lower, func(r R, l L) error { return j.Join(l, r) })
	j.schedule(w)
	return err
}

// match keeps the record in hand, and joins it to the others that are within the bounds.
func match[A, B any](c *Chain, own *[]timed[A], record A, others []timed[B], lower, upper int64, join func(A, B) error) error {
	t := c.time
	*own = slices.Insert(*own, after(*own, t), timed[A]{t, record})
	if lower > 0 && t > EndOfTime-lower {
		return nil // its interval lies past the end of time
	}
	first := sort.Search(len(others), func(i int) bool { return others[i].Time >= Later(t, lower) })
	for _, other := range others[first:max(first, after(others, Later(t, upper)))] {
		c.time = max(t, other.Time)
		if err := join(record, other.Record); err != nil {
			return err
		}
	}
	return nil
}

// after returns the index of the first record that is later than t.
func after[T any](records []timed[T], t int64) int {
	return sort.Search(len(records), func(i int) bool { return records[i].Time > t })
}

func (j *Interval[L, R]) schedule(w *waiting[L, R]) {
	if len(w.Left) > 0 {
		j.wakeup.by(Later(w.Left[0].Time, j.upper))
	}
	if len(w.Right) > 0 {
		j.wakeup.by(Later(w.Right[0].Time, -j.lower))
	}
}

func (j *Interval[L, R]) forget() {
	w, _ := j.kept.Edit()
	watermark := j.local.chain.watermark
	w.Left, w.Right = unexpired(w.Left, j.upper, watermark), unexpired(w.Right, -j.lower, watermark)
	if j.schedule(w); len(w.Left)+len(w.Right) == 0 {
		j.kept.Delete()
	}
}

func unexpired[T any](records []timed[T], reach, watermark int64) []timed[T] {
	n := sort.Search(len(records), func(i int) bool { return Later(records[i].Time, reach) > watermark })
	clear(records[:n])
	return records[n:]
}
