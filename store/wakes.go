package store

import (
	"container/heap"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// savedWakes reads a timeline's wake-ups from the tables, for the shards that have rows outside memory.
// It only brings each row back, which puts it in the queue. So a wake-up that no longer applies does no harm.
type savedWakes struct {
	line    *Timeline
	byShard []*wakeCursor
	cursors wakeCursors // those with wake-ups left
}

// wakeCursor is the place of one shard among its wake-ups.
type wakeCursor struct {
	shard int
	// start is a key below which all have been read.
	start []byte
	// time is that of next, or that of start until the cursor has been opened on the view.
	time  int64
	wakes table.Cursor
	next  *table.Entry
}

const timeBytes = 8

func (c *wakeCursor) reached() int64 { return NumberOf(c.start) }

func (w *savedWakes) add(shard int, from int64) {
	start := NumberKey(from)
	w.byShard[shard] = &wakeCursor{shard: shard, start: start[:], time: from}
	heap.Push(&w.cursors, w.byShard[shard])
}

func (w *savedWakes) remove(shard int) {
	if i := slices.Index(w.cursors, w.byShard[shard]); i >= 0 {
		heap.Remove(&w.cursors, i)
	}
	w.byShard[shard] = nil
}

// reopen follows a change of the view.
func (w *savedWakes) reopen() {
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

// loadNext brings back the row of the earliest wake-up, or only finds out which that is.
func (w *savedWakes) loadNext() {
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

// selectRowKey is Select for the key that a row has in tables.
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
