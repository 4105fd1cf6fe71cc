package store

import (
	"encoding/binary"
	"unsafe"

	"github.com/weir-io/weir/keygroups"
)

func (s *Store) shardOf(hash uint64) int { return s.config.Groups.Group(hash) - s.config.Owned.Start }

// Select opens every column at a key. The bytes must not change until the next selection.
func (s *Store) Select(hash uint64, canonical []byte) {
	if s.main.wordKeys {
		s.SelectWord(hash, binary.BigEndian.Uint64(canonical), 0)
	} else {
		s.SelectBytes(hash, canonical, 0)
	}
}

// SelectWord is Select for a store with WordKeys. It is faster if LookAhead has seen the key at that place in its batch.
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

// SelectBytes is SelectWord for a store with other keys.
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

// selectChunk selects a row of another set, by its key in tables.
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
		set.catchUp()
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

// edit returns the selected row to be changed. It makes one if the key has none.
func (set *rowSet) edit() *header {
	if set.row.flags&dirty == 0 {
		set.markDirty()
	}
	return set.row
}

func (set *rowSet) markDirty() {
	if set.row == set.absent {
		set.insert(dirty)
		set.store.unsettled = true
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

// A key's slot, its row and what the row points at are three cache misses, each of which depends on the one before.
// So each is started a few keys earlier than the next, and the processor works on other keys meanwhile.
const (
	// AheadStep is how many keys each call of LookAhead prepares.
	AheadStep  = 8
	slotLead   = 5 * AheadStep
	rowLead    = 3 * AheadStep
	valueLead  = 2 * AheadStep
	extrasLead = AheadStep
	aheadRing  = 64
	lineBytes  = 64
	probeBytes = nearSlots * slotBytes
)

// lookahead has the rows that the next keys of a batch probably have, by their places in it.
type lookahead struct {
	rows  [aheadRing]*header
	lines lineList
}

// LookAhead prefetches for a batch of keys. Call it before each place that is a multiple of AheadStep.
func (s *Store) LookAhead(hashes []uint64, place int) {
	if place == 0 {
		s.tree.batches.Add(1)
		for first := 0; first < slotLead; first += AheadStep {
			s.prefetchSlots(hashes, first)
		}
		for first := 0; first < rowLead; first += AheadStep {
			s.prefetchRows(hashes, first)
		}
		s.main.prefetchValues(s.ahead.rows[AheadStep:][:AheadStep])
	}
	s.prefetchSlots(hashes, place+slotLead)
	s.prefetchRows(hashes, place+rowLead)
	if first := place + valueLead; len(s.main.layout.pointers) > 0 && first < len(hashes) {
		s.main.prefetchValues(s.ahead.rows[first&(aheadRing-1):][:AheadStep])
	}
	if first := place + extrasLead; len(s.main.layout.extras) > 0 && first < len(hashes) {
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
