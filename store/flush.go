package store

import (
	"math"
	"sync/atomic"
	"unsafe"
)

// A flush writes rows to a new table. The store encodes them shard by shard, a few at a time between records,
// and a goroutine sorts and writes each shard's. So a barrier copies nothing: a row that
// a record needs before its turn is encoded just then, as it still was at the barrier.
type flush struct {
	// snapshot is nil for a flush that only makes room. That takes just the rows which are not in use.
	snapshot *Snapshot
	// whole says that it takes every row, so that its table replaces all the others.
	whole bool

	// The shard and the set in hand, and the slots of that set which are left.
	shard, nextSet int
	slots, room    []slot
	changes        []*changes // by shard
	held           int64      // their bytes
	// deleted are the empty rows that must stay in memory, to hide their old versions, until the view has the table.
	deleted []deletedRow

	encoded chan *changes
	queued  atomic.Int64 // the bytes of those that are not yet written
	done    chan struct{}
}

type deletedRow struct {
	set *rowSet
	id  uint32
}

const (
	// sweepRows and sweepBytes bound what is encoded between two looks at the mailbox.
	sweepRows  = 256
	sweepBytes = 256 << 10
	// mostQueued is how far the store may run ahead of the goroutine that writes.
	mostQueued = 8 << 20
)

func (f *flush) isBackedUp() bool { return f.queued.Load() > mostQueued }

func (f *flush) isDone() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// beginFlush follows the end of the last sweep.
func (s *Store) beginFlush(snapshot *Snapshot, whole bool) {
	shards := s.config.Owned.Len()
	f := &flush{snapshot: snapshot, whole: whole, changes: make([]*changes, shards), encoded: make(chan *changes, shards), done: make(chan struct{})}
	s.beginEpoch()
	var previous *flush
	if len(s.flushes) > 0 {
		previous = s.flushes[len(s.flushes)-1]
	}
	s.sweeping = f
	s.flushes = append(s.flushes, f)
	s.tree.background.Go(func() { s.tree.write(f, previous) })
	s.config.Wake()
}

func (s *Store) beginEpoch() {
	if s.epoch == math.MaxUint32 {
		s.restartEpochs()
	}
	s.epoch++
	for _, set := range s.sets {
		if set.row != set.absent { // job code may be changing it
			set.row.epoch = s.epoch
		}
	}
}

// restartEpochs puts the store and all its rows back in the first epoch.
func (s *Store) restartEpochs() {
	s.epoch = 1
	for _, set := range s.sets {
		for id := range set.highWater {
			if row := set.at(id); row.epoch != 0 {
				row.epoch = s.epoch
			}
		}
	}
}

// catchUp is called for the selected row when it is first used in an epoch.
func (set *rowSet) catchUp() {
	s := set.store
	if f := s.sweeping; f != nil && f.snapshot != nil && s.shard >= f.shard {
		set.save(f, s.shard, set.hash, set.row)
	}
	set.row.epoch = s.epoch
}

// save adds a row to a flush, unless a table has it as it is.
func (set *rowSet) save(f *flush, shard int, hash uint32, row *header) {
	if row.flags&dirty == 0 && !f.whole {
		return
	}
	x := &set.indexes[shard]
	slot := &x.slots[set.slotOf(x, hash, row)]
	if row.flags&dirty != 0 {
		*slot &^= dirtySlot
		x.dirty--
	}
	row.flags = row.flags&^dirty | stored
	if row.filled > 0 || !f.whole {
		if f.changes[shard] == nil {
			f.changes[shard] = newChanges(set.store.config.Owned.Start+shard, x.dirty+1, set.guessEncodedBytes())
		}
		f.held += f.changes[shard].add(set, hash, row)
	}
	switch {
	case row.filled > 0:
	case set.store.partial[shard] || row == set.row:
		f.deleted = append(f.deleted, deletedRow{set, slot.id()})
	default:
		set.remove(shard, hash, row)
	}
}

// guessEncodedBytes goes by the rows that were last flushed. Those may have been
// a few large ones, so it never guesses that the set's rows outweigh the store.
func (set *rowSet) guessEncodedBytes() int {
	return min(set.store.encodedRowBytes, int(set.store.bytes)/set.live)
}

