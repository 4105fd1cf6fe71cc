// Package badgerdb puts Badger below the stores of a worker. It is part of the
// engine and offered to no other program.
//
// The folder is a working copy: it need not survive a crash, and is never opened a
// second time. Snapshots are the truth.
//
// Stores write few and large values, which all go to the value log. So each is
// written once, and the tree, which compactions rewrite, holds only where they are.
package badgerdb

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/weir-io/weir/store"
)

const (
	memtableBytes = 1 << 20
	// openBytes bounds what an empty database takes on disk.
	openBytes = 256 << 10
)

// DB is a Badger in managed mode. Each write has a timestamp of its own, and a
// view reads at the latest one.
type DB struct {
	badger *badger.DB
	disk   *disk
	latest *badger.Txn

	mu     sync.Mutex
	now    uint64
	views  map[*view]uint64
	spaces uint32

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
	// But space is freed a file at a time, so with little state they are as small as the largest value allows.
	logFile := min(max(restored+restored/8, store.MaxValueBytes+1<<20), 1<<30)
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
	d := &DB{badger: db, disk: disk, latest: db.NewTransactionAt(math.MaxUint64, false), views: map[*view]uint64{}, due: make(chan struct{}, 1)}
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

// advance returns a new timestamp, and lets Badger drop the versions that no view needs.
func (d *DB) advance() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	oldest := d.now
	for _, at := range d.views {
		oldest = min(oldest, at)
	}
	d.badger.SetDiscardTs(oldest)
	d.now++
	return d.now
}

// NewBacking returns an empty part of the database, for one store.
func (d *DB) NewBacking() store.Backing {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spaces++
	// The first byte is never '!', which Badger keeps for itself.
	return &backing{db: d, prefix: []byte{0x80 | byte(d.spaces>>16), byte(d.spaces >> 8), byte(d.spaces)}}
}

type backing struct {
	db     *DB
	prefix []byte
}

func (b *backing) Open(key []byte) store.Value {
	return &value{txn: b.db.latest, key: slices.Concat(b.prefix, key)}
}

// value remembers where in the log it is, so that only its first read searches the tree.
type value struct {
	txn  *badger.Txn
	key  []byte
	item *badger.Item
}

// moves is how often one read looks for a value. Badger gives an empty one if a sweep has just moved it.
const moves = 4

func (v *value) ReadAt(dst []byte, offset int) (err error) {
	for range moves {
		if v.item == nil {
			if v.item, err = v.txn.Get(v.key); errors.Is(err, badger.ErrKeyNotFound) {
				break
			} else if err != nil {
				return err
			}
		}
		read := false
		err = v.item.Value(func(whole []byte) error {
			read = offset+len(dst) <= len(whole) && copy(dst, whole[offset:]) > 0
			return nil
		})
		if read || err != nil {
			return err
		}
		v.item = nil
	}
	return store.ErrLost
}

func (b *backing) View() store.View {
	b.db.mu.Lock()
	defer b.db.mu.Unlock()
	v := &view{backing: b, txn: b.db.badger.NewTransactionAt(b.db.now, false)}
	b.db.views[v] = b.db.now
	return v
}

type view struct {
	backing *backing
	txn     *badger.Txn
}

func (v *view) Open(key []byte) store.Value {
	return &value{txn: v.txn, key: slices.Concat(v.backing.prefix, key)}
}

func (v *view) Scan(prefix, from []byte, visit func(key, value []byte) error) error {
	own := v.backing.prefix
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: slices.Concat(own, prefix)})
	defer it.Close()
	var key []byte
	withValue := func(value []byte) error { return visit(key, value) }
	for it.Seek(slices.Concat(own, prefix, from)); it.Valid(); it.Next() {
		key = it.Item().Key()[len(own):]
		if err := it.Item().Value(withValue); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) Close() {
	v.txn.Discard()
	db := v.backing.db
	db.mu.Lock()
	defer db.mu.Unlock()
	delete(db.views, v)
}
