package placement

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// A worker takes up to 1.5 times its state memory, and workerOverhead.
	workerOverhead = 150_000_000
	// leastDefaultStateMemory is given however many workers there are.
	leastDefaultStateMemory = 32 << 20
	// assumedMemory stands in on a system that does not say how much it has.
	assumedMemory = 2 << 30
)

// Demand returns the memory that a worker needs, given its job's --state-memory or 0.
func Demand(stateMemory int64) int64 {
	return workerOverhead + min(max(stateMemory, leastDefaultStateMemory), 1<<50)*3/2
}

// UsableMemory returns the machine's memory, or the limit of this process's cgroup if that is lower.
func UsableMemory() int64 {
	usable, err := memlimit.FromSystem()
	if err != nil {
		usable = assumedMemory
	}
	limit, err := memlimit.FromCgroup()
	if err == nil {
		usable = min(usable, limit)
	}
	return int64(usable)
}

// Pool sizes the workers that have no --state-memory, so that all the workers together take half of the usable memory.
type Pool struct {
	Usable func() int64

	mu     sync.Mutex
	claims map[*claim]bool
}

type claim struct {
	explicit int64
	resize   func(stateMemory int64)
}

// Join adds a worker, until leave is called. A worker that takes the default size
// passes resize, which is told that size now and whenever it changes. Any other passes its own size, and nil.
func (p *Pool) Join(explicit int64, resize func(stateMemory int64)) (leave func()) {
	c := &claim{explicit, resize}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claims == nil {
		p.claims = map[*claim]bool{}
	}
	p.claims[c] = true
	p.divide()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.claims, c)
		p.divide()
	}
}

func (p *Pool) divide() {
	left := (p.Usable()/2 - int64(len(p.claims))*workerOverhead) * 2 / 3
	var sharers int64
	for c := range p.claims {
		left = max(left-c.explicit, 0)
		if c.resize != nil {
			sharers++
		}
	}
	for c := range p.claims {
		if c.resize != nil {
			c.resize(max(left/sharers, leastDefaultStateMemory))
		}
	}
}
