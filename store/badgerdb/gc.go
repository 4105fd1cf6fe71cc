package badgerdb

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// gcBytes is how much is written between two GCs. On a disk with little space it is half of the free space, but at
	// least minGCBytes.
	gcBytes    = 64 << 20
	minGCBytes = 1 << 20
	// Each key counts as keyWeight bytes, so that small values and deletions also trigger a GC.
	keyWeight = 2 << 10
	// A log file is collected once this fraction of it is dead.
	deadFraction = 0.7
	// A log file also ends after one value for each logBytesPerValue of its size. That lets a GC end it early.
	logBytesPerValue = 4 << 10
)

func (d *DB) wrote(s *writeBatch) {
	if s.deletes {
		d.deleted.Store(true)
	}
	d.sinceGC.Add(int64(len(s.bytes) + len(s.writes)*keyWeight))
	if d.isGCDue() {
		select {
		case d.gcDue <- struct{}{}:
		default:
		}
	}
}

func (d *DB) isGCDue() bool {
	return d.deleted.Load() && d.sinceGC.Load() >= min(max(d.disk.lastFree.Load()/2, minGCBytes), gcBytes)
}

func (d *DB) gcWhenDue() {
	for range d.gcDue {
		if err := d.gcIfDue(); err != nil {
			d.failure.Store(&err)
			return
		}
	}
}

// gcIfDue runs as much of a GC as the disk has space for. A shortage is not an error here: the next write reports it.
func (d *DB) gcIfDue() error {
	d.gcMu.Lock()
	defer d.gcMu.Unlock()
	if !d.isGCDue() {
		return nil
	}
	d.sinceGC.Store(0)
	d.deleted.Store(false)
	if err := d.gc(); err != nil && !isShortage(err) {
		return fmt.Errorf("freeing space in %s: %w", d.disk.dir, err)
	}
	return nil
}

// gc frees the disk space of deleted values. Badger learns which values are dead only when it compacts their keys, so
// gc compacts first.
func (d *DB) gc() error {
	if d.disk.isLow() {
		if err := d.endLogFile(); err != nil {
			return err
		}
	}
	// Reads and writes stop while Badger syncs a full file, so do most of that syncing now.
	if err := d.badger.Sync(); err != nil {
		return err
	}
	for {
		// Flush before each compaction. Collecting a file may copy a deleted value into the memtable. If the deletion
		// were compacted away while that copy was still there, the key would come back.
		if err := d.flushMemtable(); err != nil {
			return err
		}
		if len(d.badger.Tables()) == 1 && d.badger.Levels()[0].NumTables == 1 { // Badger does not compact its very first table alone
			continue
		}
		if err := d.compact(); err != nil {
			return err
		}
		if err := d.collectFile(); errors.Is(err, badger.ErrNoRewrite) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// fillerKeys is the number of writes in a filler batch.
const fillerKeys = 256

// newFiller returns a batch of dummy writes, to keys that no file uses. If valueBytes is 0 they are deletions. The keys
// differ only in their last byte, so they take little space in a table.
func newFiller(keyBytes, valueBytes int) *writeBatch {
	s := &writeBatch{bytes: make([]byte, fillerKeys*(keyBytes+valueBytes))}
	for i := range fillerKeys {
		keyEnd := i*(keyBytes+valueBytes) + keyBytes
		s.bytes[keyEnd-1] = byte(i)
		s.writes = append(s.writes, write{keyEnd: keyEnd, valueEnd: keyEnd + valueBytes})
	}
	return s
}

// endLogFile makes Badger start a new log file, so that the current one can be collected. Badger has no call for that,
// so this writes as many values as a file may hold.
func (d *DB) endLogFile() error {
	filler := newFiller(2, 1)
	for range d.badger.Opts().ValueLogMaxEntries/fillerKeys + 1 {
		if err := d.write(filler); err != nil {
			return err
		}
	}
	return nil
}

// compact compacts Badger's tree. That rewrites it, so it needs space for a second copy.
func (d *DB) compact() error {
	var tree int64
	for _, table := range d.badger.Tables() {
		tree += int64(table.OnDiskSize)
	}
	release, err := d.disk.reserve(tree)
	if err != nil {
		return err
	}
	defer release()
	return d.badger.Flatten(1)
}

// collectFile frees one log file that is mostly dead. It blocks writes meanwhile, because Badger reads the memtable's
// newest version without locking against them.
func (d *DB) collectFile() error {
	d.collecting.Lock()
	defer d.collecting.Unlock()
	if d.disk.isLow() {
		_, largest := usage(d.disk.dir)
		release, err := d.disk.reserve(int64((1 - deadFraction) * float64(largest)))
		if err != nil {
			return err
		}
		defer release()
	}
	return d.badger.RunValueLogGC(deadFraction)
}

// flushMemtable makes Badger flush its memtable. Badger has no call for that, so this fills it with deletions.
func (d *DB) flushMemtable() error {
	const keyBytes, timeout = 256, 10 * time.Minute
	filler := newFiller(keyBytes, 0)
	before := d.advance()
	for range memtableBytes/len(filler.bytes) + 3 {
		if err := d.write(filler); err != nil {
			return err
		}
	}
	flushed := func(t badger.TableInfo) bool { return t.MaxVersion > before }
	for began := time.Now(); !slices.ContainsFunc(d.badger.Tables(), flushed); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > timeout {
			return fmt.Errorf("no table could be written in %s", timeout)
		}
	}
	return nil
}
