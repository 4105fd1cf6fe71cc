package store

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const unlimited = math.MaxInt64 / 4

// Budget is the memory that a worker's stores share. A store may use what the
// others leave, and is never asked to go below an equal share.
type Budget struct {
	limit, used, count atomic.Int64

	mu     sync.Mutex
	stores []*Store
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.limit.Store(bytes)
	return b
}

// SetLimit changes the budget. Any goroutine may call it.
func (b *Budget) SetLimit(bytes int64) {
	b.limit.Store(bytes)
	b.wakeThoseOverTheirShare()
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

// wakeThoseOverTheirShare has stores with no input give memory back too.
func (b *Budget) wakeThoseOverTheirShare() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.stores {
		if s.clock.reported.Load() > b.share() && !s.clock.asked.Swap(true) {
			s.config.Wake()
		}
	}
}
