package operator

import (
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/codec"
)

// WindowShape is how records are divided into windows.
type WindowShape uint8

// A tumbling window is a sliding one whose slide is its size.
const (
	SlidingWindows WindowShape = iota
	SessionWindows
	CountWindows
)

// Windows says which windows a record belongs to, and how long they take records.
type Windows struct {
	Shape WindowShape
	// Size is a session's gap, or a count window's number of records.
	Size, Slide, Offset, Lateness int64
	Domain                        Domain
	// Merges says that the job's code has Merge, and Collects that an accumulator is the window's records.
	Merges, Collects bool
}

// setting leaves out the lateness, which may change across a restore.
func (w Windows) setting() string {
	text := func(millis int64) time.Duration { return time.Duration(millis) * time.Millisecond }
	var s string
	switch {
	case w.Shape == CountWindows:
		return fmt.Sprintf("windows of %d records", w.Size)
	case w.Shape == SessionWindows:
		s = fmt.Sprintf("sessions with a gap of %s", text(w.Size))
	case w.Size == w.Slide:
		s = fmt.Sprintf("tumbling windows of %s", text(w.Size))
	default:
		s = fmt.Sprintf("sliding windows of %s every %s", text(w.Size), text(w.Slide))
	}
	if w.Offset != 0 {
		s += fmt.Sprintf(", offset by %s,", text(w.Offset))
	}
	return s + " in " + w.Domain.String()
}

// timing is what a store must share with a snapshot to use its tables as they are. Only windows that collect can read parts.
func (w Windows) timing() int64 {
	if w.Collects {
		return -1 - w.Lateness
	}
	return w.Lateness
}

// WindowFuncs is the job's code for a window operator.
type WindowFuncs[In, Acc any] struct {
	Add func(*Acc, In) error
	// Merge is needed for sessions, and for windows that collect.
	Merge func(into *Acc, from Acc) error
	// Len counts the records of a window that collects.
	Len func(*Acc) int
	// Fire receives the first and last millisecond of a window.
	Fire func(first, last int64, acc *Acc) error
	// Late takes a record that no window does.
	Late func(In)
}

// Windower puts the current key's records in their windows.
type Windower[In, Acc any] interface {
	// Bind must be called before the first record.
	Bind(WindowFuncs[In, Acc])
	Add(In) error
}

// windowsState is the name of a window operator's one state.
const windowsState = "windows"

// DeclareWindows declares a state that opens as a Windower[In, Acc].
func DeclareWindows[In, Acc any](w Windows, records *codec.Codec[In]) *State {
	var s *State
	switch w.Shape {
	case SlidingWindows:
		s = declareSliding[In, Acc](w, records)
	case SessionWindows:
		s = declareSessions[In, Acc](w, records)
	case CountWindows:
		s = declareCounted[In, Acc](w, records)
	}
	if s.Err == nil {
		s.Stored[0].Setting = w.setting()
	}
	s.NeedsTimes = w.Shape != CountWindows && w.Domain == EventTime
	return s
}

// windowing is what the kinds of window share.
type windowing[In, Acc any] struct {
	Windows
	WindowFuncs[In, Acc]
	local   *Local
	records *codec.Codec[In]
	time    *timeKeeper
	line    *timeline
	// These are for windows that collect their records.
	parts      *encodedParts
	mergePart  func(into *Acc, encoded []byte) error
	lastRecord In
	// lag is 1 by the clock, which has passed a millisecond only when it shows the next.
	lag int64
}

func newWindowing[In, Acc any](l *Local, w Windows, records *codec.Codec[In]) windowing[In, Acc] {
	common := windowing[In, Acc]{Windows: w, local: l, records: records, time: l.core.timeIn(w.Domain)}
	if w.Domain == ProcessingTime {
		common.lag = 1
	}
	return common
}

func (w *windowing[In, Acc]) Bind(funcs WindowFuncs[In, Acc]) { w.WindowFuncs = funcs }

// timeOfRecord returns the time that places the record in hand.
func (w *windowing[In, Acc]) timeOfRecord() int64 {
	if w.lag != 0 {
		return w.time.reached
	}
	return w.local.chain.time
}

// passed returns the last millisecond that is over.
func (w *windowing[In, Acc]) passed() int64 {
	if w.local.chain.ending {
		return EndOfTime
	}
	return w.time.reached - w.lag
}

func (w *windowing[In, Acc]) expired(last int64) bool { return AddTime(last, w.Lateness) <= w.passed() }

// nextAlarm returns when a window next needs attention: to fire, or to be forgotten.
func (w *windowing[In, Acc]) nextAlarm(last int64, fired bool) int64 {
	if fired {
		last = AddTime(last, w.Lateness)
	}
	return AddTime(last, w.lag)
}

// fire takes the error of gathering acc.
func (w *windowing[In, Acc]) fire(first, last int64, acc *Acc, err error) {
	if w.lag == 0 && w.Shape != CountWindows {
		w.local.chain.time = last
	}
	if err == nil {
		err = w.Fire(first, last, acc)
	}
	w.local.fail(err)
}
