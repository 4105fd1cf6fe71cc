package store

import (
	"encoding/binary"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// preload reads restored rows into memory, between records, for as long as there is room.
// That costs a tenth of fetching each when it is needed. And once a shard has all its rows, a new key costs no lookup in the tables.
type preload struct {
	shard int
	// after is the last key that was read in the shard, or nil. Rows is nil until it has been opened on the view.
	after []byte
	rows  table.Cursor
}

func (s *Store) preloadSome() {
	p := s.preload
	if s.bytes > s.config.Budget.share()/8*7 || p.shard == len(s.partial) {
		s.preload = nil
		return
	}
	if !s.partial[p.shard] { // its deleted rows leave memory before the view has heard of that
		*p = preload{shard: p.shard + 1}
		return
	}
	if p.rows == nil {
		group := s.config.Owned.Start + p.shard
		p.rows = newScan(s.view.runs, scanBytes).seek(group, rowSection(group), slices.Clone(p.after))
	}
	for n := 0; n < sweepRows && !s.HasGrown() && !s.failed; n++ {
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
	set := s.aim(shard, row.Key)
	if set == nil {
		s.fail(broken(errMalformed))
	} else if set.probe() == nil {
		set.decodeRow(row.Value)
		set.row = set.absent
	}
}

// aim gives a set the key of one of a shard's rows or chunks, as it is in tables, and returns that set. It returns nil for a malformed key.
func (s *Store) aim(shard int, rowKey []byte) *rowSet {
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
