package store

import (
	"container/heap"
	"math/bits"
)

// timer is a queue entry: it wakes the row with the given id at the given time.
type timer struct {
	time int64
	id   uint32
}

const timerBytes = 16

// timerQueue is a priority queue of timers, built as a radix heap. Timers with equal times leave in the order in which
// they were added.
//
// A timer's bucket is given by the highest bit in which its time differs from that of the last timer popped. So a push
// is an append, and a timer moves to a lower bucket only a few times before it is popped.
type timerQueue struct {
	len  int
	last uint64 // orderOf the time last popped from a bucket
	// Bucket 0 holds the timers whose time is last. Those before index head have been popped.
	buckets [65][]timer
	head    int
	// lowest has each bucket's earliest time. Bit i-1 of filled is set if bucket i has timers.
	lowest [65]int64
	filled uint64
	// overdue holds the timers that were pushed with a time before last, which a radix heap cannot take.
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

// empty clears a bucket. It keeps the bucket's memory, unless that is large compared with the queue.
func (q *timerQueue) empty(i int) {
	const small = 16 << 10
	q.buckets[i] = q.buckets[i][:0]
	if cap(q.buckets[i]) > small+q.len/8 {
		q.buckets[i] = nil
	}
}

// following returns the remaining timers that have the same time as the one last popped.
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
