package operator

import (
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// Map is a map for each key. Each of its entries is an entry of the store, so
// no operation but a visit or a clear depends on its size.
//
// Tables cannot list one key's entries, so derived tables keep a roll of the map's
// keys. A removed key stays on the roll until half of it is such keys.
type Map[M, V any] struct {
	local   *Local
	keys    *codec.Key[M]
	values  *codec.Codec[V]
	entries *store.Table[V]
	expiry  *expiry

	sizes    *store.Table[mapSize]
	roll     *store.Table[string]   // by place
	enrolled *store.Table[struct{}] // by the map's key
	visits   int                    // in progress, which the roll must not shift under

	// writeTimes holds, by key, those of the large maps whose length has been asked for. See map_len.go.
	writeTimes map[string][]int64

	key     M
	scratch []byte
	outer   []byte // the current key
}

type mapSize struct{ Entries, Roll int64 }

// DeclareMap declares a state that opens as *Map[M, V].
func DeclareMap[M, V any](name string, life Lifetime) *State {
	s, values := declare[V](name, MapKind, true)
	keys, err := codec.KeyFor[M]()
	if err != nil {
		s.Err = fmt.Errorf("the map's key: %w", err)
	} else if s.Err == nil {
		s.Stored[0].Sub = keys.Schema()
	}
	s.expires(life)
	s.open = func(l *Local) opened {
		m := &Map[M, V]{local: l, keys: keys, values: values, writeTimes: map[string][]int64{}}
		m.expiry = newExpiry(l, name, life, m.remove)
		m.entries = table(l, name, shapeFor(life, true), values)
		m.sizes = table(l, name, store.Shape{Derived: true}, codecOf[mapSize]())
		m.roll = table(l, name, store.Shape{Derived: true, Nested: true}, codecOf[string]())
		m.enrolled = table(l, name, store.Shape{Derived: true, Nested: true}, codecOf[struct{}]())
		m.entries.OnLoad = func(sub []byte) {
			m.added(sub)
			m.expiry.loaded(sub)
		}
		return m
	}
	return s
}

func (m *Map[M, V]) subkey(key M) []byte {
	m.local.core.chore()
	m.key = key
	return m.keys.Bytes(&m.scratch, &m.key)
}

// Len returns the size of the current key's map.
func (m *Map[M, V]) Len() int {
	size, _ := m.sizes.Peek()
	if m.expiry.inEventTime() && size.Entries > 0 {
		return m.countVisible()
	}
	return int(size.Entries)
}

// Get returns a copy of an entry's value, and whether there is one.
func (m *Map[M, V]) Get(key M) (V, bool) {
	sub := m.subkey(key)
	value, ok := m.entries.Seek(sub).Peek()
	if ok && m.expiry.hides(sub) {
		var none V
		return none, false
	}
	return copyOf(m.local, m.values, value), ok
}

// Put stores a copy of a value.
func (m *Map[M, V]) Put(key M, value V) {
	sub := m.subkey(key)
	entry, existed := m.entries.Seek(sub).Edit()
	if *entry = copyOf(m.local, m.values, value); !existed {
		m.added(sub)
	} else {
		m.unlistWriteTime(sub)
	}
	m.expiry.wrote(sub)
	m.listWriteTime(sub)
}

func (m *Map[M, V]) added(sub []byte) {
	size, _ := m.sizes.Edit()
	size.Entries++
	if _, enrolled := m.enrolled.Seek(sub).Edit(); !enrolled {
		m.roll.SeekNumber(size.Roll).Set(string(sub))
		size.Roll++
	}
}

// Delete removes an entry, if there is one.
func (m *Map[M, V]) Delete(key M) { m.remove(m.subkey(key)) }

func (m *Map[M, V]) remove(sub []byte) {
	if _, ok := m.entries.Seek(sub).Peek(); ok {
		m.entries.Delete()
		m.unlistWriteTime(sub)
		size, _ := m.sizes.Edit()
		size.Entries--
		m.tidy()
	}
}

// tidy closes the gaps in the roll, once that is worth it.
func (m *Map[M, V]) tidy() {
	size, ok := m.sizes.Peek()
	if !ok || m.visits > 0 || size.Entries*2 > size.Roll {
		return
	}
	kept := int64(0)
	for place := range size.Roll {
		sub, _ := m.roll.SeekNumber(place).Peek()
		m.roll.Delete()
		if _, ok := m.entries.Seek([]byte(sub)).Peek(); ok {
			m.roll.SeekNumber(kept).Set(sub)
			kept++
		} else {
			m.enrolled.Seek([]byte(sub)).Delete()
		}
		m.local.core.chore()
	}
	if kept == 0 {
		m.sizes.Delete()
	} else {
		m.sizes.Set(mapSize{kept, kept})
	}
}

// walk visits the entries with m.entries open at each. They may be added and removed meanwhile.
func (m *Map[M, V]) walk(visit func(sub []byte, value V) bool) {
	m.visits++
	defer func() {
		m.visits--
		m.tidy()
	}()
	size, _ := m.sizes.Peek()
	for place := int64(0); place < size.Roll && m.local.chain.err == nil; place++ {
		m.local.core.chore()
		name, _ := m.roll.SeekNumber(place).Peek()
		sub := []byte(name)
		if value, ok := m.entries.Seek(sub).Peek(); ok && !visit(sub, value) {
			return
		}
	}
}

// Each visits copies of the entries, in no set order.
func (m *Map[M, V]) Each(yield func(M, V) bool) {
	m.walk(func(sub []byte, value V) bool {
		if m.expiry.hides(sub) {
			return true
		}
		m.local.fail(fault.Permanent(m.keys.Decode(sub, &m.key)))
		return yield(m.key, copyOf(m.local, m.values, value))
	})
}

// Clear removes every entry.
func (m *Map[M, V]) Clear() {
	m.walk(func(sub []byte, _ V) bool {
		m.remove(sub)
		return true
	})
}
