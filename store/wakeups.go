package store

import (
	"container/heap"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// tableWakeups reads a timeline's wake-ups from the tables, for the shards that have rows outside memory. For each
// wake-up it only loads the row, and loading puts the row's current wake-up in the queue. So an outdated wake-up in an
// old table does no harm.
type tableWakeups struct {
	line    *Timeline
	byShard []*wakeCursor
	cursors wakeCursors // a heap of the cursors with wake-ups left
}

// wakeCursor is the position in one shard's wake-ups.
type wakeCursor struct {
	shard int
	// start is the key from which to read on. All wake-ups below it have been read.
	start []byte
	// time is the time of next. Until the cursor has been opened, it is the time in start.
	time  int64
	wakes table.Cursor
	next  *table.Entry
}

const timeBytes = 8

func (c *wakeCursor) reached() int64 { return NumberOf(c.start) }

func (w *tableWakeups) add(shard int, from int64) {
	start := NumberKey(from)
	w.byShard[shard] = &wakeCursor{shard: shard, start: start[:], time: from}
	heap.Push(&w.cursors, w.byShard[shard])
}

func (w *tableWakeups) remove(shard int) {
	if i := slices.Index(w.cursors, w.byShard[shard]); i >= 0 {
		heap.Remove(&w.cursors, i)
	}
	w.byShard[shard] = nil
}

// reopen resets the cursors after the view has changed. Each is opened again when it is next needed.
func (w *tableWakeups) reopen() {
	w.cursors = w.cursors[:0]
	for _, c := range w.byShard {
		if c != nil {
			c.time = c.reached()
			c.wakes = nil
			c.next = nil
			w.cursors = append(w.cursors, c)
		}
	}
	heap.Init(&w.cursors)
}

// loadNext advances the earliest cursor. It loads the row of that cursor's wake-up, or only opens the cursor if it is
// not open yet.
func (w *tableWakeups) loadNext() {
	s := w.line.store
	c := w.cursors[0]
	if c.wakes == nil {
		group := s.config.Owned.Start + c.shard
		c.wakes = newScan(s.view.runs, 1).seek(group, wakeSection(group, w.line.number), slices.Clone(c.start))
	} else {
		c.start = append(append(c.start[:0], c.next.Key...), 0)
		s.selectRowKey(c.start[timeBytes : len(c.start)-1])
	}
	var err error
	c.next, err = c.wakes.Next()
	if c.next != nil && len(c.next.Key) < timeBytes+hashBytes {
		c.next = nil
		err = errMalformed
	}
	s.fail(broken(err))
	if c.next == nil {
		c.wakes = nil
		heap.Pop(&w.cursors)
		return
	}
	c.time = NumberOf(c.next.Key)
	heap.Fix(&w.cursors, 0)
}

// selectRowKey selects a key, given the table key of its row.
func (s *Store) selectRowKey(rowKey []byte) {
	key, _, ok := splitRowKey(rowKey)
	if hash := keygroups.Hash(key); ok && s.owns(hash, key) {
		s.Select(hash, key)
	} else {
		s.fail(broken(errMalformed))
	}
}

// owns reports whether a key that was read from a file can be one of the store's.
func (s *Store) owns(hash uint64, key []byte) bool {
	return s.config.Owned.Contains(s.config.Groups.Group(hash)) && (!s.main.wordKeys || len(key) == 8)
}

type wakeCursors []*wakeCursor

func (h wakeCursors) Len() int           { return len(h) }
func (h wakeCursors) Less(i, j int) bool { return h[i].time < h[j].time }
func (h wakeCursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *wakeCursors) Push(c any)        { *h = append(*h, c.(*wakeCursor)) }

func (h *wakeCursors) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
