package store

import (
	"bytes"
	"slices"
)

// Cursor steps through entries in the order of their keys.
type Cursor interface {
	// Next returns the next entry, which is valid until it is called again, or nil at the end.
	Next() (*Entry, error)
}

// Merge visits, in order, the newest entry of each key, deleted ones too. The cursors go from oldest to newest.
func Merge(cursors []Cursor, visit func(*Entry) error) error {
	type head struct {
		Cursor
		entry *Entry
	}
	heads := make([]head, len(cursors))
	stale := make([]int, len(cursors)) // the heads that are at the key just visited
	for i, c := range cursors {
		heads[i].Cursor, stale[i] = c, i
	}
	for {
		for _, i := range slices.Backward(stale) {
			var err error
			if heads[i].entry, err = heads[i].Next(); err != nil {
				return err
			} else if heads[i].entry == nil {
				heads = slices.Delete(heads, i, i+1)
			}
		}
		if len(heads) == 0 {
			return nil
		}
		stale = append(stale[:0], 0)
		for i := 1; i < len(heads); i++ {
			if order := bytes.Compare(heads[i].entry.Key, heads[stale[0]].entry.Key); order < 0 {
				stale = append(stale[:0], i)
			} else if order == 0 {
				stale = append(stale, i)
			}
		}
		if err := visit(heads[stale[len(stale)-1]].entry); err != nil {
			return err
		}
	}
}
