package store

import (
	"encoding/binary"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// preload is the progress of reading restored rows into memory. That happens between records, for as long as the budget
// has room. A scan costs a tenth of fetching each row on demand. Also, once all rows of a shard are in memory, a new
// key needs no lookup in the tables.
type preload struct {
	shard int
	// after is the last key read in the shard, or nil. rows is nil until it is opened, and again when the view changes.
	after []byte
	rows  table.Cursor
}

// mayPreload is false while a table is read from a bucket, since records would wait for those reads.
func (s *Store) mayPreload() bool {
	return s.preload != nil && !slices.ContainsFunc(s.view.runs, func(r *run) bool { return r.remote })
}

func (s *Store) preloadSome() {
	p := s.preload
	if s.bytes > s.config.Budget.share()/8*7 || p.shard == len(s.partial) {
		s.preload = nil
		return
	}
	if !s.partial[p.shard] { // memory is complete, and a scan could bring back rows that were deleted since
		*p = preload{shard: p.shard + 1}
		return
	}
	if p.rows == nil {
		group := s.config.Owned.Start + p.shard
		p.rows = newScan(s.view.runs, scanBytes).seek(group, rowSection(group), slices.Clone(p.after))
	}
	for n := 0; n < stepRows && !s.NeedsBudgetCheck() && !s.failed; n++ {
		row, err := p.rows.Next()
		if err != nil {
			s.fail(broken(err))
			return
		}
		if row == nil {
			s.setPartial(p.shard, false)
			*p = preload{shard: p.shard + 1}
			return
		}
		p.after = append(p.after[:0], row.Key...)
		if !row.Deleted {
			s.preloadRow(p.shard, row)
		}
	}
}

func (s *Store) preloadRow(shard int, row *table.Entry) {
	set := s.setProbeKey(shard, row.Key)
	if set == nil {
		s.fail(broken(errMalformed))
	} else if set.probe() == nil {
		set.decodeRow(row.Value)
		set.row = set.absent
	}
}

// setProbeKey prepares a probe for a row or a chunk, given its table key. It returns the row set to probe, or nil if
// the key is malformed or does not belong in the shard.
func (s *Store) setProbeKey(shard int, rowKey []byte) *rowSet {
	const tagBytes = 4
	key, suffix, ok := splitRowKey(rowKey)
	s.shard = shard
	if len(suffix) >= tagBytes {
		t := binary.BigEndian.Uint32(suffix)
		if int(t) >= len(s.readers) || s.readers[t].chunks == nil {
			return nil
		}
		set := s.readers[t].chunks
		set.hash = uint32(keygroups.Hash(rowKey))
		set.key = rowKey
		return set
	}
	hash := keygroups.Hash(key)
	if !ok || len(suffix) > 0 || !s.owns(hash, key) || s.shardOf(hash) != shard {
		return nil
	}
	s.main.hash = uint32(hash)
	s.main.key = key
	if s.main.wordKeys {
		s.main.word = binary.BigEndian.Uint64(key)
	}
	return &s.main
}
