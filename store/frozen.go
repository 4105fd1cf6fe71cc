package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/fault"
)

// Entry is one encoded value. Its bytes are valid only during the call that it is passed to.
type Entry struct {
	Group, State int
	Key, Value   []byte
	Deleted      bool
	derived      bool
}

// frozen is entries copied out of one shard. Any goroutine may read it, once.
type frozen interface {
	// each visits the entries in the order of their keys.
	each(visit func(*Entry) error) error
}

type frozenSlots[V any] struct {
	table *Table[V] // for what never changes in it
	group int
	slots []slot[V]
	arena []byte
}

// freeze copies a shard's changes, which by will carry to the backing, or else all
// of its entries. It returns nil if there are none. Values with references are
// not copied deeply here: the table does that when it next hands one out.
func (t *Table[V]) freeze(shard int, all bool, by *flush) frozen {
	sh := &t.shards[shard]
	if !all && !sh.dirty {
		return nil
	}
	wanted, mark := uint32(dirty), uint32(0)
	if all {
		wanted = present
	}
	if !t.plain {
		mark = shared
	}
	var copied []slot[V]
	withValue := 0
	for i := range sh.slots {
		s := &sh.slots[i]
		if s.meta&present != 0 {
			withValue++
		}
		if s.meta&wanted == 0 {
			continue
		}
		if len(copied) == cap(copied) {
			copied = slices.Grow(copied, estimate(len(copied), i, len(sh.slots), sh.used))
		}
		copied = append(copied, *s)
		if s.meta = s.meta&^(dirty|stored) | mark; !all && s.meta&present != 0 {
			s.meta |= stored
		}
	}
	f := &frozenSlots[V]{table: t, group: t.store.config.Owned.Start + shard, slots: copied, arena: sh.arena}
	if sh.dirty = false; len(copied) > 0 {
		sh.flush = by
	}
	if withValue < sh.used/2 {
		t.rebuild(sh, sh.needed())
	}
	if len(copied) == 0 {
		return nil
	}
	return f
}

// estimate guesses how many more slots a scan will copy, from those found so far.
func estimate(found, scanned, slots, used int) int {
	const sample = 64
	if found == 0 {
		return min(sample, used)
	}
	return min(found*(slots-scanned)/scanned*5/4+sample, used-found)
}

func (t *Table[V]) rebuild(sh *shard[V], keep uint32) {
	before := sh.bytes()
	sh.rebuild(keep, 0)
	t.store.bytes += sh.bytes() - before
	t.turn = 0
}

func (f *frozenSlots[V]) each(visit func(*Entry) error) error {
	e := &Entry{Group: f.group, State: f.table.index, Value: []byte{}, derived: f.table.shape.Derived}
	for _, r := range f.sorted() {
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
	f.slots, f.arena = nil, nil
	return nil
}

// rank stands for a slot while sorting, since values may be large.
type rank struct {
	prefix       uint64
	length, slot uint32
}

func (f *frozenSlots[V]) sorted() []rank {
	ranks := make([]rank, len(f.slots))
	for i := range f.slots {
		s := &f.slots[i]
		ranks[i] = rank{prefix: s.word, length: s.meta & lengthOf, slot: uint32(i)}
		if ranks[i].length == longKey {
			ranks[i].prefix = binary.BigEndian.Uint64(arenaKey(f.arena, s.word))
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		switch {
		case a.prefix != b.prefix:
			return cmp.Compare(a.prefix, b.prefix)
		case a.length != b.length || a.length != longKey:
			return cmp.Compare(a.length, b.length)
		}
		return bytes.Compare(arenaKey(f.arena, f.slots[a.slot].word), arenaKey(f.arena, f.slots[b.slot].word))
	})
	return ranks
}
