package store

import (
	"encoding/binary"
	"unsafe"

	"github.com/weir-io/weir/keygroups"
)

func (s *Store) shardOf(hash uint64) int { return s.config.Groups.Group(hash) - s.config.Owned.Start }

// Select makes a key the one on which all columns act. The key's bytes must not change until the next selection.
func (s *Store) Select(hash uint64, canonical []byte) {
	if s.main.wordKeys {
		s.SelectWord(hash, binary.BigEndian.Uint64(canonical), 0)
	} else {
		s.SelectBytes(hash, canonical, 0)
	}
}

// SelectWord is Select for a store with WordKeys. place is the key's index in its batch. If LookAhead has already found
// the key's row, no probe is needed.
func (s *Store) SelectWord(hash, word uint64, place int) {
	set := &s.main
	row := s.ahead.rows[place&(aheadRing-1)]
	s.shard = s.shardOf(hash)
	set.hash = uint32(hash)
	set.word = word
	if *row.word() != word || row.epoch == 0 {
		set.find()
		return
	}
	set.use(row)
}

// SelectBytes is SelectWord for a store without WordKeys.
func (s *Store) SelectBytes(hash uint64, canonical []byte, place int) {
	set := &s.main
	row := s.ahead.rows[place&(aheadRing-1)]
	s.shard = s.shardOf(hash)
	set.hash = uint32(hash)
	set.key = canonical
	if row.epoch == 0 || string(set.keyOf(row)) != string(canonical) {
		set.find()
		return
	}
	set.use(row)
}

// selectRow selects a row of the main set.
func (s *Store) selectRow(row *header) {
	set := &s.main
	s.shard, set.hash = set.locate(row)
	if set.wordKeys {
		set.word = *row.word()
	} else {
		set.key = set.keyOf(row)
	}
	set.use(row)
}

// selectChunk selects a row of a chunk set, given its table key.
func (set *rowSet) selectChunk(key []byte) {
	set.hash = uint32(keygroups.Hash(key))
	set.key = key
	set.find()
}

// use makes a row the selected one.
func (set *rowSet) use(row *header) {
	set.row = row
	row.flags |= referenced
	if row.epoch != set.store.epoch {
		set.enterEpoch()
	}
}

// find selects the row of the set's key, from memory or from the tables.
func (set *rowSet) find() {
	if row := set.probe(); row != nil {
		set.use(row)
		return
	}
	set.row = set.absent
	if set.store.partial[set.store.shard] {
		set.fetch()
	}
}

// probe returns the row of the set's key if that is in memory, or nil.
func (set *rowSet) probe() *header {
	x := &set.indexes[set.store.shard]
	if x.used == 0 {
		return nil
	}
	for i := x.home(set.hash); x.slots[i] != 0; i = x.next(i) {
		if x.slots[i].hash() != set.hash {
			continue
		}
		row := set.at(x.slots[i].id())
		if set.wordKeys && *row.word() == set.word || !set.wordKeys && string(set.keyOf(row)) == string(set.key) {
			return row
		}
	}
	return nil
}

// edit returns the selected row for writing, and marks it as dirty. It creates the row if the key has none.
func (set *rowSet) edit() *header {
	if set.row.flags&dirty == 0 {
		set.markDirty()
	}
	return set.row
}

func (set *rowSet) markDirty() {
	if set.row == set.absent {
		set.insert(dirty)
		set.store.needsFinish = true
		return
	}
	x := &set.indexes[set.store.shard]
	x.slots[set.slotOf(x, set.hash, set.row)] |= dirtySlot
	x.dirty++
	set.row.flags |= dirty
}

// selectedID returns the id of the selected row, which must exist.
func (set *rowSet) selectedID() uint32 {
	x := &set.indexes[set.store.shard]
	return x.slots[set.slotOf(x, set.hash, set.row)].id()
}

// Reaching a key's state takes three dependent cache misses: the index slot, the row, and what the row points to.
// LookAhead starts each of them some keys before the next, so that the processor works on other keys while it waits.
// The distances below are counted in keys.
const (
	// AheadStep is how many keys each call of LookAhead prepares.
	AheadStep      = 8
	slotDistance   = 5 * AheadStep
	rowDistance    = 3 * AheadStep
	valueDistance  = 2 * AheadStep
	extrasDistance = AheadStep
	aheadRing      = 64
	lineBytes      = 64
	probeBytes     = nearSlots * slotBytes
)

// lookahead is a ring of the rows that the next keys of a batch probably have, indexed by place in the batch. They were
// found by hash alone, so a selection still compares the key.
type lookahead struct {
	rows  [aheadRing]*header
	lines lineList
}

// LookAhead prefetches for the keys after place in a batch. Call it before selecting each key whose place is a multiple
// of AheadStep.
func (s *Store) LookAhead(hashes []uint64, place int) {
	if place == 0 {
		s.tree.batches.Add(1)
		for first := 0; first < slotDistance; first += AheadStep {
			s.prefetchSlots(hashes, first)
		}
		for first := 0; first < rowDistance; first += AheadStep {
			s.prefetchRows(hashes, first)
		}
		s.main.prefetchValues(s.ahead.rows[AheadStep:][:AheadStep])
	}
	s.prefetchSlots(hashes, place+slotDistance)
	s.prefetchRows(hashes, place+rowDistance)
	if first := place + valueDistance; len(s.main.layout.pointers) > 0 && first < len(hashes) {
		s.main.prefetchValues(s.ahead.rows[first&(aheadRing-1):][:AheadStep])
	}
	if first := place + extrasDistance; len(s.main.layout.extras) > 0 && first < len(hashes) {
		s.main.prefetchExtras(s.ahead.rows[first&(aheadRing-1):][:AheadStep])
	}
}

func step(hashes []uint64, first int) []uint64 {
	return hashes[min(first, len(hashes)):min(first+AheadStep, len(hashes))]
}

func (s *Store) prefetchSlots(hashes []uint64, first int) {
	var addresses [AheadStep]uintptr
	hashes = step(hashes, first)
	for i, hash := range hashes {
		x := &s.main.indexes[s.shardOf(hash)]
		addresses[i&(AheadStep-1)] = uintptr(unsafe.Pointer(unsafe.SliceData(x.slots))) + uintptr(x.home(uint32(hash)))*slotBytes
	}
	prefetch(addresses[:len(hashes)], probeBytes)
}

func (s *Store) prefetchRows(hashes []uint64, first int) {
	var addresses [AheadStep]uintptr
	set := &s.main
	hashes = step(hashes, first)
	for i, hash := range hashes {
		row := set.absent
		if found := set.indexes[s.shardOf(hash)].guess(uint32(hash)); found != 0 {
			row = set.at(found.id())
		}
		s.ahead.rows[(first+i)&(aheadRing-1)] = row
		addresses[i&(AheadStep-1)] = uintptr(unsafe.Pointer(row))
	}
	prefetch(addresses[:len(hashes)], set.hotBytes())
}

// hotBytes returns how much of a row is worth prefetching.
func (set *rowSet) hotBytes() uintptr { return min(set.rowBytes, 4*lineBytes) }
