package badgerdb

import "slices"

// writeBatch is a list of writes. bytes has each key, followed by its value.
type writeBatch struct {
	bytes   []byte
	writes  []write
	deletes bool
}

// write locates one write in its batch. An empty value means a deletion.
type write struct{ keyEnd, valueEnd int }

// diskBytes returns an upper bound for the disk space of the writes, including their overhead in the log, the
// memtable's file and a table.
func (s *writeBatch) diskBytes() int64 {
	const perWrite = 128
	return int64(len(s.bytes) + len(s.writes)*perWrite)
}

// commit writes a batch, and returns when the database has it.
func (d *DB) commit(s *writeBatch) error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	if d.disk.isLow() { // do not let writes outrun the GC and take the space that it needs
		if err := d.gcIfDue(); err != nil {
			return err
		}
	}
	if err := d.write(s); err != nil {
		return err
	}
	d.wrote(s)
	d.paceWrites(len(s.bytes))
	return nil
}

func (d *DB) write(s *writeBatch) (err error) {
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
