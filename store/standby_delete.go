package store

import (
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

const (
	// deleterIndexBytes bounds the indexes that a deleter caches, and maxTombstoneBytes the tombstones that it has yet to write.
	deleterIndexBytes = 64 << 20
	maxTombstoneBytes = 16 << 20
)

// deleter writes tombstones for keys of a standby's converted tables, and subtracts their entries from its counts.
type deleter struct {
	*Standby
	rows   view
	chunks scan
	rowKey []byte

	tombstones []*changes // by shard
	bytes      int64
	written    []*run
}

// deleteKeys returns runs that hide all that some keys have. The caller must release them, even after an error.
func (b *Standby) deleteKeys(keys ChangedKeys) ([]*run, error) {
	d := deleter{Standby: b, chunks: newScan(b.runs, 1), tombstones: make([]*changes, b.config.Owned.Len())}
	cache := &table.Cache{Limit: min(deleterIndexBytes, b.config.Budget.share()/4)}
	d.rows.runs = b.runs
	for _, r := range b.runs {
		d.rows.finders = append(d.rows.finders, r.table.NewFinder(r.file.NewReader(), cache))
	}
	err := keys(d.deleteKey)
	if err == nil {
		err = d.writeTombstones()
	}
	return d.written, err
}

func (d *deleter) deleteKey(key []byte) error {
	hash := keygroups.Hash(key)
	group := d.config.Groups.Group(hash)
	d.rowKey = appendRowKey(d.rowKey[:0], uint32(hash), key)
	var row table.Entry
	found, err := d.rows.find(group, d.rowKey, &row)
	switch {
	case !found:
		return err
	case hasChunks(row.Value):
		return d.chunks.eachRowOfKey(group, d.rowKey, func(row *table.Entry) error { return d.deleteRow(group, row) })
	}
	return d.deleteRow(group, &row)
}

func (d *deleter) deleteRow(group int, row *table.Entry) error {
	shard := group - d.config.Owned.Start
	in := decoder{rest: row.Value}
	in.wakes()
	for len(in.rest) > 0 {
		t, payload := in.cell()
		for _, state := range d.converted {
			if state.Number == t.number() {
				state.Counts[shard] -= int64(entriesOfCell(t, payload))
			}
		}
	}
	if err := in.err(); err != nil {
		return err
	}
	if d.tombstones[shard] == nil {
		d.tombstones[shard] = newChanges(group, 0, 0)
	}
	d.bytes += d.tombstones[shard].addTombstone(row.Key)
	if d.bytes > maxTombstoneBytes {
		return d.writeTombstones()
	}
	return nil
}

func (d *deleter) writeTombstones() error {
	written, err := d.tree.build(d.tree.ctx, func(b *builder) error {
		for _, c := range d.tombstones {
			if c == nil {
				continue
			}
			if err := c.addTo(b); err != nil {
				return err
			}
			c.release()
		}
		return nil
	})
	if written != nil {
		d.written = append(d.written, written)
	}
	clear(d.tombstones)
	d.bytes = 0
	return err
}
