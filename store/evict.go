package store

import (
	"sync/atomic"
	"unsafe"
)

// clock picks the rows to evict. Its hand passes over all of them in turn. It marks a row
// as unused, and evicts it on the next pass if it still is. A dirty row has to be flushed first.
type clock struct {
	set int
	id  uint32
	// passedDirty counts the unused rows that the hand has had to leave since the last flush.
	passedDirty int
	// reported is this store's part of Budget.used, and asked says that another store wants some of it back.
	reported atomic.Int64
	asked    atomic.Bool
	// evicting says that the store was over its budget when it last looked.
	evicting bool
}

// HasGrown reports that Rest should not wait for its usual turn.
func (s *Store) HasGrown() bool { return s.bytes > s.checkAt }

// Rest is called between keys, now and then. It keeps the store within its budget.
func (s *Store) Rest() {
	for _, set := range s.sets {
		set.row = set.absent
	}
	s.refresh()
	if s.HasGrown() || s.clock.evicting || s.clock.asked.Load() || s.bytes <= s.checkAt-2*s.checkStep() {
		s.relieve()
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

func (s *Store) relieveIfGrown() {
	if s.HasGrown() {
		s.refresh()
		s.relieve()
	}
}

// relieve evicts until the store is within its budget. It leaves the selected rows alone. While
// a flush is under way it lets the store run over by an eighth, and then waits for that flush.
func (s *Store) relieve() {
	s.clock.asked.Store(false)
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

// excess reports the store's memory to the budget, and returns how much of it the store must give up.
func (s *Store) excess() int64 {
	budget := s.config.Budget
	s.cache.Limit = budget.share() / 4
	s.cache.Trim()
	bytes := s.bytes + s.cache.Bytes()
	if s.sweeping != nil {
		bytes += s.sweeping.held
	}
	over := budget.used.Add(bytes-s.clock.reported.Swap(bytes)) - budget.limit.Load()
	if over > budget.share()/8 && bytes <= budget.share() {
		budget.wakeThoseOverTheirShare()
	}
	return min(over, bytes-budget.share())
}

// evict frees so many bytes, or begins a flush that will let it. It reports false if it can do neither.
func (s *Store) evict(bytes int64) bool {
	c := &s.clock
	target := s.bytes - bytes
	s.preload = nil
	s.tree.outgrown.Store(true)
	var ids, live int
	for _, set := range s.sets {
		ids = ids + int(set.highWater) + 1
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

// evictAmong passes the hand over a few rows. It loads the slots of those that it evicts all at once.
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
			victims[n], addresses[n] = victim{row, shard, hash}, uintptr(unsafe.Pointer(&x.slots[x.home(hash)]))
			n++
		}
	}
	prefetch(addresses[:n], probeBytes)
	for _, v := range victims[:n] {
		s.setPartial(v.shard, true)
		if !s.isAwaited(v.shard, v.row) {
			set.remove(v.shard, v.hash, v.row)
		}
	}
}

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
		line.follow(shard, partial)
	}
}
