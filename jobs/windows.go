package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/operator"
)

// Windows says how a key's records are divided into windows. They use event time unless InProcessingTime is called: a
// window fires when the watermark reaches its last millisecond.
//
// A restore may change their size, slide, offset, gap and lateness, but not their kind or their clock. The windows that
// are open then take their records and close as they were. Every other record goes to the new windows.
type Windows struct {
	spec operator.Windows
	err  error
}

// Tumbling returns windows of one size that follow each other, counted from the epoch.
func Tumbling(size time.Duration) Windows { return Sliding(size, size) }

// Sliding returns windows of one size, of which one starts every slide, counted from the epoch.
func Sliding(size, slide time.Duration) Windows {
	err := cmp.Or(checkDuration("the window's size", size, false), checkDuration("the window's slide", slide, false))
	if err == nil && size/slide > operator.MaxOverlap {
		err = fmt.Errorf("with a size of %s and a slide of %s each record is in %d windows, and the limit is %d", size, slide, int64(size/slide), operator.MaxOverlap)
	}
	return Windows{operator.Windows{Size: size.Milliseconds(), Slide: slide.Milliseconds()}, err}
}

// Sessions returns windows that each end when their key has had no record for gap.
// Records that are exactly gap apart are in one session.
func Sessions(gap time.Duration) Windows {
	return Windows{operator.Windows{Shape: operator.SessionWindows, Size: gap.Milliseconds()}, checkDuration("the session's gap", gap, false)}
}

// Counting returns windows of so many records each. At the end of input a key's last one fires with fewer.
func Counting(records int) Windows {
	w := Windows{spec: operator.Windows{Shape: operator.CountWindows, Size: int64(records)}}
	if records < 1 {
		w.err = fmt.Errorf("the window's size, %d records, is not positive", records)
	}
	return w
}

// AllowLateness keeps a window for the given time after it has fired. Each record that it gets in that time fires it
// again, with all that it holds.
//
// A restore that raises the lateness does not bring back windows that have been removed. If the new lateness still
// covers such a window, it starts empty, and fires with only its new records.
func (w Windows) AllowLateness(lateness time.Duration) Windows {
	w.spec.Lateness = lateness.Milliseconds()
	w.err = cmp.Or(w.err, checkDuration("the allowed lateness", lateness, true))
	return w
}

// Offset moves tumbling or sliding windows later, or earlier if it is negative:
// days that begin at midnight in UTC+2 are Tumbling(24*time.Hour).Offset(-2*time.Hour).
func (w Windows) Offset(offset time.Duration) Windows {
	if w.err = cmp.Or(w.err, checkDuration("the window's offset", offset.Abs(), true)); w.err != nil {
		return w
	}
	if slide := w.spec.Slide; slide == 0 {
		w.err = errors.New("only tumbling and sliding windows have an offset")
	} else {
		w.spec.Offset = (offset.Milliseconds()%slide + slide) % slide
	}
	return w
}

// InProcessingTime makes the windows go by the clock. No record is late for them,
// and their results have no event time.
func (w Windows) InProcessingTime() Windows {
	w.spec.Domain = operator.ProcessingTime
	return w
}

func (w Windows) check() error {
	switch byEvent := w.spec.Domain == operator.EventTime && w.spec.Shape != operator.CountWindows; {
	case w.err != nil:
		return w.err
	case w.spec.Size == 0:
		return errors.New("its windows were not made by Tumbling, Sliding, Sessions or Counting")
	case w.spec.Lateness != 0 && !byEvent:
		return errors.New("only windows in event time can allow lateness")
	case w.spec.Shape == operator.CountWindows && w.spec.Domain != operator.EventTime:
		return errors.New("count windows do not go by the clock")
	}
	return nil
}

// Window is the times from Start up to, but not including, End. Those of a count
// window span its records' event times.
type Window struct {
	Start, End Time
}

