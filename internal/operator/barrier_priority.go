package operator

import "time"

// maxBarrierDelay is how long firing timers and windows may delay a barrier.
const maxBarrierDelay = time.Second

// PrioritizeBarrier tells a chain that a barrier is waiting. Once timers and windows have delayed the barrier by
// maxBarrierDelay, the chain postpones those that are due. They stay in its state, and fire after EndBarrierPriority or
// after a restore. Each key still sees its records and timers in the same order.
func (c *Chain) PrioritizeBarrier() {
	if h, ok := c.head.(rowSelector); ok {
		c.head = &priorityHead{head: h, selectRow: h.selectRow, core: c.keyed}
	}
}

func (c *Chain) prioritizesBarrier() bool {
	_, ok := c.head.(*priorityHead)
	return ok
}

// EndBarrierPriority undoes PrioritizeBarrier, if that was called.
func (c *Chain) EndBarrierPriority() {
	if h, ok := c.head.(*priorityHead); ok {
		c.head = h.head
	}
}

// rowSelector is the head of a keyed operator.
type rowSelector interface {
	head
	// selectRow selects in the store the key of one row of a batch.
	selectRow(b Batch, row int)
}

func (h *keyedHead[C, K, In]) selectRow(offered Batch, at int) {
	b := offered.(*batch[row[K, In]])
	h.store.Select(b.hashes[at], h.scope.codec.Bytes(&h.canonical, &b.rows[at].key))
}

// priorityHead wraps a keyed head while a barrier is waiting. After maxBarrierDelay it fires only the timers of the
// next record's key, which must come before that record.
type priorityHead struct {
	head
	selectRow func(b Batch, row int)
	core      *keyedCore

	delay    int64 // milliseconds spent firing timers, and waiting to send their output
	lastStep int64 // when the last step that fired timers began
	firing   bool  // the last step fired timers
}

func (h *priorityHead) mayDelayMore() bool { return h.delay < maxBarrierDelay.Milliseconds() }

func (h *priorityHead) advance(input progress) bool {
	if h.firing {
		h.delay += h.core.chain.Now() - h.lastStep
		h.firing = false
	}
	if !h.mayDelayMore() {
		return h.advanceNextKey()
	}
	h.core.eventTime.current = h.core.chain.watermark
	if h.core.eventTime.hasDue() || h.core.processingTime.hasDue() {
		h.firing = true
		h.lastStep = h.core.chain.Now()
	}
	return h.head.advance(input)
}

func (h *priorityHead) advanceNextKey() bool {
	k := h.core
	c := h.core.chain
	k.eventTime.current = c.watermark
	k.overdue = false
	c.forwardProgress(progress{watermark: c.out.watermark}) // hold the watermark back, since postponed timers will still emit
	if !h.hasKeyedRecord() {
		return false
	}
	h.selectRow(c.batch, c.taken)
	fired := k.eventTime.fireSelected() || !c.paused && k.processingTime.fireSelected()
	k.betweenKeys()
	return fired
}

func (h *priorityHead) hasKeyedRecord() bool {
	c := h.core.chain
	return c.batch != nil && c.taken < Len(c.batch) && c.inlets[c.channel].Broadcast == nil
}

func (h *priorityHead) take(in *Inlet, b Batch, from, to int) int {
	if !h.mayDelayMore() {
		to = min(to, from+1)
	}
	return h.head.take(in, b, from, to)
}
