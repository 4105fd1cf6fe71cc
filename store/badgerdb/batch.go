package badgerdb

import (
	"slices"
	"sync"

	"github.com/weir-io/weir/store"
)

// batchBytes is small enough for a batch to stay in the processor's cache until Badger has copied it.
const batchBytes = 512 << 10

// staging is the writes of a batch. Badger keeps what it is given until a flush, so they are copies.
type staging struct {
	bytes   []byte
	writes  []write
	deletes bool
}

// write is a deletion if its value is empty.
type write struct{ keyEnd, valueEnd int }

// diskBytes bounds what the writes take on disk, with their headers in the log, the memtable's file and a table.
func (s *staging) diskBytes() int64 {
	const perWrite = 128
	return int64(len(s.bytes) + len(s.writes)*perWrite)
}

var stagingPool = sync.Pool{New: func() any { return new(staging) }}

type batch struct {
	*backing
	staged *staging
}

func (b *backing) NewBatch() store.Batch { return &batch{backing: b} }

func (b *batch) Put(key, value []byte) error {
	if b.staged == nil {
		b.staged = stagingPool.Get().(*staging)
	}
	s := b.staged
	s.bytes, s.deletes = append(append(append(s.bytes, b.prefix...), key...), value...), s.deletes || value == nil
	if s.writes = append(s.writes, write{len(s.bytes) - len(value), len(s.bytes)}); len(s.bytes) < batchBytes {
		return nil
	}
	return b.Flush()
}

func (b *batch) Flush() error {
	s := b.staged
	if b.staged = nil; s == nil {
		return nil
	}
	if failure := b.db.failure.Load(); failure != nil {
		return *failure
	}
	if b.db.disk.isTight() { // writes that outran the sweep would take the room that it needs
		if err := b.db.sweepIfDue(); err != nil {
			return err
		}
	}
	if err := b.db.write(s); err != nil {
		return err
	}
	b.db.wrote(s)
	if cap(s.bytes) <= 4*batchBytes {
		*s = staging{bytes: s.bytes[:0], writes: s.writes[:0]}
		stagingPool.Put(s)
	}
	return nil
}

func (d *DB) write(s *staging) (err error) {
	d.collecting.RLock()
	defer d.collecting.RUnlock()
	release, err := d.disk.reserve(s.diskBytes())
	if err != nil {
		return err
	}
	defer release()
	batch := d.badger.NewWriteBatchAt(d.advance())
	defer batch.Cancel()
	start := 0
	for _, w := range s.writes {
		if key := slices.Clip(s.bytes[start:w.keyEnd]); w.valueEnd == w.keyEnd {
			err = batch.Delete(key)
		} else {
			err = batch.Set(key, slices.Clip(s.bytes[w.keyEnd:w.valueEnd]))
		}
		if start = w.valueEnd; err != nil {
			return err
		}
	}
	return batch.Flush()
}
