package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/fault"
)

// appendTableKey appends the key under which tables store a row. hash is the row's hash in the index.
func (set *rowSet) appendTableKey(dst []byte, hash uint32, row *header) []byte {
	switch {
	case set.wordKeys:
		return binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint32(dst, hash), 8), *row.word())
	case set.isMain():
		return appendRowKey(dst, hash, set.keyOf(row))
	}
	return append(dst, set.keyOf(row)...)
}

// appendRow appends the encoding of a row, which tables store as its value.
func (set *rowSet) appendRow(dst []byte, row *header) []byte {
	s := set.store
	if s.BeforeSave != nil && set.isMain() {
		selected := set.row
		set.row = row
		s.fail(s.BeforeSave())
		set.row = selected
	}
	dst = append(dst, row.flags/firstWake)
	if row.flags >= firstWake {
		for _, line := range s.timelines {
			if row.flags&line.flag != 0 {
				dst = binary.AppendVarint(dst, *line.wakeOf(row))
			}
		}
	}
	for _, c := range set.columns {
		var err error
		if dst, err = c.appendCells(dst, row); err != nil {
			s.fail(fault.Permanent(set.annotate(row, err)))
		}
	}
	return dst
}

// decodeRow creates the selected key's row from its encoding in a table.
func (set *rowSet) decodeRow(value []byte) {
	s := set.store
	in := decoder{rest: value}
	id := set.insert(stored)
	mask, times := in.wakes()
	for _, line := range s.timelines {
		if mask*firstWake&line.flag != 0 {
			line.enqueue(set.row, id, times[line.number])
		}
	}
	var err error
	for len(in.rest) > 0 && err == nil {
		t, payload := in.cell()
		if int(t) >= len(s.readers) || s.readers[t].read == nil {
			err = errMalformed
		} else {
			err = inState(s.readers[t].state, s.readers[t].read(set, payload))
		}
	}
	if err == nil {
		err = in.err()
	}
	if err != nil {
		s.fail(broken(fmt.Errorf("reading %w", set.annotate(set.row, err))))
	}
}

// annotate adds a row's key to an error, and the name of the state if that is known.
func (set *rowSet) annotate(row *header, err error) error {
	key := set.appendKey(nil, row)
	if !set.isMain() {
		key, _, _ = splitRowKey(key)
	}
	if in, ok := errors.AsType[stateError](err); ok {
		return set.store.annotate(in.state, key, in.error)
	}
	return fmt.Errorf("key %s: %w", set.store.config.Describe(key), err)
}
