package store

import (
	"math"
	"sync/atomic"
	"unsafe"
)

// flush writes rows to a new table, in two halves. The store's goroutine encodes the rows, shard by shard and a few at
// a time between records. A background goroutine sorts and writes each shard's rows.
//
// A barrier therefore copies nothing. If a record needs a row that the flush has not reached yet, that row is encoded
// first, while it is still as it was at the barrier.
type flush struct {
	// snapshot is nil if the flush only serves eviction. Such a flush skips rows that were used recently.
	snapshot *Snapshot
	// whole says that the flush writes every row, clean ones too, so that its table replaces all others.
	whole bool

	// The shard being encoded, the next row set to encode in it, and the slots left in the current set.
	shard, nextSet    int
	slots, slotBuffer []slot
	changes           []*changes // by shard
	changeBytes       int64      // the total size of changes
	// deleted lists empty rows that must stay in memory until the view has the new table. Until then, they are all that
	// hides their older versions in the tables.
	deleted []deletedRow

	encoded chan *changes
	queued  atomic.Int64 // bytes sent on encoded and not yet written
	done    chan struct{}
}

type deletedRow struct {
	set *rowSet
	id  uint32
}

const (
	// stepRows and stepBytes limit one step of a flush or a preload. The subtask checks its mailbox between steps.
	stepRows  = 256
	stepBytes = 256 << 10
	// maxQueued is how many encoded bytes may wait for the background goroutine.
	maxQueued = 8 << 20
)

func (f *flush) isBackedUp() bool { return f.queued.Load() > maxQueued }

func (f *flush) isDone() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// beginFlush starts a flush. The previous flush must have been encoded completely, but may still be writing.
func (s *Store) beginFlush(snapshot *Snapshot, whole bool) {
	shards := s.config.Owned.Len()
	f := &flush{snapshot: snapshot, whole: whole, changes: make([]*changes, shards), encoded: make(chan *changes, shards), done: make(chan struct{})}
	s.beginEpoch()
	var previous *flush
	if len(s.flushes) > 0 {
		previous = s.flushes[len(s.flushes)-1]
	}
	s.encoding = f
	s.flushes = append(s.flushes, f)
	s.tree.background.Go(func() { s.tree.write(f, previous) })
	s.config.Wake()
}

// beginEpoch starts a new epoch. From then on, a row with an older epoch has not been used since the flush began.
func (s *Store) beginEpoch() {
	if s.epoch == math.MaxUint32 {
		s.restartEpochs()
	}
	s.epoch++
	for _, set := range s.sets {
		if set.row != set.absent { // job code may be changing it right now
			set.row.epoch = s.epoch
		}
	}
}

// restartEpochs resets the store and all its rows to epoch 1, before the counter overflows.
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

// enterEpoch is called when the selected row is first used in an epoch. If a snapshot still needs the row, it encodes
// the row before anything can change it.
func (set *rowSet) enterEpoch() {
	s := set.store
	if f := s.encoding; f != nil && f.snapshot != nil && s.shard >= f.shard {
		set.addToFlush(f, s.shard, set.hash, set.row)
	}
	set.row.epoch = s.epoch
}

// addToFlush encodes a row and marks it as clean. It skips a row that is already clean, unless the flush is whole.
func (set *rowSet) addToFlush(f *flush, shard int, hash uint32, row *header) {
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
		f.changeBytes += f.changes[shard].add(set, hash, row)
	}
	switch {
	case row.filled > 0:
	case set.store.partial[shard] || row == set.row:
		f.deleted = append(f.deleted, deletedRow{set, slot.id()})
	default:
		set.remove(shard, hash, row)
	}
}

// guessEncodedBytes estimates the encoded size of a row from the last flush. That flush may have held only a few large
// rows, so the estimate is capped at the store's memory divided by the set's rows.
func (set *rowSet) guessEncodedBytes() int {
	return min(set.store.encodedRowBytes, int(set.store.bytes)/set.live)
}

