package store

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const unlimited = math.MaxInt64 / 4

// Budget is the memory limit that all stores of a worker share. A store may use whatever the others leave free, and
// never has to evict below an equal share of the limit.
type Budget struct {
	limit, used, count atomic.Int64

	mu     sync.Mutex
	stores []*Store
}

// NewBudget returns a budget with the given limit.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.limit.Store(bytes)
	return b
}

// SetLimit changes the budget. Any goroutine may call it.
func (b *Budget) SetLimit(bytes int64) {
	b.limit.Store(bytes)
	b.wakeStoresOverShare()
}

func (b *Budget) share() int64 { return b.limit.Load() / max(b.count.Load(), 1) }

func (b *Budget) join(s *Store) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stores = append(b.stores, s)
	b.count.Add(1)
}

func (b *Budget) leave(s *Store) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stores = slices.DeleteFunc(b.stores, func(other *Store) bool { return other == s })
	b.count.Add(-1)
	b.used.Add(-s.clock.reported.Load())
}

// wakeStoresOverShare wakes each store that holds more than its share, so that a store with no input evicts too.
func (b *Budget) wakeStoresOverShare() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.stores {
		if s.clock.reported.Load() > b.share() && !s.clock.evictRequested.Swap(true) {
			s.config.Wake()
		}
	}
}
