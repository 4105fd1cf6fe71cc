package store

import (
	"math/rand/v2"
	"unsafe"

	"github.com/weir-io/weir/internal/hugepages"
)

// slot is one entry of an index. It packs a row's hash, a dirty bit, and the row's id plus one, so 0 is an empty slot.
// The dirty bit lets a flush find the dirty rows without reading the clean ones.
type slot uint64

const (
	dirtySlot = 1 << 31
	slotBytes = 8
)

func newSlot(hash, id uint32, isDirty bool) slot {
	s := slot(hash)<<32 | slot(id+1)
	if isDirty {
		s |= dirtySlot
	}
	return s
}

func (s slot) hash() uint32 { return uint32(s >> 32) }
func (s slot) id() uint32   { return uint32(s)&^dirtySlot - 1 }

// ifHash returns the slot if it has the given hash, and otherwise 0. It does not branch.
func (s slot) ifHash(hash uint32) slot { return s & slot((int64(s.hash()^hash)-1)>>63) }

// index is the hash table of one shard's rows. It uses open addressing with linear probing.
type index struct {
	slots       []slot
	used, dirty int
}

func (x *index) home(hash uint32) int { return int(uint64(hash) * uint64(len(x.slots)) >> 32) }

func (x *index) next(i int) int {
	if i+1 == len(x.slots) {
		return 0
	}
	return i + 1
}

// nearSlots is the number of slots within which most probes end.
const nearSlots = 4

// guess returns a slot with the given hash, or 0. It does not compare keys. The length of a probe is unpredictable, so
// it checks the nearest slots without branching.
func (x *index) guess(hash uint32) slot {
	if x.used == 0 {
		return 0
	}
	at := x.home(hash)
	if at+nearSlots <= len(x.slots) {
		near := (*[nearSlots]slot)(x.slots[at:])
		if found := max(near[0].ifHash(hash), near[1].ifHash(hash), near[2].ifHash(hash), near[3].ifHash(hash)); found != 0 {
			return found
		}
	}
	for x.slots[at] != 0 && x.slots[at].hash() != hash {
		at = x.next(at)
	}
	return x.slots[at]
}

// insert adds a slot, and returns by how many bytes the index grew.
func (x *index) insert(s slot) (growth int64) {
	if 3*x.used >= 2*len(x.slots) {
		growth = x.resize()
	}
	x.put(s)
	x.used++
	if s&dirtySlot != 0 {
		x.dirty++
	}
	return growth
}

func (x *index) put(s slot) {
	i := x.home(s.hash())
	for x.slots[i] != 0 {
		i = x.next(i)
	}
	x.slots[i] = s
}

// resize rehashes the index. The new size is partly random, so that the shards do not all grow at the same moment.
func (x *index) resize() (growth int64) {
	old := x.slots
	x.slots = make([]slot, 8+2*x.used+rand.IntN(x.used+1))
	hugepages.Prefer(unsafe.Pointer(unsafe.SliceData(x.slots)), uintptr(len(x.slots))*slotBytes)
	for _, s := range old {
		if s != 0 {
			x.put(s)
		}
	}
	return int64(len(x.slots)-len(old)) * slotBytes
}

// remove empties a slot, and moves back the slots that had probed past it. It returns the change of the index's size in
// bytes.
func (x *index) remove(hole int) (growth int64) {
	x.used--
	if x.slots[hole]&dirtySlot != 0 {
		x.dirty--
	}
	for i := x.next(hole); x.slots[i] != 0; i = x.next(i) {
		home := x.home(x.slots[i].hash())
		if x.distance(home, i) >= x.distance(hole, i) {
			x.slots[hole] = x.slots[i]
			hole = i
		}
	}
	x.slots[hole] = 0
	if len(x.slots) > 16*x.used+256 {
		return x.resize()
	}
	return 0
}

func (x *index) distance(from, to int) int {
	if to < from {
		return to + len(x.slots) - from
	}
	return to - from
}

// appendSlots appends the dirty slots, or all used slots if all is set. Which slots match is unpredictable, so the loop
// does not branch.
func (x *index) appendSlots(dst []slot, all bool) []slot {
	mask := slot(dirtySlot)
	count := x.dirty
	if all {
		mask = 1<<32 - 1
		count = x.used
	}
	if count == 0 {
		return dst
	}
	n := len(dst)
	dst = append(dst, make([]slot, count+1)...)
	for _, s := range x.slots {
		dst[n] = s
		n += int(-(s & mask) >> 63)
	}
	return dst[:n]
}
