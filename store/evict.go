package store

import (
	"sync/atomic"
	"unsafe"
)

// clock is the state of the CLOCK algorithm, which picks the rows to evict. Its hand visits all rows in turn and clears
// their referenced flags. A row whose flag is still clear on the next visit is evicted, unless it is dirty: then it has
// to be flushed first.
type clock struct {
	set int
	id  uint32
	// passedDirty counts the unreferenced rows that the hand has skipped since the last flush because they were dirty.
	passedDirty int
	// reported is this store's part of Budget.used. evictRequested is set when another store needs some of it.
	reported       atomic.Int64
	evictRequested atomic.Bool
	// evicting says that the store was over its budget at the last check.
	evicting bool
}

// NeedsBudgetCheck reports whether the store has grown so much that the caller should call BetweenKeys now.
func (s *Store) NeedsBudgetCheck() bool { return s.bytes > s.checkAt }

// BetweenKeys deselects the current key, picks up the results of background work, and evicts rows if the store is over
// its budget. Call it regularly, after FinishKey.
func (s *Store) BetweenKeys() {
	for _, set := range s.sets {
		set.row = set.absent
	}
	s.refresh()
	if s.NeedsBudgetCheck() || s.clock.evicting || s.clock.evictRequested.Load() || s.bytes <= s.checkAt-2*s.checkStep() {
		s.evictToBudget()
	}
	for _, set := range s.sets {
		if len(s.flushes) == 0 && set.isSparse() {
			s.compact(set)
		}
	}
}

func (s *Store) compact(set *rowSet) {
	set.compact()
	if !set.isMain() {
		return
	}
	for i := range s.ahead.rows {
		s.ahead.rows[i] = set.absent
	}
	for _, line := range s.timelines {
		line.requeue()
	}
}

func (s *Store) checkStep() int64 { return min(s.config.Budget.share()/64, 256<<10) }

func (s *Store) maybeEvict() {
	if s.NeedsBudgetCheck() {
		s.refresh()
		s.evictToBudget()
	}
}

// evictToBudget evicts rows until the store is within its budget. It never evicts a selected row. While a flush is
// running it lets the store exceed its share by an eighth, and beyond that waits for the flush.
func (s *Store) evictToBudget() {
	s.clock.evictRequested.Store(false)
	for !s.failed {
		excess := s.excess()
		s.clock.evicting = excess > 0
		if excess <= 0 || len(s.flushes) > 0 && excess < s.config.Budget.share()/8 {
			break
		}
		if len(s.flushes) > 0 {
			s.FinishFlush()
		} else if !s.evict(excess + s.checkStep()) {
			s.clock.evicting = false
			break
		}
	}
	s.checkAt = s.bytes + s.checkStep()
}

// excess reports the store's memory use to the budget, and returns how many bytes the store must free.
func (s *Store) excess() int64 {
	budget := s.config.Budget
	s.cache.Limit = budget.share() / 4
	s.cache.Trim()
	bytes := s.bytes + s.cache.Bytes()
	if s.encoding != nil {
		bytes += s.encoding.changeBytes
	}
	over := budget.used.Add(bytes-s.clock.reported.Swap(bytes)) - budget.limit.Load()
	if over > budget.share()/8 && bytes <= budget.share() {
		budget.wakeStoresOverShare()
	}
	return min(over, bytes-budget.share())
}

// evict frees the given number of bytes, or starts a flush after which it can. It reports false if it can do neither.
func (s *Store) evict(bytes int64) bool {
	c := &s.clock
	target := s.bytes - bytes
	s.preload = nil
	s.tree.hasEvicted.Store(true)
	var ids, live int
	for _, set := range s.sets {
		ids += int(set.highWater) + 1
		live += set.live
	}
	for passed := 0; s.bytes > target && passed < 2*ids && c.passedDirty <= live/4; {
		set := s.sets[c.set]
		end := min(c.id+2*AheadStep, set.highWater)
		set.evictAmong(c.id, end)
		passed += int(end-min(c.id, end)) + 1
		c.id = end
		if end == set.highWater {
			c.set = (c.set + 1) % len(s.sets)
			c.id = 0
		}
	}
	if s.bytes <= target {
		return true
	}
	if c.passedDirty == 0 {
		return s.bytes < target+bytes
	}
	c.passedDirty = 0
	s.beginFlush(nil, false)
	return true
}

// evictAmong moves the clock's hand over the rows from first up to end. It prefetches the index slots of all victims
// before it removes any, so that their cache misses overlap.
func (set *rowSet) evictAmong(first, end uint32) {
	type victim struct {
		row   *header
		shard int
		hash  uint32
	}
	var victims [2 * AheadStep]victim
	var addresses [len(victims)]uintptr
	s := set.store
	n := 0
	for id := first; id < end; id++ {
		switch row := set.at(id); {
		case row.epoch == 0 || row == set.row:
		case row.flags&referenced != 0:
			row.flags &^= referenced
		case row.flags&dirty != 0:
			s.clock.passedDirty++
		default:
			shard, hash := set.locate(row)
			x := &set.indexes[shard]
			victims[n] = victim{row, shard, hash}
			addresses[n] = uintptr(unsafe.Pointer(&x.slots[x.home(hash)]))
			n++
		}
	}
	prefetch(addresses[:n], probeBytes)
	for _, v := range victims[:n] {
		s.setPartial(v.shard, true)
		if !s.isPinnedByWakeup(v.shard, v.row) {
			set.remove(v.shard, v.hash, v.row)
		}
	}
}

// setPartial records whether the tables may hold rows of a shard that are not in memory.
func (s *Store) setPartial(shard int, partial bool) {
	if s.partial[shard] == partial {
		return
	}
	s.partial[shard] = partial
	if partial {
		s.partials++
	} else {
		s.partials--
	}
	for _, line := range s.timelines {
		line.readFromTables(shard, partial)
	}
}
