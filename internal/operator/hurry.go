package operator

import (
	"bytes"
	"slices"
	"time"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

const (
	// barrierPatience is how long alarms may hold up a barrier.
	barrierPatience = time.Second
	// mostPostponed bounds the memory of a hurried head. With more alarms due than that, the barrier waits for them.
	mostPostponed = 250_000
)

// Hurry tells a chain that a barrier is waiting. Once timers and windows have held that up for barrierPatience,
// the chain puts off those that are due. They stay in its state, and fire after Relax or a restore.
// Each key still has its records and timers in the same order.
func (c *Chain) Hurry() {
	if h, ok := c.head.(rowSelector); ok {
		c.head = &hurriedHead{head: h, selectRow: h.selectRow, core: c.keyed, byKey: map[string][]int{}}
	}
}

func (c *Chain) isHurried() bool {
	_, ok := c.head.(*hurriedHead)
	return ok
}

// Relax undoes Hurry, if that was called.
func (c *Chain) Relax() {
	h, ok := c.head.(*hurriedHead)
	if !ok {
		return
	}
	c.head = h.head
	_ = c.step(func() { // a failure is final, so the next step returns it
		for i := range h.postponed {
			h.putBack(i)
		}
		h.core.rest()
	})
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

	postponed []postponed      // in the order in which they were due
	byKey     map[string][]int // indexes of those that have not been put back
	// caughtUp says that the alarms of the next record's key are back on their timelines, as of these times.
	caughtUp         bool
	byEvent, byClock int64
}

// postponed is a reminder that was taken off its timeline. Line is nil once it is back.
type postponed struct {
	store.Reminder
	line *timeline
	key  []byte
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
	if h.hasDue() {
		h.ringing, h.lastStep = true, h.core.chain.Now()
	}
	return h.head.advance(input)
}

func (h *hurriedHead) hasDue() bool {
	return h.core.byEvent.hasDueBy(h.core.chain.watermark) || h.core.byClock.hasDueBy(h.core.byClock.reached)
}

func (h *hurriedHead) advanceNextKey() bool {
	k, c := h.core, h.core.chain
	k.byEvent.reached, k.overdue = c.watermark, false
	held := progress{watermark: c.out.watermark} // the next chains must wait for what is put off
	if !h.hasKeyedRecord() || k.byEvent.ignoresRecords() && k.byClock.ignoresRecords() {
		c.pass(held)
		return false
	}
	if !h.caughtUp || h.byEvent != k.byEvent.reached || h.byClock != k.byClock.reached {
		if !h.postponeDue(&k.byEvent) || !h.postponeDue(&k.byClock) {
			c.Relax()
			return true
		}
		h.putBackNextKey()
		h.caughtUp, h.byEvent, h.byClock = true, k.byEvent.reached, k.byClock.reached
	}
	return h.head.advance(held)
}

func (h *hurriedHead) hasKeyedRecord() bool {
	c := h.core.chain
	return c.batch != nil && c.taken < Len(c.batch) && c.inlets[c.channel].Broadcast == nil
}

// postponeDue takes the reminders that are due off a timeline, and reports whether there was room for them all.
func (h *hurriedHead) postponeDue(line *timeline) bool {
	for line.hasDueBy(line.reached) {
		if len(h.postponed) == mostPostponed {
			return false
		}
		reminder, err := line.agenda.Take()
		if err != nil {
			h.core.chain.failAnywhere(h.core.id, err)
			return false
		}
		reminder.Sub = bytes.Clone(reminder.Sub)
		key := h.core.store.AppendKey(nil)
		h.byKey[string(key)] = append(h.byKey[string(key)], len(h.postponed))
		h.postponed = append(h.postponed, postponed{Reminder: reminder, line: line, key: key})
	}
	return true
}

func (h *hurriedHead) putBackNextKey() {
	h.selectRow(h.core.chain.batch, h.core.chain.taken)
	key := string(h.core.store.AppendKey(nil))
	for _, i := range h.byKey[key] {
		h.putBack(i)
	}
	delete(h.byKey, key)
}

func (h *hurriedHead) putBack(i int) {
	p := h.postponed[i]
	if p.line == nil {
		return
	}
	h.postponed[i] = postponed{}
	h.core.store.Select(keygroups.Hash(p.key), p.key)
	p.line.agenda.Add(p.Reminder)
}

func (h *hurriedHead) take(in *Inlet, b Batch, from, to int) int {
	if h.isPatient() {
		return h.head.take(in, b, from, to)
	}
	h.caughtUp = false
	return h.head.take(in, b, from, from+1)
}

func (l *timeline) hasDueBy(time int64) bool {
	next, ok := l.agenda.Next()
	return ok && next <= time
}

// ignoresRecords reports whether a key's records and its due alarms may come in either order.
func (l *timeline) ignoresRecords() bool {
	return !slices.ContainsFunc(l.alarms, func(a *alarm) bool { return !a.ignoresRecords })
}
