package operator

import "github.com/weir-io/weir/store"

// Domain is a time domain: event time or processing time.
type Domain uint8

// The watermark moves event time, and the clock moves processing time.
const (
	EventTime Domain = iota
	ProcessingTime
)

func (d Domain) String() string { return [...]string{"event time", "processing time"}[d] }

// timerHandler is how a state that acts at certain times takes part in a timeline. Timers, windows, joins and times to
// live each have one. Both functions act on the selected key.
type timerHandler struct {
	// next returns the earliest time at which the state must act, if there is one. The key has already been woken for
	// all times before from.
	next    func(from int64) (int64, bool)
	onTimer func(time int64)
	// ignoresRecords says that a timer which is due and a later record do not affect each other, so their order is
	// free.
	ignoresRecords bool
}

// timeline fires the timers of a group of handlers, across all keys, in the order of time.
type timeline struct {
	*store.Timeline
	service  *timerService
	handlers []timerHandler
	// expires says that the handlers enforce times to live. Unlike other timers, those do not all fire at the end of
	// input.
	expires bool
}

// timerService holds the current time and the timelines of one time domain in a keyed subtask.
type timerService struct {
	core    *keyedCore
	domain  Domain
	current int64
	// lines has the timeline of the expiries first, so that an expiry comes before a timer with the same time.
	lines []*timeline
	// firing says that a handler's onTimer is running.
	firing bool
}

// addTimerHandler registers a handler, and returns the timeline on which its state must schedule wake-ups.
func (k *keyedCore) addTimerHandler(domain Domain, expires bool, a timerHandler) *timeline {
	t := k.timerServiceOf(domain)
	var line *timeline
	for _, other := range t.lines {
		if other.expires == expires {
			line = other
		}
	}
	if line == nil {
		// Tables store these numbers, so they must not change.
		number := 2 * int(domain)
		if expires {
			number++
		}
		line = &timeline{Timeline: k.store.Timeline(number), service: t, expires: expires}
		t.lines = append(t.lines, line)
		if expires {
			t.lines[len(t.lines)-1] = t.lines[0]
			t.lines[0] = line
		}
	}
	line.handlers = append(line.handlers, a)
	return line
}

func (k *keyedCore) timerServiceOf(domain Domain) *timerService {
	if domain == ProcessingTime {
		return &k.processingTime
	}
	return &k.eventTime
}

func (t *timerService) inUse() bool { return len(t.lines) > 0 }

// hasTimers reports whether any handler is registered besides those of times to live.
func (t *timerService) hasTimers() bool { return t.inUse() && !t.lines[len(t.lines)-1].expires }

// wakeBy makes sure that the selected key is woken at the given time or earlier.
func (l *timeline) wakeBy(time int64) {
	l.WakeBy(time)
	if time <= l.service.current {
		l.service.core.overdue = true
	}
}

// limit returns the latest time that is due.
func (l *timeline) limit() int64 {
	switch chain := l.service.core.chain; {
	case l.expires && l.service.domain == EventTime:
		return min(l.service.current, chain.realWatermark())
	case !l.expires && chain.ending:
		return EndOfTime
	}
	return l.service.current
}

// earliestDue returns the timeline whose time, as wake reports it, is the earliest that is due. It returns nil if none
// is due.
func (t *timerService) earliestDue(wake func(*store.Timeline) (int64, bool)) (due *timeline, earliest int64) {
	for _, line := range t.lines {
		if time, ok := wake(line.Timeline); ok && time <= line.limit() && (due == nil || time < earliest) {
			due = line
			earliest = time
		}
	}
	return due, earliest
}

// next returns a lower bound for the time of the earliest timer. It reports false if there are no timers.
func (t *timerService) next() (earliest int64, found bool) {
	for _, line := range t.lines {
		if time, ok := line.Next(); ok && (!found || time < earliest) {
			earliest = time
			found = true
		}
	}
	return earliest, found
}

func (t *timerService) hasDue() bool {
	line, _ := t.earliestDue((*store.Timeline).Next)
	return line != nil
}

// fireSome wakes a few keys that are due, and reports whether there were any.
func (t *timerService) fireSome() (fired bool) {
	core := t.core
	chain := t.core.chain
	for n := 0; n < stepSize && chain.err == nil; n++ {
		line, _ := t.earliestDue((*store.Timeline).Next)
		if line == nil {
			break
		}
		fired = true
		if time, ok := line.Take(); ok {
			line.wake(time)
		}
		if core.overdue || core.store.NeedsBudgetCheck() { // the overdue timer may be in the other domain, so let the caller check both
			break
		}
		if chain.Backlogged() || chain.prioritizesBarrier() { // a timer may be slow, so check after each one
			break
		}
	}
	return fired
}

// fireSelected wakes the selected key ahead of other keys with earlier timers. It reports whether the key was due.
func (t *timerService) fireSelected() bool {
	line, time := t.earliestDue((*store.Timeline).WakeupTime)
	if line == nil || line.ignoresRecords() && len(t.lines) == 1 {
		return false
	}
	line.Cancel()
	line.wake(time)
	return true
}

func (l *timeline) ignoresRecords() bool { return len(l.handlers) == 1 && l.handlers[0].ignoresRecords }

// wake fires the selected key's earliest timer, if that is due at the given time. It then schedules the key's next
// wake-up.
func (l *timeline) wake(time int64) {
	t := l.service
	core := l.service.core
	core.atKey = true
	a, at := l.earliestHandler(time)
	if a != nil && at <= time {
		core.chain.time = at
		if t.domain == ProcessingTime {
			core.chain.clearTime()
		}
		t.firing = true
		a.onTimer(at)
		t.firing = false
		a, at = l.earliestHandler(time)
	}
	if a != nil {
		l.WakeBy(at)
	}
	core.store.FinishKey()
}

func (l *timeline) earliestHandler(from int64) (first *timerHandler, earliest int64) {
	for i := range l.handlers {
		if time, ok := l.handlers[i].next(from); ok && (first == nil || time < earliest) {
			first = &l.handlers[i]
			earliest = time
		}
	}
	return first, earliest
}

// schedule schedules the selected key's wake-up for a state that has just been loaded.
func (l *timeline) schedule(next func(from int64) (int64, bool)) {
	if time, ok := next(StartOfTime); ok {
		l.wakeBy(time)
	}
}
