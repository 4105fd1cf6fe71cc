package operator

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// pane is a key's part of a sliding or tumbling window. Its subkey is the
// window's number: window n starts at n*Slide + Offset. Its alarms follow from
// that, so they are not stored.
type pane[Acc any] struct {
	Fired bool
	Acc   Acc
}

type sliding[In, Acc any] struct {
	windowing[In, Acc]
	records  *codec.Codec[In]
	panes    *store.Table[pane[Acc]]
	alarm    *alarm
	tumbling bool // in event time

	// The last slide that a record fell in, which saves a division.
	newest, from, until int64
}

func declareSliding[In, Acc any](w Windows, records *codec.Codec[In]) *State {
	state, panes := declare[pane[Acc]](windowsState, WindowsKind, true)
	if state.Err == nil {
		state.Stored[0].Sub = codecOf[int64]().Schema()
	}
	state.open = func(l *Local) opened {
		s := &sliding[In, Acc]{windowing: newWindowing[In, Acc](l, w), records: records, tumbling: w.Size == w.Slide && w.Domain == EventTime}
		s.panes, s.alarm = table(l, windowsState, store.Shape{Nested: true}, panes), l.core.newAlarm(w.Domain, s.ring)
		s.alarm.ignoresRecords = w.Lateness == 0 // a window that is due takes no more
		s.panes.OnLoad = func(sub []byte) {
			p, _ := s.panes.Peek()
			_, last := s.bounds(store.NumberOf(sub))
			s.alarm.set(s.nextAlarm(last, p.Fired && last <= s.passed()), sub) // the watermark may have been reset
		}
		return Windower[In, Acc](s)
	}
	return state
}

// bounds returns a window's first and last millisecond, cut to the range of time.
func (s *sliding[In, Acc]) bounds(n int64) (first, last int64) {
	// Multiply at a safe distance from the ends, and then go the rest of the way.
	margin := int64(1)
	if n < 0 {
		margin = -s.Size/s.Slide - 2
	}
	near, rest := (n-margin)*s.Slide, margin*s.Slide+s.Offset
	return Later(near, rest), Later(near, rest+s.Size-1)
}

// locate finds the newest window that starts at or before t, and how far t is into it.
func (s *sliding[In, Acc]) locate(t int64) (n, into int64) {
	if s.from <= t && t < s.until {
		return s.newest, t - s.from
	}
	n, into = t/s.Slide, t%s.Slide-s.Offset
	for ; into < 0; into += s.Slide {
		n--
	}
	if s.newest, s.from, s.until = n, Later(t, -into), Later(t, s.Slide-into); s.from == StartOfTime || s.until == EndOfTime {
		s.until = StartOfTime
	}
	return n, into
}

func (s *sliding[In, Acc]) Add(record In) error {
	if c := s.local.chain; s.tumbling && s.from <= c.time && c.time < s.until && s.line.reached < s.until-1 && !c.ending {
		// The commonest case by far: the one window of the last record, which is still open.
		p, existed := s.panes.SeekNumber(s.newest).Edit()
		if p.Fired = false; !existed {
			sub := store.NumberKey(s.newest)
			s.alarm.set(s.until-1, sub[:])
		}
		return s.WindowFuncs.Add(&p.Acc, record)
	}
	t, taken := s.timeOfRecord(), false
	for n, into := s.locate(t); into < s.Size; n, into = n-1, into+s.Slide {
		last := Later(t, s.Size-1-into)
		if s.expired(last) {
			break // and so have the older ones
		}
		mine := record
		if into+s.Slide < s.Size {
			mine = copyOf(s.local, s.records, record)
		}
		if err := s.addTo(n, Later(t, -into), last, mine); err != nil {
			return err
		}
		if taken = true; n == StartOfTime {
			break
		}
	}
	if !taken && s.expired(t) {
		s.Late(record)
	}
	return nil
}

func (s *sliding[In, Acc]) addTo(n, first, last int64, record In) error {
	sub := store.NumberKey(n)
	p, existed := s.panes.SeekNumber(n).Edit()
	if err := s.WindowFuncs.Add(&p.Acc, record); err != nil {
		return err
	}
	if p.Fired = last <= s.passed(); p.Fired {
		s.fire(first, last, &p.Acc)
	}
	if !existed {
		s.alarm.set(s.nextAlarm(last, p.Fired), sub[:])
	}
	return nil
}

func (s *sliding[In, Acc]) ring(_ int64, sub []byte) {
	first, last := s.bounds(store.NumberOf(sub))
	p, _ := s.panes.Seek(sub).Edit()
	if !p.Fired {
		p.Fired = true
		s.fire(first, last, &p.Acc)
	}
	if s.expired(last) {
		s.panes.Delete()
	} else {
		s.alarm.set(s.nextAlarm(last, true), sub)
	}
}
