// Package badgerdb stores the tables of a worker's stores in Badger. It implements store.Backing. It is internal to the
// engine, and not an API for other programs.
//
// The folder is a working copy. It need not survive a crash and is never reopened, since recovery always starts from a
// snapshot.
//
// A table is cut into a few large values, which all go to Badger's value log. So each byte is written once, and
// Badger's own tree, which compactions rewrite, holds only pointers into the log.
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
	// openBytes is an upper bound for the disk space of an empty database.
	openBytes = 256 << 10
	// The limits on the size of one value log file.
	minLogBytes, maxLogBytes = 64 << 20, 1 << 30
)

// DB is a Badger database in managed mode, and a store.Backing. Each write gets its own timestamp.
type DB struct {
	badger *badger.DB
	disk   *disk
	latest *badger.Txn

	mu    sync.Mutex
	now   uint64
	files atomic.Uint64 // the number of files created so far

	sinceGC atomic.Int64 // the bytes written since the last GC began
	deleted atomic.Bool  // whether those writes include deletions
	gcDue   chan struct{}
	gcLoop  sync.WaitGroup
	gcMu    sync.Mutex
	failure atomic.Pointer[error] // the error of a background GC or sync

	writeback writeback

	collecting sync.RWMutex // writes hold it for reading, and collectFile for writing
}

// Open creates a database in an empty folder. restored is the number of bytes that a restore is about to write.
func Open(dir string, restored int64) (*DB, error) {
	return openOn(&disk{dir: dir, measure: freeBytes}, restored)
}

func openOn(disk *disk, restored int64) (*DB, error) {
	dir := disk.dir
	release, err := disk.reserveForOpen()
	if err != nil {
		return nil, err
	}
	defer release()
	// Badger syncs each log file when it is full, and a restore should not have to wait for that, so make one file
	// large enough for it. But space is freed a whole file at a time, so with little state keep the files small.
	logFile := min(max(restored+restored/8, minLogBytes), maxLogBytes)
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).
		WithCompression(options.None).WithBlockCacheSize(0).
		WithMemTableSize(memtableBytes).WithNumMemtables(4).WithBaseLevelSize(1 << 30).
		// gc compacts instead. Badger's own compactors poll, which costs an idle job almost 1% of a core.
		WithNumCompactors(0).WithNumLevelZeroTables(1).WithNumLevelZeroTablesStall(math.MaxInt32).
		WithValueThreshold(1).WithValueLogFileSize(logFile).WithValueLogMaxEntries(uint32(logFile / logBytesPerValue)))
	if err != nil {
		return nil, fmt.Errorf("opening working state in %s: %w", dir, err)
	}
	d := &DB{badger: db, disk: disk, latest: db.NewTransactionAt(math.MaxUint64, false), gcDue: make(chan struct{}, 1)}
	d.gcLoop.Go(d.gcWhenDue)
	return d, nil
}

// reserveForOpen makes the folder, and sets room aside for an empty database.
func (d *disk) reserveForOpen() (release func(), err error) {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, fmt.Errorf("opening working state: %w", err)
	}
	return d.reserve(openBytes)
}

// Close closes the database. Its stores must be closed first.
func (d *DB) Close() error {
	close(d.gcDue)
	d.gcLoop.Wait()
	d.writeback.pending.Wait()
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
