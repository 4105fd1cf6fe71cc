package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/operator"
)

// either is a record from one of two inputs. With it, an operator with two inputs becomes an operator on their union.
type either[L, R any] struct {
	IsRight bool
	Left    L
	Right   R
}

func connect[K, L, R any](left KeyedStream[K, L], right KeyedStream[K, R]) KeyedStream[K, either[L, R]] {
	lefts := forwarding(left.in, "left", func(e *Emitter[either[L, R]], record L) error {
		e.emit(either[L, R]{Left: record})
		return nil
	})
	rights := forwarding(right.in, "right", func(e *Emitter[either[L, R]], record R) error {
		e.emit(either[L, R]{IsRight: true, Right: record})
		return nil
	})
	return KeyBy(lefts.Union(rights), func(e either[L, R]) K {
		if e.IsRight {
			return right.keyOf(e.Right)
		}
		return left.keyOf(e.Left)
	})
}

func split[C, L, R any](left func(C, L) error, right func(C, R) error) func(C, either[L, R]) error {
	return func(c C, e either[L, R]) error {
		if e.IsRight {
			return right(c, e.Right)
		}
		return left(c, e.Left)
	}
}

// CoProcessor is one subtask of a keyed operator with two inputs.
type CoProcessor[K, L, R, Out any] struct {
	// Left and Right are called with each record of their input. Both are needed.
	Left  func(*Context[K, Out], L) error
	Right func(*Context[K, Out], R) error
	// OnTimer, End and Close are as in Processor.
	OnTimer func(*Context[K, Out], Timer) error
	End     func(*Context[K, Out]) error
	Close   func() error
}

// Open returns p itself, for functions that all subtasks can share.
func (p CoProcessor[K, L, R, Out]) Open(context.Context, Task) (CoProcessor[K, L, R, Out], error) {
	return p, nil
}

// CoProcess is ProcessWith for two inputs, which share each key's state. How they
// interleave is not fixed. The watermark is the lower of those that have event time.
func CoProcess[K, L, R, Out any](
	left KeyedStream[K, L], right KeyedStream[K, R], uid string,
	open func(context.Context, Task) (CoProcessor[K, L, R, Out], error), states ...State[K],
) Stream[Out] {
	return ProcessWith(connect(left, right), uid, func(ctx context.Context, task Task) (Processor[K, either[L, R], Out], error) {
		p, err := open(ctx, task)
		err = checkOpened(err, p.Left != nil && p.Right != nil, "Left or Right")
		return Processor[K, either[L, R], Out]{Process: split(p.Left, p.Right), OnTimer: p.OnTimer, End: p.End, Close: p.Close}, err
	}, states...)
}

// sides is what a window holds of two inputs. Snapshots store the names of this type and its fields.
type sides[L, R any] struct {
	Left  []L
	Right []R
}

// CoGroup calls fire with the records of both inputs in each window. One side
// may be empty, so it also serves for outer joins. See also Late.
func CoGroup[K, L, R, Out any](
	left KeyedStream[K, L], right KeyedStream[K, R], uid string, windows Windows,
	fire func(c *Context[K, Out], w Window, left []L, right []R) error,
) Stream[Out] {
	both := Aggregator[either[L, R], sides[L, R]]{
		Add: func(s *sides[L, R], e either[L, R]) error {
			if e.IsRight {
				s.Right = append(s.Right, e.Right)
			} else {
				s.Left = append(s.Left, e.Left)
			}
			return nil
		},
		Merge: func(s *sides[L, R], later sides[L, R]) error {
			s.Left, s.Right = append(s.Left, later.Left...), append(s.Right, later.Right...)
			return nil
		},
	}
	late := func(l *operator.Local) func(either[L, R]) {
		lateLeft, lateRight := operator.LateOutput[L](l), operator.LateOutput[R](l)
		return func(e either[L, R]) {
			if e.IsRight {
				lateRight(e.Right)
			} else {
				lateLeft(e.Left)
			}
		}
	}
	count := func(s *sides[L, R]) int { return len(s.Left) + len(s.Right) }
	return withLateSides[L, R](aggregate(connect(left, right), uid, windows, both, count, func(c *Context[K, Out], w Window, s sides[L, R]) error {
		return fire(c, w, s.Left, s.Right)
	}, late))
}

func withLateSides[L, R, Out any](out Stream[Out]) Stream[Out] {
	out.origin("").node.Sides = []operator.Side{sideOfType[L](operator.LateSide), sideOfType[R](operator.LateSide)}
	return out
}

// WindowJoin calls join for each pair of a left and a right record that share a
// key and a window, when that fires. See also Late.
func WindowJoin[K, L, R, Out any](
	left KeyedStream[K, L], right KeyedStream[K, R], uid string, windows Windows, join func(*Context[K, Out], L, R) error,
) Stream[Out] {
	return CoGroup(left, right, uid, windows, func(c *Context[K, Out], _ Window, lefts []L, rights []R) error {
		for _, l := range lefts {
			for _, r := range rights {
				if err := join(c, l, r); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// IntervalJoin calls join for each pair of a left and a right record that share
// a key, where the right one's time is from lower to upper after the left one's,
// both included. That happens when the second of them arrives, and what it emits
// has the later of their times. A record at or behind the watermark is Late.
func IntervalJoin[K, L, R, Out any](
	left KeyedStream[K, L], right KeyedStream[K, R], uid string, lower, upper time.Duration, join func(*Context[K, Out], L, R) error,
) Stream[Out] {
	j := left.in.job
	j.millis("the interval's lower bound", lower.Abs(), true)
	j.millis("the interval's upper bound", upper.Abs(), true)
	if lower > upper {
		j.declaring().Refuse(fmt.Errorf("%s: the interval's lower bound, %s, is above its upper bound, %s", operator.Identity{UID: uid}, lower, upper))
	}
	state := operator.DeclareInterval[L, R](lower.Milliseconds(), upper.Milliseconds())
	return withLateSides[L, R](keyedOperator(connect(left, right), uid, []State[K]{handle[K]{state}}, func(c *Context[K, Out]) (Processor[K, either[L, R], Out], error) {
		interval := operator.Opened[*operator.Interval[L, R]](c.local, state)
		interval.Join = func(l L, r R) error { return join(c, l, r) }
		interval.LateLeft = operator.LateOutput[L](c.local)
		interval.LateRight = operator.LateOutput[R](c.local)
		return Processor[K, either[L, R], Out]{Process: split(
			func(_ *Context[K, Out], l L) error { return interval.Left(l) },
			func(_ *Context[K, Out], r R) error { return interval.Right(r) },
		)}, nil
	}))
}
