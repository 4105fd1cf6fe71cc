package operator

import "github.com/weir-io/weir/store"

// Domain is a way of telling time.
type Domain uint8

// The watermark moves event time, and the clock moves processing time.
const (
	EventTime Domain = iota
	ProcessingTime
)

func (d Domain) String() string { return [...]string{"event time", "processing time"}[d] }

// timeline rings the alarms of one domain in order.
type timeline struct {
	core    *keyedCore
	agenda  *store.Agenda
	alarms  []*alarm
	reached int64
	isClock bool
	// ringing says that one of its alarms is being handled.
	ringing bool
	// stale counts the reminders that are known to apply no more.
	stale int64
}

// alarm is a kind of reminder, and what to do when one is due.
type alarm struct {
	line  *timeline
	owner uint16
	// ring is called with the reminder's key selected.
	ring func(time int64, sub []byte)
	// applies, if set, tells whether ring would do anything.
	applies func(time int64) bool
	// keeps says that the end of input does not bring it forward, if it goes by the clock.
	keeps bool
	// ignoresRecords says that once it is due, no record changes what it does, nor it what a record does.
	ignoresRecords bool
}

func (k *keyedCore) newAlarm(domain Domain, ring func(time int64, sub []byte)) *alarm {
	line := &k.byEvent
	if domain == ProcessingTime {
		line = &k.byClock
	}
	a := &alarm{line: line, owner: uint16(len(line.alarms)), ring: ring}
	line.alarms = append(line.alarms, a)
	return a
}

// set has the alarm ring for the selected key. Once the input has ended, those
// that go by the clock ring only if they were set before, or they might never stop.
func (a *alarm) set(time int64, sub []byte) {
	l := a.line
	if l.isClock && l.core.chain.ending {
		return
	}
	l.agenda.Add(store.Reminder{Time: time, Owner: a.owner, Sub: sub})
	if time <= l.reached {
		l.core.overdue = true
	}
}

func (l *timeline) inUse() bool { return len(l.alarms) > 0 }

// ringSome rings a few alarms that are due, and reports whether there were any.
func (l *timeline) ringSome() (rang bool) {
	chain := l.core.chain
	for n := 0; n < stride && chain.err == nil && l.inUse(); n++ {
		if next, ok := l.agenda.Next(); !ok || next > l.reached && !chain.ending {
			break
		}
		r, err := l.agenda.Take()
		if rang = true; err != nil {
			chain.failAnywhere(l.core.id, err)
		} else if a := l.alarms[r.Owner]; r.Time <= l.reached || !a.keeps {
			if chain.time = r.Time; l.isClock {
				chain.untimed()
			}
			l.core.atKey, l.ringing = true, true
			a.ring(r.Time, r.Sub)
			l.ringing = false
			l.core.store.Settle()
		}
		if l.core.overdue || l.core.store.Swollen() { // what is overdue may be in the other domain
			break
		}
		if chain.Backlogged() || chain.isHurried() { // an alarm may be slow
			break
		}
	}
	if !rang && l.stale > max(l.agenda.Len()/2, 1024) {
		l.weed()
	}
	return rang
}

// weed keeps a job that moves its timers with every record from piling up reminders.
func (l *timeline) weed() {
	l.stale = 0
	l.agenda.Weed(func(r store.Reminder) bool {
		l.core.chore()
		a := l.alarms[r.Owner]
		return a.applies == nil || a.applies(r.Time)
	})
}

// wakeup is an alarm of which each key has one at most, for state that can work out its own next time.
type wakeup struct {
	alarm *alarm
	at    *store.Table[int64]
}

func newWakeup(l *Local, domain Domain, wake func()) *wakeup {
	w := &wakeup{at: table(l, "wakeups", store.Shape{Derived: true}, codecOf[int64]())}
	w.alarm = l.core.newAlarm(domain, func(time int64, _ []byte) {
		if at, ok := w.at.Peek(); ok && at == time {
			w.at.Delete()
			wake()
		}
	})
	return w
}

// by has the selected key woken at time, or earlier.
func (w *wakeup) by(time int64) {
	if at, ok := w.at.Peek(); !ok || time < at {
		w.at.Set(time)
		w.alarm.set(time, nil)
	}
}
