package worker

import (
	"cmp"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/store"
	"github.com/weir-io/weir/store/badgerdb"
)

// openBackend divides the state memory. A quarter, up to 128 MiB, is left for what locates entries in Badger.
// The tables take 4/7 of the rest, since they are about three quarters full at most and
// a barrier may freeze a copy of every entry.
func openBackend(deploy *wire.Deploy, parallelism int, restored int64) (actors.Backend, error) {
	if deploy.Backend == wire.Backend_MEMORY {
		paceCollector(0)
		return actors.Backend{}, nil
	}
	paceCollector(deploy.StateMemory + 64<<20)
	newBacking, err := openBadgers(deploy.WorkDir, min(parallelism, runtime.GOMAXPROCS(0), mostBadgers), restored)
	if err != nil {
		return actors.Backend{}, err
	}
	tables := (deploy.StateMemory - min(deploy.StateMemory/4, 128<<20)) * 4 / 7
	return actors.Backend{NewBacking: newBacking, Budget: store.NewBudget(tables)}, nil
}

// A Badger has one goroutine that writes, which would hold up a restore.
const mostBadgers = 4

// openBadgers returns a function that deals stores to them in turn. The shares can be uneven, so each is told of all that is restored.
func openBadgers(dir string, count int, restored int64) (func() store.Backing, error) {
	dbs, errs := make([]*badgerdb.DB, count), make([]error, count)
	var opening sync.WaitGroup
	for i := range dbs {
		opening.Go(func() { dbs[i], errs[i] = badgerdb.Open(filepath.Join(dir, strconv.Itoa(i)), restored) })
	}
	opening.Wait()
	turn := 0
	return func() store.Backing {
		turn++
		return dbs[turn%count]
	}, cmp.Or(errs...)
}