// Aggregator sums up a window's records as they arrive, so that the window need
// not hold them. An accumulator starts as Acc's zero value, and is a state type.
type Aggregator[In, Acc any] struct {
	// Add takes one more record into the accumulator.
	Add func(acc *Acc, record In) error
	// Merge adds the accumulator of some later records to that of earlier ones. Sessions need it.
	// With it, sliding windows add each record once, and not to each of its windows. MigrateKey merges
	// the windows of two keys with it.
	Merge func(acc *Acc, later Acc) error
}

// Aggregate calls fire with the accumulator of each window when it is due. What
// that emits has the window's last millisecond as its time. See also Late.
func Aggregate[K, In, Acc, Out any](in KeyedStream[K, In], uid string, windows Windows, aggregator Aggregator[In, Acc], fire func(*Context[K, Out], Window, Acc) error) Stream[Out] {
	return withLateSide[In](aggregate(in, uid, windows, aggregator, nil, fire, operator.LateOutput[In]))
}

func withLateSide[In, Out any](out Stream[Out]) Stream[Out] {
	out.origin("").node.Sides = []operator.Side{sideOfType[In](operator.LateSide)}
	return out
}

// Collect is Aggregate for a function that needs all of a window's records.
// Those may outgrow memory while they wait, but must fit in it when their window fires.
func Collect[K, In, Out any](in KeyedStream[K, In], uid string, windows Windows, fire func(*Context[K, Out], Window, []In) error) Stream[Out] {
	collector := Aggregator[In, []In]{
		Add: func(all *[]In, record In) error {
			*all = append(*all, record)
			return nil
		},
		Merge: func(all *[]In, later []In) error {
			*all = append(*all, later...)
			return nil
		},
	}
	count := func(all *[]In) int { return len(*all) }
	return withLateSide[In](aggregate(in, uid, windows, collector, count, fire, operator.LateOutput[In]))
}

// aggregate adds a window operator. count is nil unless the accumulator holds the records themselves.
func aggregate[K, In, Acc, Out any](
	in KeyedStream[K, In], uid string, windows Windows, aggregator Aggregator[In, Acc], count func(*Acc) int,
	fire func(*Context[K, Out], Window, Acc) error, late func(*operator.Local) func(In),
) Stream[Out] {
	j := in.in.job
	id := operator.Identity{UID: uid}
	err := windows.check()
	if err == nil && (aggregator.Add == nil || aggregator.Merge == nil && windows.spec.Shape == operator.SessionWindows) {
		err = errors.New("its aggregator needs Add, and for sessions Merge too")
	}
	if err != nil {
		j.declaring().Refuse(fmt.Errorf("%s: %w", id, err))
	}
	windows.spec.Merges = aggregator.Merge != nil
	windows.spec.Collects = count != nil
	state := operator.DeclareWindows[In, Acc](windows.spec, in.in.codec())
	if windows.spec.Merges && windows.spec.Shape != operator.CountWindows {
		state.MergeBy(operator.MergeWindows(state, operator.WindowFuncs[In, Acc]{Merge: aggregator.Merge, Len: count}))
	}
	out := keyedOperator(in, uid, []State[K]{handle[K]{state}}, func(c *Context[K, Out]) (Processor[K, In, Out], error) {
		windower := operator.Opened[operator.Windower[In, Acc]](c.local, state)
		windower.Bind(operator.WindowFuncs[In, Acc]{
			Add: aggregator.Add, Merge: aggregator.Merge, Len: count, Late: late(c.local),
			Fire: func(first, last int64, acc *Acc) error {
				return fire(c, Window{Time(first), Time(operator.AddTime(last, 1))}, *acc)
			},
		})
		return Processor[K, In, Out]{Process: func(_ *Context[K, Out], record In) error { return windower.Add(record) }}, nil
	})
	node := out.origin("").node
	node.Windows = state
	node.Timeless = windows.spec.Domain == operator.ProcessingTime
	return out
}
