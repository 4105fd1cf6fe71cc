package node

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/weir-io/weir/internal/wire"
)

const (
	// A job's processes take up to 1.5 times its state memory, and workerOverhead.
	workerOverhead = 150_000_000
	// leastDefaultStateMemory is given however many workers there are.
	leastDefaultStateMemory = 32 << 20
	// assumedMemory stands in on a system that does not say how much it has.
	assumedMemory = 2 << 30
)

// localMemory is shared by the workers that this process has started.
var localMemory = memoryPool{usable: usableMemory}

// usableMemory returns the machine's memory, or the limit of this process's cgroup if that is lower.
func usableMemory() int64 {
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

// memoryPool sizes the workers that have no --state-memory, so that all the workers together take half of the usable memory.
type memoryPool struct {
	usable func() int64

	mu     sync.Mutex
	claims map[*process]memoryClaim
}

type memoryClaim struct {
	// tell is nil unless the worker takes the default.
	tell     func(*wire.Command)
	explicit int64
}

// join adds a worker that is about to be deployed. If it takes the default, send gives it its share, now and whenever that changes.
func (m *memoryPool) join(worker *process, deploy *wire.Deploy, send func(*wire.Command)) {
	var claim memoryClaim
	switch {
	case deploy.Backend == wire.Backend_MEMORY: // nothing is known of its size
	case deploy.StateMemory == 0:
		claim.tell = send
	default:
		claim.explicit = deploy.StateMemory
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.claims == nil {
		m.claims = map[*process]memoryClaim{}
	}
	m.claims[worker] = claim
	m.divide()
}

// leave removes a worker that has exited.
func (m *memoryPool) leave(worker *process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, joined := m.claims[worker]; joined {
		delete(m.claims, worker)
		m.divide()
	}
}

func (m *memoryPool) divide() {
	left := (m.usable()/2 - int64(len(m.claims))*workerOverhead) * 2 / 3
	var sharers int64
	for _, claim := range m.claims {
		left = max(left-claim.explicit, 0)
		if claim.tell != nil {
			sharers++
		}
	}
	for _, claim := range m.claims {
		if claim.tell != nil {
			share := max(left/sharers, leastDefaultStateMemory)
			claim.tell(&wire.Command{Command: &wire.Command_StateMemory{StateMemory: share}})
		}
	}
}
