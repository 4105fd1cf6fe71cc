package store

import (
	"bytes"
	"slices"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store/table"
)

// This file reads only the keys that have changed since an earlier snapshot: those that a SavedRun with Changed has.

// ReadChangedKeys visits the keys that have changed or were deleted. It closes the files at the end.
func ReadChangedKeys(saved []SavedRun, groups keygroups.Range, visit func(key []byte) error) error {
	runs, err := openSavedRuns(saved, groups)
	defer closeRuns(runs)
	changes := newScan(changedRuns(runs), scanBytes)
	for group := groups.Start; group < groups.End && err == nil; group++ {
		err = changes.eachKey(group, func(key, _ []byte, _ *table.Entry) error { return visit(key) })
	}
	return err
}

// ReadChangedEntries is ReadEntries for those keys. It visits all the entries that such a key has now.
func ReadChangedEntries(saved []SavedRun, space keygroups.Space, groups keygroups.Range, states []EntryShape, visit func(*Entry) error) error {
	runs, err := openSavedRuns(saved, groups)
	defer closeRuns(runs)
	r := entryReader{space: space, states: states, visit: visit, parts: make([]int, len(states))}
	changes := newScan(changedRuns(runs), scanBytes)
	all := newScan(runs, 1)
	for r.group = groups.Start; r.group < groups.End && err == nil; r.group++ {
		r.last = r.last[:0]
		err = changes.eachKey(r.group, func(_, rowKey []byte, first *table.Entry) error {
			switch {
			case len(first.Key) > len(rowKey), !first.Deleted && hasChunks(first.Value):
				return all.eachRowOfKey(r.group, rowKey, r.readRow)
			case first.Deleted:
				return nil
			}
			return r.readRow(first)
		})
	}
	return err
}

// changedRuns also returns each run that lies above a changed one, since it may have a newer version of the same row.
func changedRuns(runs []*run) (changed []*run) {
	for _, r := range runs {
		isBelow := func(older *run) bool { return older.Groups.Intersect(r.Groups).Len() > 0 }
		if r.changed || slices.ContainsFunc(changed, isBelow) {
			changed = append(changed, r)
		}
	}
	return changed
}

// eachKey visits each key of a group once, with the table key of its row. first is that row or its tombstone, or a
// chunk if the runs have neither.
func (s scan) eachKey(group int, visit func(key, rowKey []byte, first *table.Entry) error) error {
	var rowKey []byte
	return s.eachRow(group, true, func(row *table.Entry) error {
		if len(rowKey) > 0 && bytes.HasPrefix(row.Key, rowKey) {
			return nil
		}
		key, suffix, ok := splitRowKey(row.Key)
		if !ok {
			return ErrMisplaced
		}
		rowKey = append(rowKey[:0], row.Key[:len(row.Key)-len(suffix)]...)
		return visit(key, rowKey, row)
	})
}

// eachRowOfKey visits a key's row and its chunks.
func (s scan) eachRowOfKey(group int, rowKey []byte, visit func(*table.Entry) error) error {
	rows := s.seek(group, rowSection(group), rowKey)
	for {
		row, err := rows.Next()
		if row == nil || err != nil || !bytes.HasPrefix(row.Key, rowKey) {
			return err
		}
		if row.Deleted {
			continue
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

// hasChunks reports whether an encoded row has a collection that is cut into chunks.
func hasChunks(row []byte) bool {
	in := decoder{rest: row}
	in.wakes()
	for len(in.rest) > 0 {
		if t, _ := in.cell(); t.form() == directoryForm {
			return true
		}
	}
	return false
}
