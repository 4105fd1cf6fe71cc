package badgerdb

import "slices"

// staging is some writes: each key, followed by its value.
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

// commit returns once the database has the writes.
func (d *DB) commit(s *staging) error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	if d.disk.isTight() { // writes that outran the sweep would take the room that it needs
		if err := d.sweepIfDue(); err != nil {
			return err
		}
	}
	if err := d.write(s); err != nil {
		return err
	}
	d.wrote(s)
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
		key := slices.Clip(s.bytes[start:w.keyEnd])
		if w.valueEnd == w.keyEnd {
			err = batch.Delete(key)
		} else {
			err = batch.Set(key, slices.Clip(s.bytes[w.keyEnd:w.valueEnd]))
		}
		start = w.valueEnd
		if err != nil {
			return err
		}
	}
	return batch.Flush()
}
