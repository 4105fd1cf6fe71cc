package badgerdb

import (
	"path/filepath"
	"strconv"
	"sync"

	"github.com/weir-io/weir/store"
)

// Pool is the databases of one worker, which last as long as its process. An open Badger wakes the
// process every two seconds. So each is opened only for its first table, and all small tables go to the first.
type Pool struct {
	open []func() (*DB, error)
	turn int
}

// NewPool checks that an empty folder can hold working state. Restored is as for Open: the shares
// of a restore can be uneven, so each database is prepared for all of it.
func NewPool(dir string, count int, restored int64) (*Pool, error) {
	release, err := (&disk{dir: dir, measure: freeBytes}).reserveForOpen()
	if err != nil {
		return nil, err
	}
	release()
	p := new(Pool)
	for i := range count {
		p.open = append(p.open, sync.OnceValues(func() (*DB, error) { return Open(filepath.Join(dir, strconv.Itoa(i)), restored) }))
	}
	return p, nil
}

// NewBacking assigns the databases to stores in turn. One goroutine at a time may call it.
func (p *Pool) NewBacking() store.Backing {
	p.turn++
	return pooledBacking{pool: p, index: p.turn % len(p.open)}
}

type pooledBacking struct {
	pool  *Pool
	index int
}

func (b pooledBacking) Create() store.FileWriter {
	return newFileWriter(func(small bool) (*DB, error) {
		if small {
			return b.pool.open[0]()
		}
		return b.pool.open[b.index]()
	})
}