// sweepSome encodes a few rows, and reports whether there are more.
func (s *Store) sweepSome() (more bool) {
	f := s.sweeping
	for len(f.slots) == 0 {
		if f.nextSet == len(s.sets) {
			s.handOver(f)
		}
		if f.shard == len(f.changes) {
			s.endSweep()
			return false
		}
		f.room = s.sets[f.nextSet].indexes[f.shard].appendSlots(f.room[:0], f.whole)
		f.slots = f.room
		f.nextSet++
	}
	if c := f.changes[f.shard]; c != nil && c.bytes() > max(s.config.Budget.share()/8, mostQueued) {
		s.queueChanges(f, true)
		return true
	}
	set := s.sets[f.nextSet-1]
	heldBefore := f.held
	for swept := 0; swept < sweepRows && len(f.slots) > 0 && f.held-heldBefore < sweepBytes; swept += AheadStep {
		set.prefetchSweep(f.slots)
		some := f.slots[:min(AheadStep, len(f.slots))]
		f.slots = f.slots[len(some):]
		for _, slot := range some {
			// A row that is free, or of this epoch, is no longer the one that the slot had.
			row := set.at(slot.id())
			if row.epoch != 0 && row.epoch != s.epoch && (f.snapshot != nil || row.flags&referenced == 0) {
				row.epoch = s.epoch
				set.save(f, f.shard, slot.hash(), row)
			}
		}
	}
	return true
}

func (set *rowSet) prefetchSweep(slots []slot) {
	if len(slots) < rowLead+AheadStep {
		return
	}
	var addresses [AheadStep]uintptr
	var rows [AheadStep]*header
	for i := range rows {
		addresses[i], rows[i] = uintptr(unsafe.Pointer(set.at(slots[rowLead+i].id()))), set.at(slots[valueLead+i].id())
	}
	prefetch(addresses[:], set.hotBytes())
	set.prefetchValues(rows[:])
}

// handOver gives the shard in hand to the goroutine that writes, and goes on to the next.
func (s *Store) handOver(f *flush) {
	if f.changes[f.shard] != nil {
		s.queueChanges(f, false)
	}
	f.slots = nil
	f.nextSet = 0
	f.shard++
}

// queueChanges gives that goroutine what has been encoded of the shard in hand.
func (s *Store) queueChanges(f *flush, isPart bool) {
	c := f.changes[f.shard]
	f.changes[f.shard] = nil
	c.isPart = isPart
	s.encodedRowBytes = len(c.data)/len(c.ranks) + 1
	f.held -= c.bytes()
	f.queued.Add(c.bytes())
	f.encoded <- c
}

// endSweep may cut short a flush that only makes room. The rows that it has not reached stay dirty.
func (s *Store) endSweep() {
	f := s.sweeping
	for f.shard < len(f.changes) {
		s.handOver(f)
	}
	if s.failed {
		s.tree.fail(errNotEncoded)
	}
	close(f.encoded)
	s.sweeping = nil
}

// FinishFlush returns once the tables have all that a snapshot under way needs.
func (s *Store) FinishFlush() {
	for s.sweeping != nil {
		if s.sweeping.isBackedUp() {
			s.tree.awaitProgress()
		} else {
			s.sweepSome()
		}
	}
	for _, f := range s.flushes {
		<-f.done
	}
	s.refresh()
}

// refresh takes up what background work has done.
func (s *Store) refresh() {
	if !s.tree.changed.Load() {
		return
	}
	s.tree.changed.Store(false)
	finished := 0
	for finished < len(s.flushes) && s.flushes[finished].isDone() {
		finished++
	}
	s.updateView()
	for _, f := range s.flushes[:finished] {
		s.freeDeleted(f)
	}
	s.flushes = Without(s.flushes, 0, finished)
}

// freeDeleted leaves a row to a later flush that may have deleted it again.
func (s *Store) freeDeleted(f *flush) {
	if last := s.flushes[len(s.flushes)-1]; f != last {
		last.deleted = append(last.deleted, f.deleted...)
		return
	}
	for _, deleted := range f.deleted {
		set, row := deleted.set, deleted.set.at(deleted.id)
		if row.epoch != 0 && row.filled == 0 && row.flags&dirty == 0 && row != set.row {
			shard, hash := set.locate(row)
			set.remove(shard, hash, row)
		}
	}
}