// encodeSome does one step of the flush that is being encoded, and reports whether more steps remain.
func (s *Store) encodeSome() (more bool) {
	f := s.encoding
	for len(f.slots) == 0 {
		if f.nextSet == len(s.sets) {
			s.endShard(f)
		}
		if f.shard == len(f.changes) {
			s.endEncoding()
			return false
		}
		f.slotBuffer = s.sets[f.nextSet].indexes[f.shard].appendSlots(f.slotBuffer[:0], f.whole)
		f.slots = f.slotBuffer
		f.nextSet++
	}
	if c := f.changes[f.shard]; c != nil && c.bytes() > max(s.config.Budget.share()/8, maxQueued) {
		s.queueChanges(f, true)
		return true
	}
	set := s.sets[f.nextSet-1]
	bytesBefore := f.changeBytes
	for visited := 0; visited < stepRows && len(f.slots) > 0 && f.changeBytes-bytesBefore < stepBytes; visited += AheadStep {
		set.prefetchForFlush(f.slots)
		some := f.slots[:min(AheadStep, len(f.slots))]
		f.slots = f.slots[len(some):]
		for _, slot := range some {
			// Skip a row that has been freed or used since the flush began. If a snapshot needed it, enterEpoch has
			// encoded it.
			row := set.at(slot.id())
			if row.epoch != 0 && row.epoch != s.epoch && (f.snapshot != nil || row.flags&referenced == 0) {
				row.epoch = s.epoch
				set.addToFlush(f, f.shard, slot.hash(), row)
			}
		}
	}
	return true
}

func (set *rowSet) prefetchForFlush(slots []slot) {
	if len(slots) < rowDistance+AheadStep {
		return
	}
	var addresses [AheadStep]uintptr
	var rows [AheadStep]*header
	for i := range rows {
		addresses[i] = uintptr(unsafe.Pointer(set.at(slots[rowDistance+i].id())))
		rows[i] = set.at(slots[valueDistance+i].id())
	}
	prefetch(addresses[:], set.hotBytes())
	set.prefetchValues(rows[:])
}

// endShard sends the current shard's changes to the background goroutine, and moves to the next shard.
func (s *Store) endShard(f *flush) {
	if f.changes[f.shard] != nil {
		s.queueChanges(f, false)
	}
	f.slots = nil
	f.nextSet = 0
	f.shard++
}

// queueChanges sends what has been encoded of the current shard to the background goroutine.
func (s *Store) queueChanges(f *flush, isPart bool) {
	c := f.changes[f.shard]
	f.changes[f.shard] = nil
	c.isPart = isPart
	s.encodedRowBytes = len(c.data)/len(c.sortKeys) + 1
	f.changeBytes -= c.bytes()
	f.queued.Add(c.bytes())
	f.encoded <- c
}

// endEncoding tells the background goroutine that no more rows will come. It may cut short a flush that only serves
// eviction: the rows that were not reached stay dirty.
func (s *Store) endEncoding() {
	f := s.encoding
	for f.shard < len(f.changes) {
		s.endShard(f)
	}
	if s.failed {
		s.tree.fail(errNotEncoded)
	}
	close(f.encoded)
	s.encoding = nil
}

// FinishFlush encodes the rest of the current flush, and waits until all flushes have been written.
func (s *Store) FinishFlush() {
	for s.encoding != nil {
		if s.encoding.isBackedUp() {
			s.tree.awaitProgress()
		} else {
			s.encodeSome()
		}
	}
	for _, f := range s.flushes {
		<-f.done
	}
	s.refresh()
}

// refresh picks up finished flushes and merges, so that reads use their tables.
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

// freeDeleted frees the empty rows of a flush whose table is now in the view. If there is a later flush, it leaves them
// to that one, which may have deleted the same rows again.
func (s *Store) freeDeleted(f *flush) {
	if last := s.flushes[len(s.flushes)-1]; f != last {
		last.deleted = append(last.deleted, f.deleted...)
		return
	}
	for _, deleted := range f.deleted {
		set := deleted.set
		row := deleted.set.at(deleted.id)
		if row.epoch != 0 && row.filled == 0 && row.flags&dirty == 0 && row != set.row {
			shard, hash := set.locate(row)
			set.remove(shard, hash, row)
		}
	}
}
