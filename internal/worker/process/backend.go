package process

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/hugepages"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/internal/worker"
	"github.com/weir-io/weir/store"
	"github.com/weir-io/weir/store/badgerdb"
)

// stateMemory is the job's --state-memory, or else the share that the worker's node gives it, which may change.
type stateMemory struct {
	mu         sync.Mutex
	bytes      int64
	budget     *store.Budget // nil until the backend is open
	heapTarget atomic.Int64  // 0 for none
}

// resize may be called from any goroutine.
func (m *stateMemory) resize(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes = bytes
	m.heapTarget.Store(bytes + 64<<20)
	if m.budget != nil {
		m.budget.SetLimit(budgetBytes(bytes))
	}
}

func (m *stateMemory) newBudget() *store.Budget {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.budget = store.NewBudget(budgetBytes(m.bytes))
	return m.budget
}

// budgetBytes is the part of the state memory that rows and the caches of tables get. The rest is for flushes, merges and Badger.
func budgetBytes(stateMemory int64) int64 { return stateMemory * 7 / 8 }

// preferHugePages leaves out a small heap, which they would make a fifth larger. It stops at a few GiB, since each
// costs the runtime 1 MiB. The stores ask for them beyond that.
func preferHugePages(heapTarget int64) {
	const least, most = 256 << 20, 4 << 30
	if bytes := min(cmp.Or(heapTarget, most), most); bytes >= least {
		hugepages.PreferForHeap(int(bytes))
	}
}

// openBackend also tunes the process's heap for the state.
func (m *stateMemory) openBackend(request worker.BackendRequest) (actors.Backend, error) {
	deploy := request.Deploy
	if deploy.Backend != wire.Backend_MEMORY && deploy.StateMemory != 0 {
		m.resize(deploy.StateMemory)
	}
	preferHugePages(m.heapTarget.Load())
	paceCollector(&m.heapTarget)
	if deploy.Backend == wire.Backend_MEMORY {
		return actors.Backend{}, nil
	}
	count := min(request.Parallelism, runtime.GOMAXPROCS(0), mostBadgers)
	pool, err := badgerdb.NewPool(deploy.WorkDir, count, request.RestoredBytes)
	if err != nil {
		return actors.Backend{}, err
	}
	return actors.Backend{NewBacking: pool.NewBacking, Budget: m.newBudget()}, nil
}

// mostBadgers bounds how many a worker has. It has several because each has only one goroutine that writes, which would hold up a restore.
const mostBadgers = 4
