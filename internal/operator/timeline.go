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

// alarm is a state that needs attention at certain times. Both functions act on the selected key.
type alarm struct {
	// next returns the earliest such time, if there is one. The key has been woken for all before from.
	next func(from int64) (int64, bool)
	ring func(time int64)
	// ignoresRecords says that once it is due, no record changes what it does, nor it what a record does.
	ignoresRecords bool
}

// timeline rings the alarms of one kind, key by key, in the order of time.
type timeline struct {
	*store.Timeline
	time   *timeKeeper
	alarms []alarm
	// expires says that its alarms end times to live. The end of input does not bring those forward.
	expires bool
}

// timeKeeper is one domain's time in a keyed subtask.
type timeKeeper struct {
	core    *keyedCore
	domain  Domain
	reached int64
	// lines has that of the expiries first, so that they go first at equal times.
	lines []*timeline
	// ringing says that one of its alarms is being handled.
	ringing bool
}

// addAlarm returns the timeline on which the alarm's state must have its keys woken.
func (k *keyedCore) addAlarm(domain Domain, expires bool, a alarm) *timeline {
	t := k.timeIn(domain)
	var line *timeline
	for _, other := range t.lines {
		if other.expires == expires {
			line = other
		}
	}
	if line == nil {
		// Tables hold these numbers.
		number := 2 * int(domain)
		if expires {
			number++
		}
		line = &timeline{Timeline: k.store.Timeline(number), time: t, expires: expires}
		t.lines = append(t.lines, line)
		if expires {
			t.lines[0], t.lines[len(t.lines)-1] = line, t.lines[0]
		}
	}
	line.alarms = append(line.alarms, a)
	return line
}

func (k *keyedCore) timeIn(domain Domain) *timeKeeper {
	if domain == ProcessingTime {
		return &k.byClock
	}
	return &k.byEvent
}

func (t *timeKeeper) inUse() bool { return len(t.lines) > 0 }

// hasTimers reports whether it has alarms that are no expiries.
func (t *timeKeeper) hasTimers() bool { return t.inUse() && !t.lines[len(t.lines)-1].expires }

// wakeBy has the selected key woken at a time, or earlier.
func (l *timeline) wakeBy(time int64) {
	l.WakeBy(time)
	if time <= l.time.reached {
		l.time.core.overdue = true
	}
}

// limit returns the latest time that is due.
func (l *timeline) limit() int64 {
	switch chain := l.time.core.chain; {
	case l.expires && l.time.domain == EventTime:
		return min(l.time.reached, chain.realWatermark())
	case !l.expires && chain.ending:
		return EndOfTime
	}
	return l.time.reached
}

// earliestDue returns the line for which wake gives the earliest time that is due, or nil.
func (t *timeKeeper) earliestDue(wake func(*store.Timeline) (int64, bool)) (due *timeline, earliest int64) {
	for _, line := range t.lines {
		if time, ok := wake(line.Timeline); ok && time <= line.limit() && (due == nil || time < earliest) {
			due = line
			earliest = time
		}
	}
	return due, earliest
}

// next returns a time that is not after its earliest alarm, unless it has none.
func (t *timeKeeper) next() (earliest int64, found bool) {
	for _, line := range t.lines {
		if time, ok := line.Next(); ok && (!found || time < earliest) {
			earliest = time
			found = true
		}
	}
	return earliest, found
}

func (t *timeKeeper) hasDue() bool {
	line, _ := t.earliestDue((*store.Timeline).Next)
	return line != nil
}

// ringSome wakes a few keys that are due, and reports whether there were any.
func (t *timeKeeper) ringSome() (rang bool) {
	core, chain := t.core, t.core.chain
	for n := 0; n < stride && chain.err == nil; n++ {
		line, _ := t.earliestDue((*store.Timeline).Next)
		if line == nil {
			break
		}
		rang = true
		if time, ok := line.Take(); ok {
			line.wake(time)
		}
		if core.overdue || core.store.NeedsBudgetCheck() { // what is overdue may be in the other domain
			break
		}
		if chain.Backlogged() || chain.isHurried() { // an alarm may be slow
			break
		}
	}
	return rang
}

// ringSelected wakes the selected key out of turn, and reports whether it was due.
func (t *timeKeeper) ringSelected() bool {
	line, time := t.earliestDue((*store.Timeline).WakeupTime)
	if line == nil || line.ignoresRecords() && len(t.lines) == 1 {
		return false
	}
	line.Cancel()
	line.wake(time)
	return true
}

func (l *timeline) ignoresRecords() bool { return len(l.alarms) == 1 && l.alarms[0].ignoresRecords }

// wake rings the selected key's earliest alarm if that is due at the time, and has the key woken for the next.
func (l *timeline) wake(time int64) {
	t := l.time
	core := l.time.core
	core.atKey = true
	a, at := l.earliestAlarm(time)
	if a != nil && at <= time {
		core.chain.time = at
		if t.domain == ProcessingTime {
			core.chain.untimed()
		}
		t.ringing = true
		a.ring(at)
		t.ringing = false
		a, at = l.earliestAlarm(time)
	}
	if a != nil {
		l.WakeBy(at)
	}
	core.store.FinishKey()
}

func (l *timeline) earliestAlarm(from int64) (first *alarm, earliest int64) {
	for i := range l.alarms {
		if time, ok := l.alarms[i].next(from); ok && (first == nil || time < earliest) {
			first = &l.alarms[i]
			earliest = time
		}
	}
	return first, earliest
}

// schedule has the selected key woken for the next alarm of a state that has been loaded.
func (l *timeline) schedule(next func(from int64) (int64, bool)) {
	if time, ok := next(StartOfTime); ok {
		l.wakeBy(time)
	}
}
