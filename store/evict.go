package store

import "sync/atomic"

// Budget is the memory that the tables of a worker's stores share.
type Budget struct {
	limit        atomic.Int64
	used, stores atomic.Int64
	indexes      atomic.Int64 // of segments, which cannot be evicted
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.SetLimit(bytes)
	return b
}

// SetLimit changes the budget. Any goroutine may call it.
func (b *Budget) SetLimit(bytes int64) { b.limit.Store(bytes) }

// allowsFilters lets segments have filters while the indexes take up to 3/5 as much as the tables.
func (b *Budget) allowsFilters() bool { return b.indexes.Load() < max(b.limit.Load()*3/5, 1<<20) }

// clock picks what to evict. Its front hand sends a key group's changes to the
// backing and marks its entries unused. Its back hand follows half a turn later,
// when that write has normally finished, and drops the entries still unused.
type clock struct {
	front, lead int
	turned      bool  // it has had to evict
	reported    int64 // this store's part of Budget.used
	grown       int64 // by values, since the last Relieve
}

// Swollen reports that values have grown by so much that Relieve should not wait for its usual turn.
func (s *Store) Swollen() bool { return s.clock.grown > 1<<20 }

// Relieve evicts until the store is within its budget, waiting for the backing
// if it has fallen behind. It leaves alone the values that have not been settled.
func (s *Store) Relieve() error {
	if s.clock.grown = 0; s.writer == nil {
		return nil
	}
	for _, a := range s.agendas {
		if err := a.relieve(); err != nil {
			return err
		}
	}
	shards := s.config.Owned.Len()
	for turn := 0; s.overBudget() && turn < 2*shards; turn++ {
		for step := 0; step < 2 && s.clock.lead <= shards/2; step++ {
			s.clean(s.clock.front)
			s.clock.front = (s.clock.front + 1) % shards
			s.clock.lead++
		}
		back := (s.clock.front - s.clock.lead + shards) % shards
		s.clock.lead, s.clock.turned = s.clock.lead-1, true
		for _, t := range s.tables {
			if t.inUse(back) {
				continue
			}
			if err := t.evict(back); err != nil {
				return err
			}
		}
	}
	return nil
}

// overBudget lets a store use what the others leave, and never asks it to go
// below an equal share.
func (s *Store) overBudget() bool {
	budget := s.config.Budget
	if change := s.bytes - s.clock.reported; change != 0 {
		budget.used.Add(change)
		s.clock.reported = s.bytes
	}
	return budget.used.Load() > budget.limit.Load() && s.bytes > budget.share()
}

func (b *Budget) share() int64 { return b.limit.Load() / b.stores.Load() }

func (s *Store) clean(shard int) {
	f := s.newFlush()
	for _, t := range s.tables {
		if t.inUse(shard) {
			continue
		}
		if c := t.freeze(shard, false, f); c.frozen != nil {
			c.evicted = true
			f.changes = append(f.changes, c)
		}
		t.cool(shard)
	}
	if len(f.changes) > 0 {
		s.writer.queue <- f
	}
}

func (t *Table[V]) cool(shard int) {
	slots := t.shards[shard].slots
	for i := range slots {
		slots[i].meta &^= referenced
	}
}

func (t *Table[V]) evict(shard int) error {
	sh := &t.shards[shard]
	if sh.used == 0 {
		return nil
	}
	if err := sh.flush.wait(); err != nil {
		return err
	}
	sh.partial = true
	t.rebuild(sh, referenced|dirty, 0)
	return nil
}
