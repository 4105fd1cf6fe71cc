package store

import (
	"math"
	"slices"
	"unsafe"
)

// Timelines is how many a store may have.
const Timelines = 4

// Timeline wakes keys in the order of time. A key has one wake-up on it at most, which lies in its row.
// That may be earlier than needed, so a timer that moves later costs nothing: its key is woken, and asks again.
//
// A queue has the wake-ups of the rows in memory, and each table lists those of its own rows in the order of time.
type Timeline struct {
	store  *Store
	number int
	flag   uint8
	offset uintptr
	queue  timerQueue
	saved  savedWakes
	taken  int64 // the time of the last wake-up
}

// Timeline returns the store's timeline with a number, which has one meaning in all of a job's tables. The first call for it must precede Open.
func (s *Store) Timeline(number int) *Timeline {
	at, found := slices.BinarySearchFunc(s.timelines, number, func(l *Timeline, n int) int { return l.number - n })
	if !found {
		l := &Timeline{store: s, number: number, flag: firstWake << number, offset: addField[int64](&s.main.layout), taken: math.MinInt64}
		l.saved = savedWakes{line: l, byShard: make([]*wakeCursor, s.config.Owned.Len())}
		s.timelines = slices.Insert(s.timelines, at, l)
	}
	return s.timelines[at]
}

func (l *Timeline) wakeOf(row *header) *int64 { return field[int64](row, l.offset) }

// Wake returns the time at which the selected key will be woken, if it will be.
func (l *Timeline) Wake() (int64, bool) {
	row := l.store.main.row
	return *l.wakeOf(row), row.flags&l.flag != 0
}

// WakeBy has the selected key woken at a time, or earlier, unless it has no state by then.
func (l *Timeline) WakeBy(time int64) {
	if row := l.store.main.row; row.flags&l.flag == 0 || time < *l.wakeOf(row) {
		l.wakeAt(time)
	}
}

func (l *Timeline) wakeAt(time int64) {
	set := &l.store.main
	row := set.edit()
	l.enqueue(row, set.selectedID(), time)
}

func (l *Timeline) enqueue(row *header, id uint32, time int64) {
	row.flags |= l.flag
	*l.wakeOf(row) = time
	l.queue.push(timer{time, id})
	l.store.bytes += timerBytes
	// The timers of rows that were deleted, evicted or woken earlier stay in the queue.
	if set := &l.store.main; l.queue.len > 2*set.live+int(set.highWater)/8+1024 {
		l.requeue()
	}
}

// requeue makes the queue anew from the rows.
func (l *Timeline) requeue() {
	set := &l.store.main
	l.store.bytes -= timerBytes * int64(l.queue.len)
	l.queue = timerQueue{last: l.queue.last}
	for id := range set.highWater {
		if row := set.at(id); row.flags&l.flag != 0 {
			l.queue.push(timer{*l.wakeOf(row), id})
		}
	}
	l.store.bytes += timerBytes * int64(l.queue.len)
}

// Cancel takes back the selected key's wake-up.
func (l *Timeline) Cancel() { l.store.main.edit().flags &^= l.flag }

// Next returns a time that is not after the earliest wake-up, unless there is none.
func (l *Timeline) Next() (int64, bool) {
	if l.isSavedNext() {
		return l.saved.cursors[0].time, true
	}
	return l.queue.peek()
}

// isSavedNext lets the queue go first at equal times, so that a row which a table has brought back is woken before the next is read.
func (l *Timeline) isSavedNext() bool {
	if len(l.saved.cursors) == 0 {
		return false
	}
	queued, ok := l.queue.peek()
	return !ok || l.saved.cursors[0].time < queued
}

// Take takes a step towards the wake-up that Next has announced. If there is one, it selects its key, and takes it off the timeline.
func (l *Timeline) Take() (time int64, ok bool) {
	if l.isSavedNext() {
		l.saved.loadNext()
		return 0, false
	}
	s, due := l.store, l.queue.pop()
	s.bytes -= timerBytes
	l.taken = due.time
	l.prefetchDue()
	row := s.main.at(due.id)
	if row.flags&l.flag == 0 || *l.wakeOf(row) != due.time {
		return 0, false
	}
	s.selectRow(row)
	l.Cancel()
	return due.time, true
}

// prefetchDue loads the rows of the wake-ups that follow at the same time, what those point at, and their slots.
func (l *Timeline) prefetchDue() {
	set, following := &l.store.main, l.queue.following()
	if l.queue.head%AheadStep != 1 || len(following) == 0 {
		return
	}
	var addresses [AheadStep]uintptr
	first := rowLead
	if l.queue.head == 1 {
		first = 0
	}
	for ; first <= rowLead; first += AheadStep {
		some := following[min(first, len(following)):min(first+AheadStep, len(following))]
		for i, t := range some {
			addresses[i] = uintptr(unsafe.Pointer(set.at(t.id)))
		}
		prefetch(addresses[:len(some)], set.hotBytes())
	}
	var rows [AheadStep]*header
	n := 0
	for _, t := range following[min(extrasLead, len(following)):min(extrasLead+AheadStep, len(following))] {
		if row := set.at(t.id); row.epoch != 0 {
			shard, hash := set.locate(row)
			x := &set.indexes[shard]
			rows[n], addresses[n] = row, uintptr(unsafe.Pointer(&x.slots[x.home(hash)]))
			n++
		}
	}
	prefetch(addresses[:n], probeBytes)
	set.prefetchValues(rows[:n])
	if len(set.layout.extras) > 0 {
		some := following[:min(AheadStep, len(following))]
		for i, t := range some {
			rows[i] = set.at(t.id)
		}
		set.prefetchExtras(rows[:len(some)])
	}
}

// follow starts or stops reading a shard's wake-ups from the tables.
func (l *Timeline) follow(shard int, on bool) {
	if !on {
		l.saved.remove(shard)
		return
	}
	from := l.taken
	if queued, ok := l.queue.peek(); ok {
		from = min(from, queued)
	}
	l.saved.add(shard, from)
}

// isAwaited reports whether a row of a partial shard has a wake-up that the tables would not bring back, since they have been read past it.
func (s *Store) isAwaited(shard int, row *header) bool {
	if row.flags < firstWake {
		return false
	}
	return slices.ContainsFunc(s.timelines, func(l *Timeline) bool {
		return row.flags&l.flag != 0 && *l.wakeOf(row) <= l.saved.byShard[shard].reached()
	})
}
