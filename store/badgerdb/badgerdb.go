// Package badgerdb puts one Badger database below all the stores of a worker.
// It is part of the engine and offered to no other program.
//
// The folder is a working copy: nothing is synced, and it is never opened a
// second time. Snapshots are the truth. Badger can return a damaged value, or an
// empty one that it failed to read, without an error, and from there it would pass
// into a snapshot under a fresh checksum. So each value ends in a CRC32C of its key and itself.
package badgerdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/weir-io/weir/store"
)

// DB is a Badger in managed mode. Each write has a timestamp of its own, and a
// view reads at the latest one.
type DB struct {
	badger *badger.DB
	dir    string
	latest *badger.Txn

	mu     sync.Mutex
	now    uint64
	views  map[*view]uint64
	spaces uint32

	closing chan struct{}
	sweeper sync.WaitGroup
}

// Open makes a database in an empty folder, sized to stay near memory bytes.
func Open(dir string, memory int64) (*DB, error) {
	memtable := min(max(memory/8, 2<<20), 16<<20)
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).
		WithCompression(options.None).WithBlockCacheSize(0).
		// A block that a page overflows or half fills takes several times its size while a table is built.
		WithBlockSize(32 << 10).
		WithMemTableSize(memtable).WithNumMemtables(1).WithNumCompactors(2).
		WithBaseTableSize(4 << 20).WithBaseLevelSize(128 << 20).
		WithValueThreshold(memtable / 16).WithValueLogFileSize(2 * store.MaxValueBytes))
	if err != nil {
		return nil, fmt.Errorf("opening working state in %s: %w", dir, err)
	}
	d := &DB{
		badger: db, dir: dir, latest: db.NewTransactionAt(math.MaxUint64, false),
		views: map[*view]uint64{}, closing: make(chan struct{}),
	}
	d.sweeper.Go(d.sweepValueLog)
	return d, nil
}

// sweepValueLog frees the space of large values that were overwritten, which
// Badger does only when asked.
func (d *DB) sweepValueLog() {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-d.closing:
			return
		case <-ticker.C:
			for err := error(nil); err == nil; {
				err = d.badger.RunValueLogGC(0.5)
			}
		}
	}
}

// Close closes the database, after its stores.
func (d *DB) Close() error {
	close(d.closing)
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
	lookup []byte
}

// batchBytes is small enough for a batch to stay in the processor's cache until Badger has copied it.
const batchBytes = 256 << 10

var stagingPool = sync.Pool{New: func() any { return new([]byte) }}

func (b *backing) Get(key []byte, found func(value []byte) error) error {
	b.lookup = append(append(b.lookup[:0], b.prefix...), key...)
	return get(b.db.latest, b.lookup, found)
}

func get(txn *badger.Txn, key []byte, found func(value []byte) error) error {
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return checked(item, found)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checked(item *badger.Item, use func(value []byte) error) error {
	return item.Value(func(sealed []byte) error {
		end := len(sealed) - crc32.Size
		if end < 0 || crc32.Update(crc32.Checksum(item.Key(), castagnoli), castagnoli, sealed[:end]) != binary.LittleEndian.Uint32(sealed[end:]) {
			return errors.New("a value in the working folder is damaged; check its disk")
		}
		return use(sealed[:end])
	})
}

func (b *backing) Write(fill func(put func(key, value []byte) error) error) error {
	if err := checkFreeSpace(b.db.dir); err != nil {
		return err
	}
	at := b.db.advance()
	batch := b.db.badger.NewWriteBatchAt(at)
	defer func() { batch.Cancel() }()
	// Badger keeps what it is given until a flush, so entries are copied.
	pooled := stagingPool.Get().(*[]byte)
	staged := (*pooled)[:0]
	err := fill(func(key, value []byte) error {
		keyBytes := len(b.prefix) + len(key)
		if len(staged) >= batchBytes {
			if err := batch.Flush(); err != nil {
				return err
			}
			batch, staged = b.db.badger.NewWriteBatchAt(at), staged[:0]
		}
		start := len(staged)
		staged = append(append(append(slices.Grow(staged, keyBytes+len(value)+crc32.Size), b.prefix...), key...), value...)
		staged = binary.LittleEndian.AppendUint32(staged, crc32.Checksum(staged[start:], castagnoli))
		entry := slices.Clip(staged[start:])
		if value == nil {
			return batch.Delete(entry[:keyBytes:keyBytes])
		}
		return batch.Set(entry[:keyBytes:keyBytes], entry[keyBytes:])
	})
	if err == nil {
		err = batch.Flush()
	}
	if err == nil && cap(staged) <= 2*batchBytes {
		*pooled = staged
		stagingPool.Put(pooled)
	}
	return err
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

func (v *view) Get(key []byte, found func(value []byte) error) error {
	return get(v.txn, slices.Concat(v.backing.prefix, key), found)
}

func (v *view) Scan(prefix, from []byte, visit func(key, value []byte) error) error {
	own := v.backing.prefix
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: slices.Concat(own, prefix)})
	defer it.Close()
	var key []byte
	withValue := func(value []byte) error { return visit(key, value) }
	for it.Seek(slices.Concat(own, prefix, from)); it.Valid(); it.Next() {
		key = it.Item().Key()[len(own):]
		if err := checked(it.Item(), withValue); err != nil {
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
