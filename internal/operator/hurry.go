package operator

import "time"

// barrierPatience is how long alarms may hold up a barrier.
const barrierPatience = time.Second

// PrioritizeBarrier tells a chain that a barrier is waiting. Once timers and windows have held that up for barrierPatience,
// the chain puts off those that are due. They stay in its state, and fire after Relax or a restore.
// Each key still has its records and timers in the same order.
func (c *Chain) PrioritizeBarrier() {
	if h, ok := c.head.(rowSelector); ok {
		c.head = &hurriedHead{head: h, selectRow: h.selectRow, core: c.keyed}
	}
}

func (c *Chain) isHurried() bool {
	_, ok := c.head.(*hurriedHead)
	return ok
}

// EndBarrierPriority undoes Hurry, if that was called.
func (c *Chain) EndBarrierPriority() {
	if h, ok := c.head.(*hurriedHead); ok {
		c.head = h.head
	}
}

// rowSelector is the head of a keyed operator.
type rowSelector interface {
	head
	// selectRow selects the key of a record in the store.
	selectRow(b Batch, row int)
}

func (h *keyedHead[C, K, In]) selectRow(offered Batch, at int) {
	b := offered.(*batch[row[K, In]])
	h.store.Select(b.hashes[at], h.scope.codec.Bytes(&h.canonical, &b.rows[at].key))
}

// hurriedHead stands in for a keyed head. Once out of patience, it rings only the alarms of the next record's key.
type hurriedHead struct {
	head
	selectRow func(b Batch, row int)
	core      *keyedCore

	heldUp   int64 // milliseconds spent on alarms, and on waiting to send what they emit
	lastStep int64 // when that began
	ringing  bool  // it rang an alarm
}

func (h *hurriedHead) isPatient() bool { return h.heldUp < barrierPatience.Milliseconds() }

func (h *hurriedHead) advance(input progress) bool {
	if h.ringing {
		h.heldUp += h.core.chain.Now() - h.lastStep
		h.ringing = false
	}
	if !h.isPatient() {
		return h.advanceNextKey()
	}
	h.core.byEvent.reached = h.core.chain.watermark
	if h.core.byEvent.hasDue() || h.core.byClock.hasDue() {
		h.ringing, h.lastStep = true, h.core.chain.Now()
	}
	return h.head.advance(input)
}

func (h *hurriedHead) advanceNextKey() bool {
	k := h.core
	c := h.core.chain
	k.byEvent.reached = c.watermark
	k.overdue = false
	c.pass(progress{watermark: c.out.watermark}) // the next chains must wait for what is put off
	if !h.hasKeyedRecord() {
		return false
	}
	h.selectRow(c.batch, c.taken)
	rang := k.byEvent.ringSelected() || !c.paused && k.byClock.ringSelected()
	k.rest()
	return rang
}

func (h *hurriedHead) hasKeyedRecord() bool {
	c := h.core.chain
	return c.batch != nil && c.taken < Len(c.batch) && c.inlets[c.channel].Broadcast == nil
}

func (h *hurriedHead) take(in *Inlet, b Batch, from, to int) int {
	if !h.isPatient() {
		to = min(to, from+1)
	}
	return h.head.take(in, b, from, to)
}
