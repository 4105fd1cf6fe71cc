package store

import (
	"math"
	"slices"
	"unsafe"
)

// Timelines is the most timelines that a store may have.
const Timelines = 4

// Timeline wakes keys in the order of time. Each key has at most one wake-up on a timeline, stored in its row. A
// wake-up may be earlier than the key needs: the key is then woken, and schedules its next wake-up. So moving a timer
// to a later time costs nothing.
//
// The wake-ups of rows in memory are in a queue. Those of other rows are read from the tables, which list them by time.
type Timeline struct {
	store      *Store
	number     int
	flag       uint8
	offset     uintptr
	queue      timerQueue
	inTables   tableWakeups
	lastPopped int64 // the time last popped from the queue
}

// Timeline returns the timeline with the given number, and creates it on the first call, which must come before Open.
// Tables store the number, so it must always mean the same.
func (s *Store) Timeline(number int) *Timeline {
	at, found := slices.BinarySearchFunc(s.timelines, number, func(l *Timeline, n int) int { return l.number - n })
	if !found {
		l := &Timeline{store: s, number: number, flag: firstWake << number, offset: addField[int64](&s.main.layout), lastPopped: math.MinInt64}
		l.inTables = tableWakeups{line: l, byShard: make([]*wakeCursor, s.config.Owned.Len())}
		s.timelines = slices.Insert(s.timelines, at, l)
	}
	return s.timelines[at]
}

func (l *Timeline) wakeOf(row *header) *int64 { return field[int64](row, l.offset) }

// WakeupTime returns the time of the selected key's wake-up, if it has one.
func (l *Timeline) WakeupTime() (int64, bool) {
	row := l.store.main.row
	return *l.wakeOf(row), row.flags&l.flag != 0
}

// WakeBy makes sure that the selected key is woken at the given time or earlier. A key with no state left is not woken.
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
	// The queue keeps stale entries for rows that were deleted, evicted or rescheduled. Rebuild it when they dominate.
	if set := &l.store.main; l.queue.len > 2*set.live+int(set.highWater)/8+1024 {
		l.requeue()
	}
}

// requeue rebuilds the queue from the rows in memory.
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

// Cancel removes the selected key's wake-up.
func (l *Timeline) Cancel() { l.store.main.edit().flags &^= l.flag }

// Next returns a lower bound for the time of the earliest wake-up. It reports false if there are no wake-ups.
func (l *Timeline) Next() (int64, bool) {
	if l.isTableNext() {
		return l.inTables.cursors[0].time, true
	}
	return l.queue.peek()
}

// isTableNext reports whether the earliest wake-up is in the tables. The queue wins ties, so that a row which was just
// loaded from a table is woken before the next one is loaded.
func (l *Timeline) isTableNext() bool {
	if len(l.inTables.cursors) == 0 {
		return false
	}
	queued, ok := l.queue.peek()
	return !ok || l.inTables.cursors[0].time < queued
}

// Take handles the time that Next returned. If a key's wake-up is at that time, Take removes it, selects the key and
// reports true. It reports false if it only loaded a row or dropped a stale entry. The caller then calls Next again.
func (l *Timeline) Take() (time int64, ok bool) {
	if l.isTableNext() {
		l.inTables.loadNext()
		return 0, false
	}
	s := l.store
	due := l.queue.pop()
	s.bytes -= timerBytes
	l.lastPopped = due.time
	l.prefetchDue()
	row := s.main.at(due.id)
	if row.flags&l.flag == 0 || *l.wakeOf(row) != due.time {
		return 0, false
	}
	s.selectRow(row)
	l.Cancel()
	return due.time, true
}

// prefetchDue prefetches for the next wake-ups with the same time: their rows, what those point to, and their index
// slots.
func (l *Timeline) prefetchDue() {
	set := &l.store.main
	following := l.queue.following()
	if l.queue.head%AheadStep != 1 || len(following) == 0 {
		return
	}
	var addresses [AheadStep]uintptr
	first := rowDistance
	if l.queue.head == 1 {
		first = 0
	}
	for ; first <= rowDistance; first += AheadStep {
		some := following[min(first, len(following)):min(first+AheadStep, len(following))]
		for i, t := range some {
			addresses[i] = uintptr(unsafe.Pointer(set.at(t.id)))
		}
		prefetch(addresses[:len(some)], set.hotBytes())
	}
	var rows [AheadStep]*header
	n := 0
	for _, t := range following[min(extrasDistance, len(following)):min(extrasDistance+AheadStep, len(following))] {
		if row := set.at(t.id); row.epoch != 0 {
			shard, hash := set.locate(row)
			x := &set.indexes[shard]
			rows[n] = row
			addresses[n] = uintptr(unsafe.Pointer(&x.slots[x.home(hash)]))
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

// readFromTables starts or stops reading a shard's wake-ups from the tables.
func (l *Timeline) readFromTables(shard int, on bool) {
	if !on {
		l.inTables.remove(shard)
		return
	}
	from := l.lastPopped
	if queued, ok := l.queue.peek(); ok {
		from = min(from, queued)
	}
	l.inTables.add(shard, from)
}

// isPinnedByWakeup reports whether a row of a partial shard must not be evicted because of a wake-up. That is so if the
// cursor over the tables has already passed the wake-up's time, and so would never load the row again.
func (s *Store) isPinnedByWakeup(shard int, row *header) bool {
	if row.flags < firstWake {
		return false
	}
	return slices.ContainsFunc(s.timelines, func(l *Timeline) bool {
		return row.flags&l.flag != 0 && *l.wakeOf(row) <= l.inTables.byShard[shard].reached()
	})
}
