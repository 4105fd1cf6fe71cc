package table

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Cursor steps through entries in the order of their keys.
type Cursor interface {
	// Next returns the next entry, which is valid until it is called again, or nil at the end.
	Next() (*Entry, error)
}

// Merge returns a cursor over the newest entry of each key, tombstones included. The cursors must be ordered from
// oldest to newest.
func Merge(cursors []Cursor) Cursor {
	if len(cursors) == 1 {
		return cursors[0]
	}
	return &merger{unread: cursors}
}

type merger struct {
	unread []Cursor
	// heads are sorted by key, and then from newest to oldest. The first holds the entry that Next last returned.
	heads []*head
}

type head struct {
	cursor Cursor
	entry  *Entry
	// prefix is the key's first eight bytes, padded with zeros. It decides most comparisons.
	prefix uint64
	age    int
}

func (h *head) precedes(other *head) bool {
	if h.prefix != other.prefix {
		return h.prefix < other.prefix
	}
	order := bytes.Compare(h.entry.Key, other.entry.Key)
	return order < 0 || order == 0 && h.age < other.age
}

func (m *merger) Next() (*Entry, error) {
	if len(m.heads) > 0 {
		if err := m.advance(0); err != nil {
			return nil, err
		}
	}
	for i, c := range m.unread {
		m.heads = slices.Insert(m.heads, 0, &head{cursor: c, age: -i})
		if err := m.advance(0); err != nil {
			return nil, err
		}
	}
	m.unread = nil
	for len(m.heads) > 1 && m.heads[0].prefix == m.heads[1].prefix && bytes.Equal(m.heads[0].entry.Key, m.heads[1].entry.Key) {
		if err := m.advance(1); err != nil {
			return nil, err
		}
	}
	if len(m.heads) == 0 {
		return nil, nil
	}
	return m.heads[0].entry, nil
}

// advance moves head i to its next entry, and then to its sorted place among the later heads.
func (m *merger) advance(i int) (err error) {
	h := m.heads[i]
	h.entry, err = h.cursor.Next()
	if h.entry == nil || err != nil {
		m.heads = slices.Delete(m.heads, i, i+1)
		return err
	}
	h.prefix = Prefix(h.entry.Key)
	for ; i+1 < len(m.heads) && m.heads[i+1].precedes(h); i++ {
		m.heads[i], m.heads[i+1] = m.heads[i+1], h
	}
	return nil
}

// Prefix returns a key's first eight bytes, padded with zeros, as a number that sorts as they do.
func Prefix(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}
