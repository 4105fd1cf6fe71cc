// Package badgerdb puts Badger below the stores of a worker. It is part of the
// engine and offered to no other program.
//
// The folder is a working copy: it need not survive a crash, and is never opened a
// second time. Snapshots are the truth.
//
// A table is cut into a few large values, which all go to the value log. So each is
// written once, and the tree, which compactions rewrite, holds only where they are.
package badgerdb

import (
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

const (
	memtableBytes = 1 << 20
	// openBytes bounds what an empty database takes on disk.
	openBytes = 256 << 10
	// These bound the size of a file of the value log.
	leastLogBytes, mostLogBytes = 64 << 20, 1 << 30
)

// DB is a Badger in managed mode, and a store.Backing. Each write has a timestamp of its own.
type DB struct {
	badger *badger.DB
	disk   *disk
	latest *badger.Txn

	mu    sync.Mutex
	now   uint64
	files atomic.Uint64 // created so far

	unswept  atomic.Int64 // what has been written since the last sweep began
	deleted  atomic.Bool  // whether that has deletions
	due      chan struct{}
	sweeper  sync.WaitGroup
	sweeping sync.Mutex
	failure  atomic.Pointer[error] // of a sweep

	collecting sync.RWMutex // writes share it
}

// Open makes a database in an empty folder, for a restore of so many bytes.
func Open(dir string, restored int64) (*DB, error) {
	return openOn(&disk{dir: dir, measure: freeBytes}, restored)
}

func openOn(disk *disk, restored int64) (*DB, error) {
	dir := disk.dir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("opening working state: %w", err)
	}
	release, err := disk.reserve(openBytes)
	if err != nil {
		return nil, err
	}
	defer release()
	// Badger syncs each file of its log when it is full, which a restore should not have to wait for.
	// But space is freed a file at a time, so with little state they are small.
	logFile := min(max(restored+restored/8, leastLogBytes), mostLogBytes)
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).
		WithCompression(options.None).WithBlockCacheSize(0).
		WithMemTableSize(memtableBytes).WithNumMemtables(4).WithBaseLevelSize(1 << 30).
		// The sweep compacts. Badger's own compactors poll, which costs an idle job almost 1% of a core.
		WithNumCompactors(0).WithNumLevelZeroTables(1).WithNumLevelZeroTablesStall(math.MaxInt32).
		WithValueThreshold(1).WithValueLogFileSize(logFile).WithValueLogMaxEntries(uint32(logFile / logBytesPerValue)))
	if err != nil {
		return nil, fmt.Errorf("opening working state in %s: %w", dir, err)
	}
	d := &DB{badger: db, disk: disk, latest: db.NewTransactionAt(math.MaxUint64, false), due: make(chan struct{}, 1)}
	d.sweeper.Go(d.sweepWhenDue)
	return d, nil
}

// Close closes the database, after its stores.
func (d *DB) Close() error {
	close(d.due)
	d.sweeper.Wait()
	d.latest.Discard()
	return d.badger.Close()
}

// advance returns a new timestamp, and lets Badger drop all but the newest version of each key.
func (d *DB) advance() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.badger.SetDiscardTs(d.now)
	d.now++
	return d.now
}
