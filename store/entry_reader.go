package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// ReadEntries visits the entries of the given states in a snapshot's runs, ordered by key group and then by position.
// Entry.State is an index into states. It calls endGroup after each key group, and closes the files at the end.
func ReadEntries(saved []SavedRun, space keygroups.Space, groups keygroups.Range, states []EntryShape, visit func(*Entry) error, endGroup func(group int) error) error {
	runs, err := openSavedRuns(saved, groups)
	defer closeRuns(runs)
	r := entryReader{space: space, states: states, visit: visit, parts: make([]int, len(states))}
	scan := newScan(runs, scanBytes)
	for r.group = groups.Start; r.group < groups.End && err == nil; r.group++ {
		r.last = r.last[:0]
		if err = scan.eachRow(r.group, false, r.readRow); err == nil {
			err = endGroup(r.group)
		}
	}
	return err
}

type entryReader struct {
	space  keygroups.Space
	states []EntryShape
	visit  func(*Entry) error

	group     int
	last, key []byte // the previous row's table key and user key
	parts     []int  // by state, the parts seen so far under that key
	entry     Entry
}

// ErrMisplaced says that a snapshot has a row which is malformed, out of order, or in the wrong key group.
var ErrMisplaced = table.DamageError("it has a row that is malformed or out of place")

func (r *entryReader) readRow(row *table.Entry) error {
	key, _, ok := splitRowKey(row.Key)
	hash := keygroups.Hash(key)
	if !ok || bytes.Compare(row.Key, r.last) <= 0 || r.space.Group(hash) != r.group || binary.BigEndian.Uint32(row.Key) != uint32(hash) {
		return ErrMisplaced
	}
	if len(r.last) == 0 || !bytes.Equal(key, r.key) {
		clear(r.parts)
	}
	r.last = append(r.last[:0], row.Key...)
	r.key, _, _ = splitRowKey(r.last)
	in := decoder{rest: row.Value}
	in.wakes()
	for len(in.rest) > 0 {
		t, payload := in.cell()
		state := slices.IndexFunc(r.states, func(s EntryShape) bool { return s.Number == t.number() })
		if state < 0 || t.number() == 0 || t.form() >= hiddenForm {
			continue
		}
		if err := r.readCell(state, t.form(), payload); err != nil {
			return err
		}
	}
	if in.bad {
		return ErrMisplaced
	}
	return nil
}

func (r *entryReader) readCell(state int, f form, payload []byte) error {
	if f == valueForm {
		return r.emit(state, nil, 0, payload)
	}
	in := decoder{rest: payload}
	var order int64
	var number [8]byte
	for range in.count() {
		sub := number[:]
		part := 0
		if f == namedForm {
			sub = in.sized()
		} else {
			order += in.varint()
			number = NumberKey(order)
		}
		if f == partsForm {
			r.parts[state]++
			part = r.parts[state]
		}
		value := in.sized()
		if in.bad {
			break
		}
		if err := r.emit(state, sub, part, value); err != nil {
			return err
		}
	}
	if in.bad || len(in.rest) > 0 {
		return ErrMisplaced
	}
	return nil
}

func (r *entryReader) emit(state int, sub []byte, part int, value []byte) error {
	key := r.entry.Key[:0]
	if r.states[state].Nested {
		key = JoinKey(key, r.key, sub)
	} else {
		key = append(key, r.key...)
	}
	r.entry = Entry{Group: r.group, State: state, Key: key, Value: value, Part: part}
	err := r.visit(&r.entry)
	r.entry.Key = key
	return err
}
