package store

import (
	"container/heap"
	"math/bits"
)

// timer is a wake-up of the row with an id.
type timer struct {
	time int64
	id   uint32
}

const timerBytes = 16

// timerQueue is a radix heap. Timers of one time leave in the order in which they came.
//
// A timer lies in the bucket for the highest bit in which its time differs from the last that left.
// So adding one is an append, and it moves to a lower bucket only a few times before its turn.
type timerQueue struct {
	len  int
	last uint64 // as an order
	// Bucket 0 has the timers at last, of which those before head have left.
	buckets [65][]timer
	head    int
	// lowest has each bucket's earliest time, and filled a bit for each of the buckets from 1 on that has timers.
	lowest [65]int64
	filled uint64
	// overdue has the timers from before last.
	overdue overdueTimers
}

func orderOf(time int64) uint64 { return uint64(time) ^ 1<<63 }

func (q *timerQueue) push(t timer) {
	q.len++
	if orderOf(t.time) < q.last {
		heap.Push(&q.overdue, t)
		return
	}
	q.place(t)
}

func (q *timerQueue) place(t timer) {
	i := bits.Len64(orderOf(t.time) ^ q.last)
	if len(q.buckets[i]) == 0 || t.time < q.lowest[i] {
		q.lowest[i] = t.time
	}
	q.buckets[i] = append(q.buckets[i], t)
	if i > 0 {
		q.filled |= 1 << (i - 1)
	}
}

func (q *timerQueue) peek() (time int64, ok bool) {
	switch {
	case len(q.overdue) > 0:
		return q.overdue[0].time, true
	case len(q.buckets[0]) > 0:
		return q.lowest[0], true
	case q.filled != 0:
		return q.lowest[bits.TrailingZeros64(q.filled)+1], true
	}
	return 0, false
}

// pop removes the earliest timer, which must exist.
func (q *timerQueue) pop() timer {
	q.len--
	if len(q.overdue) > 0 {
		return heap.Pop(&q.overdue).(timer)
	}
	if len(q.buckets[0]) == 0 {
		i := bits.TrailingZeros64(q.filled) + 1
		q.last = orderOf(q.lowest[i])
		q.filled &= q.filled - 1
		for _, t := range q.buckets[i] {
			q.place(t)
		}
		q.empty(i)
	}
	t := q.buckets[0][q.head]
	q.head++
	if q.head == len(q.buckets[0]) {
		q.empty(0)
		q.head = 0
	}
	return t
}

// empty keeps a bucket's memory unless that is large beside the queue.
func (q *timerQueue) empty(i int) {
	const small = 16 << 10
	q.buckets[i] = q.buckets[i][:0]
	if cap(q.buckets[i]) > small+q.len/8 {
		q.buckets[i] = nil
	}
}

// following returns the timers that are left at the time of the last one.
func (q *timerQueue) following() []timer { return q.buckets[0][q.head:] }

type overdueTimers []timer

func (h overdueTimers) Len() int           { return len(h) }
func (h overdueTimers) Less(i, j int) bool { return h[i].time < h[j].time }
func (h overdueTimers) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *overdueTimers) Push(t any)        { *h = append(*h, t.(timer)) }

func (h *overdueTimers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
