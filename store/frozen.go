package store

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/fault"
)

// Entry is one encoded value. Its bytes are valid only during the call that it is passed to.
type Entry struct {
	Group, State int
	Key, Value   []byte
	Deleted      bool
}

// frozen is entries copied out of one shard. Any goroutine may read it, once.
type frozen interface {
	// each visits the entries in the order of their keys.
	each(visit func(*Entry) error) error
	len() int
}

type frozenSlots[V any] struct {
	table *Table[V] // for what never changes in it, and its pool
	group int
	slots []slot[V]
	arena []byte
}

// freeze copies a shard's changes, which by will carry to the backing, or else all
// of its entries. Values with references are not copied deeply here: the table
// does that when it next hands one out.
func (t *Table[V]) freeze(shard int, all bool, by *flush) change {
	sh := &t.shards[shard]
	if !all && sh.changed == 0 {
		return change{}
	}
	// When most has changed, writing the rest as well spares the backing a merge.
	c := change{pile: sh.below, derived: t.shape.Derived, whole: all || !sh.partial && int64(sh.changed) > sh.count*3/4}
	wanted, most, mark := uint32(dirty), min(sh.changed, sh.used), uint32(stored)
	if c.whole {
		wanted, most = present|dirty, sh.used
	}
	if !t.plain {
		mark |= shared
	}
	copied, withValue := t.roomFor(most), 0
	for some := range slices.Chunk(sh.slots, 256) {
		// Which slots are wanted is as good as random, so they are picked out with no branch.
		var picked [256]uint8
		n := 0
		for i := range some {
			picked[uint8(n)] = uint8(i)
			n, withValue = n+int(-(some[i].meta&wanted)>>31), withValue+int(some[i].meta/present&1)
		}
		for _, i := range picked[:n] {
			s := &some[i]
			copied = append(copied, *s)
			if s.meta &^= dirty | stored; s.meta&present != 0 {
				s.meta |= mark
			}
		}
	}
	if sh.changed = 0; len(copied) > 0 {
		sh.flush, c.frozen = by, &frozenSlots[V]{table: t, group: t.store.config.Owned.Start + shard, slots: copied, arena: sh.arena}
	}
	if withValue < sh.used/2 {
		t.rebuild(sh, sh.needed())
	}
	return c
}

// roomFor prefers a copy that has been read, since fresh memory costs a page fault for every few slots.
func (t *Table[V]) roomFor(slots int) []slot[V] {
	if old, ok := t.spare.Get().(*[]slot[V]); ok && cap(*old) >= slots && cap(*old) <= 2*slots {
		return (*old)[:0]
	}
	return make([]slot[V], 0, slots+slots/16)
}

func (t *Table[V]) rebuild(sh *shard[V], keep uint32) {
	before := sh.bytes()
	sh.rebuild(keep, 0)
	t.store.bytes += sh.bytes() - before
	t.turn = 0
}

func (f *frozenSlots[V]) each(visit func(*Entry) error) error {
	e := &Entry{Group: f.group, State: f.table.index, Value: []byte{}}
	ranks := rankPool.Get().(*[]rank)
	defer rankPool.Put(ranks)
	*ranks = slices.Grow((*ranks)[:0], 2*len(f.slots))[:2*len(f.slots)]
	for _, r := range f.sorted((*ranks)[:len(f.slots)], (*ranks)[len(f.slots):]) {
		s := &f.slots[r.slot]
		e.Key, e.Value, e.Deleted = s.appendKey(e.Key[:0], f.arena), e.Value[:0], s.meta&present == 0
		var err error
		if !e.Deleted {
			e.Value, err = f.table.codec.Append(e.Value, &s.value)
		}
		if err == nil && len(e.Value) > MaxValueBytes {
			err = fmt.Errorf("the value takes %d bytes, and the limit is %d; spread it over more keys", len(e.Value), MaxValueBytes)
		}
		if err != nil {
			return fault.Permanent(fmt.Errorf("state %q, key %s: %w", f.table.name, f.table.store.config.Describe(f.table.shape.keyOf(e.Key)), err))
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	if !f.table.fixed {
		clear(f.slots)
	}
	f.table.spare.Put(new(f.slots))
	f.slots, f.arena = nil, nil
	return nil
}

func (f *frozenSlots[V]) len() int { return len(f.slots) }

func (f *frozenSlots[V]) sorted(ranks, spare []rank) []rank {
	key := func(dst []byte, slot uint32) []byte { return f.slots[slot].appendKey(dst, f.arena) }
	if !slices.ContainsFunc(f.slots, func(s slot[V]) bool { return s.meta&formOf > 8 }) {
		for i := range f.slots {
			ranks[i] = rank{f.slots[i].words[0], uint32(i)}
		}
		return sortRanks(ranks, spare, key)
	}
	common, scratch := key(nil, 0), []byte(nil)
	for i := range ranks {
		for scratch = key(scratch[:0], uint32(i)); !bytes.HasPrefix(scratch, common); {
			common = common[:min(len(common)-1, len(scratch))]
		}
	}
	for i := range ranks {
		scratch = key(scratch[:0], uint32(i))
		ranks[i] = rank{prefixOf(scratch[len(common):]), uint32(i)}
	}
	return sortRanks(ranks, spare, key)
}
