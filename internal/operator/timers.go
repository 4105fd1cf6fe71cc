package operator

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// Timers is a set of times for each key.
type Timers struct {
	local *Local
	name  string
	times *store.Collection[struct{}]
	line  *timeline
	// tooLate is those that go by the clock and were set after the end of input. They stay set, but do not fire, or they might never stop.
	tooLate *store.Collection[struct{}]
}

// DeclareTimers declares a state that opens as *Timers.
func DeclareTimers(name string, domain Domain) *State {
	s, nothing := declare[struct{}](name, TimersKind, true)
	s.Stored[0].Sub, s.Stored[0].Setting, s.NeedsWatermarks = codecOf[int64]().Schema(), domain.String(), domain == EventTime
	s.open = func(l *Local) opened {
		state := newState(l, name, true, nothing)
		t := &Timers{local: l, name: name, times: store.NewCollection(l.core.store, state, store.Shape{Kind: store.Numbered}, nothing)}
		t.line = l.core.addAlarm(domain, false, alarm{next: t.next, ring: t.ring})
		if domain == ProcessingTime {
			t.tooLate = store.NewCollection(l.core.store, state, store.Shape{Kind: store.Hidden, Slot: 1}, nothing)
		} else {
			l.core.eventTimers = append(l.core.eventTimers, state)
		}
		state.Load = loadNumbered(nothing, func(time int64, _ struct{}) {
			t.times.Insert(time, struct{}{}, 0)
			t.line.wakeBy(time)
		})
		return t
	}
	return s
}

func deleteTime(times *store.Collection[struct{}], time int64) {
	if p, ok := times.Lookup(time); ok {
		times.Delete(p, 1)
	}
}

// Set sets a timer for the current key, unless it has one at that time.
func (t *Timers) Set(time int64) {
	core := t.local.core
	c := t.local.chain
	if core.onTimer == nil {
		t.local.fail(fault.Permanent(fmt.Errorf("timer %q is set, but the operator has no OnTimer function", t.name)))
	}
	if _, isSet := t.times.Lookup(time); isSet {
		return
	}
	t.times.Insert(time, struct{}{}, 0)
	if t.tooLate != nil && c.ending {
		t.tooLate.Insert(time, struct{}{}, 0)
		core.lacksWakes = true
		return
	}
	t.line.wakeBy(time)
	if t.tooLate == nil && (c.ending || c.overtaken && t.line.time.ringing) {
		t.checkItEnds()
	}
}

// checkItEnds catches a timer that sets the next one for ever. At the end of
// input every event-time timer is due, so only a count can tell.
func (t *Timers) checkItEnds() {
	k := t.local.core
	if k.setAtEnd == 0 {
		for _, timers := range k.eventTimers {
			k.causesAtEnd += timers.Len()
		}
	}
	k.setAtEnd++
	if k.setAtEnd > 1_000_000+100*k.causesAtEnd {
		t.local.fail(fault.Permanent(errors.New(
			"its timers go on setting timers at the end of input; stop setting them once Watermark returns jobs.EndOfTime")))
	}
}

// Delete takes back a timer of the current key, if it has one at that time.
func (t *Timers) Delete(time int64) {
	deleteTime(t.times, time)
	if t.local.core.lacksWakes && t.tooLate != nil {
		deleteTime(t.tooLate, time)
	}
}

func (t *Timers) next(from int64) (int64, bool) {
	if t.tooLate != nil && t.tooLate.Len() > 0 {
		return t.nextInTime(from)
	}
	_, times := t.times.First()
	if len(times) == 0 {
		return 0, false
	}
	return times[0].Order, true
}

func (t *Timers) nextInTime(from int64) (int64, bool) {
	for p, times := t.times.From(from); len(times) > 0; p, times = t.times.Next(p) {
		for _, timer := range times {
			if _, isTooLate := t.tooLate.Lookup(timer.Order); !isTooLate {
				return timer.Order, true
			}
		}
	}
	return 0, false
}

func (t *Timers) ring(time int64) {
	core := t.local.core
	if t.tooLate != nil && t.local.chain.ending {
		core.causesAtEnd++
	}
	deleteTime(t.times, time)
	if core.onTimer != nil {
		t.local.fail(core.onTimer(t.name, time))
	} else {
		t.local.fail(fault.Permanent(fmt.Errorf("timer %q is due, but the operator has no OnTimer function", t.name)))
	}
}
