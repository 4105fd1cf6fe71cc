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
	set   *store.Table[struct{}]
	alarm *alarm
	// tooLate is those that go by the clock and were set after the end of input. They stay
	// set, but do not fire, even if a reminder is left from an earlier one at their time.
	tooLate *store.Table[struct{}]
}

// DeclareTimers declares a state that opens as *Timers.
func DeclareTimers(name string, domain Domain) *State {
	s, nothing := declare[struct{}](name, TimersKind, true)
	s.Stored[0].Sub, s.Stored[0].Setting, s.NeedsWatermarks = codecOf[int64]().Schema(), domain.String(), domain == EventTime
	s.open = func(l *Local) opened {
		t := &Timers{local: l, name: name, set: table(l, name, store.Shape{Nested: true}, nothing)}
		t.alarm = l.core.newAlarm(domain, t.ring)
		t.alarm.applies = t.isSet
		if domain == ProcessingTime {
			t.tooLate = table(l, name, store.Shape{Nested: true, Derived: true}, nothing)
		} else {
			l.core.eventTimers = append(l.core.eventTimers, t)
		}
		t.set.OnLoad = func(sub []byte) { t.alarm.set(store.NumberOf(sub), nil) }
		return t
	}
	return s
}

func (t *Timers) isSet(time int64) bool {
	_, ok := t.set.SeekNumber(time).Peek()
	return ok
}

// Set sets a timer for the current key, unless it has one at that time.
func (t *Timers) Set(time int64) {
	if t.local.core.onTimer == nil {
		t.local.fail(fault.Permanent(fmt.Errorf("timer %q is set, but the operator has no OnTimer function", t.name)))
	}
	if t.isSet(time) {
		return
	}
	t.set.Set(struct{}{})
	t.alarm.set(time, nil)
	switch c := t.local.chain; {
	case t.tooLate != nil && c.ending:
		t.tooLate.SeekNumber(time).Set(struct{}{})
	case t.tooLate == nil && (c.ending || c.overtaken && t.alarm.line.ringing):
		t.checkItEnds()
	}
}

// checkItEnds catches a timer that sets the next one for ever. At the end of
// input every event-time timer is due, so only a count can tell.
func (t *Timers) checkItEnds() {
	k := t.local.core
	if k.setAtEnd == 0 {
		for _, timers := range k.eventTimers {
			k.causesAtEnd += timers.set.Len()
		}
	}
	if k.setAtEnd++; k.setAtEnd > 1_000_000+100*k.causesAtEnd {
		t.local.fail(fault.Permanent(errors.New(
			"its timers go on setting timers at the end of input; stop setting them once Watermark returns jobs.EndOfTime")))
	}
}

// Delete takes back a timer of the current key, if it has one at that time.
func (t *Timers) Delete(time int64) {
	if t.isSet(time) {
		t.set.Delete()
		t.alarm.line.stale++
	}
}

func (t *Timers) ring(time int64, _ []byte) {
	if !t.isSet(time) {
		t.alarm.line.stale = max(t.alarm.line.stale-1, 0)
		return
	}
	if t.tooLate != nil && t.local.chain.ending {
		if _, ok := t.tooLate.SeekNumber(time).Peek(); ok {
			return
		}
		t.local.core.causesAtEnd++
	}
	t.set.Delete()
	if onTimer := t.local.core.onTimer; onTimer != nil {
		t.local.fail(onTimer(t.name, time))
	} else {
		t.local.fail(fault.Permanent(fmt.Errorf("timer %q is due, but the operator has no OnTimer function", t.name)))
	}
}
