package badgerdb

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// sweepBytes are written between two sweeps. On a disk with little room it is half of that room, down to leastSweepBytes.
	sweepBytes      = 64 << 20
	leastSweepBytes = 1 << 20
	// Each key counts as keyWeight of them, so that small values and deletions bring on a sweep too.
	keyWeight = 2 << 10
	// A file of the log is collected once so much of it is dead.
	deadShare = 0.7
	// A file of the log also ends after one value for each logBytesPerValue of its size, which lets a sweep end it early.
	logBytesPerValue = 4 << 10
)

func (d *DB) wrote(s *staging) {
	if s.deletes {
		d.deleted.Store(true)
	}
	d.unswept.Add(int64(len(s.bytes) + len(s.writes)*keyWeight))
	if d.isSweepDue() {
		select {
		case d.due <- struct{}{}:
		default:
		}
	}
}

func (d *DB) isSweepDue() bool {
	return d.deleted.Load() && d.unswept.Load() >= min(max(d.disk.lastFree.Load()/2, leastSweepBytes), sweepBytes)
}

func (d *DB) sweepWhenDue() {
	for range d.due {
		if err := d.sweepIfDue(); err != nil {
			d.failure.Store(&err)
			return
		}
	}
}

// sweepIfDue does as much of a sweep as the disk has room for. If it is really full, the next write says so.
func (d *DB) sweepIfDue() error {
	d.sweeping.Lock()
	defer d.sweeping.Unlock()
	if !d.isSweepDue() {
		return nil
	}
	d.unswept.Store(0)
	d.deleted.Store(false)
	if err := d.sweep(); err != nil && !isShortage(err) {
		return fmt.Errorf("freeing space in %s: %w", d.disk.dir, err)
	}
	return nil
}

// sweep frees the space of deleted values. Badger learns which those are only when it compacts their keys.
func (d *DB) sweep() error {
	if d.disk.isTight() {
		if err := d.endLogFile(); err != nil {
			return err
		}
	}
	// Reads and writes stop while Badger syncs a full file, so most of that is done here.
	if err := d.badger.Sync(); err != nil {
		return err
	}
	for {
		// The collection of a file may copy a deleted value. Were its deletion compacted
		// away while the copy is still in the memtable, the key would be back.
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

// ballastKeys is the number of writes in a ballast.
const ballastKeys = 256

// newBallast returns writes to keys that no store has. With no value they are deletions.
// The keys differ only in their last byte, so they take little room in a table.
func newBallast(keyBytes, valueBytes int) *staging {
	s := &staging{bytes: make([]byte, ballastKeys*(keyBytes+valueBytes))}
	for i := range ballastKeys {
		keyEnd := i*(keyBytes+valueBytes) + keyBytes
		s.bytes[keyEnd-1] = byte(i)
		s.writes = append(s.writes, write{keyEnd: keyEnd, valueEnd: keyEnd + valueBytes})
	}
	return s
}

// endLogFile lets the newest file of the log be collected. Badger has no call for that, so it writes as many values as a file may hold.
func (d *DB) endLogFile() error {
	ballast := newBallast(2, 1)
	for range d.badger.Opts().ValueLogMaxEntries/ballastKeys + 1 {
		if err := d.write(ballast); err != nil {
			return err
		}
	}
	return nil
}

// compact rewrites the tree, so it needs room for a second copy.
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

// collectFile frees one file of the log that is mostly dead. Writes wait
// meanwhile, because Badger reads the memtable's newest version with no lock against them.
func (d *DB) collectFile() error {
	d.collecting.Lock()
	defer d.collecting.Unlock()
	if d.disk.isTight() {
		_, largest := usage(d.disk.dir)
		release, err := d.disk.reserve(int64((1 - deadShare) * float64(largest)))
		if err != nil {
			return err
		}
		defer release()
	}
	return d.badger.RunValueLogGC(deadShare)
}

// flushMemtable fills it with deletions, since Badger has no call for that.
func (d *DB) flushMemtable() error {
	const keyBytes, patience = 256, 10 * time.Minute
	ballast := newBallast(keyBytes, 0)
	before := d.advance()
	for range memtableBytes/len(ballast.bytes) + 3 {
		if err := d.write(ballast); err != nil {
			return err
		}
	}
	flushed := func(t badger.TableInfo) bool { return t.MaxVersion > before }
	for began := time.Now(); !slices.ContainsFunc(d.badger.Tables(), flushed); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > patience {
			return fmt.Errorf("no table could be written in %s", patience)
		}
	}
	return nil
}
