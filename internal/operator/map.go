package operator

import (
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// Map is a map state: each key has its own map.
type Map[M, V any] struct {
	local   *Local
	keys    *codec.Key[M]
	values  *codec.Codec[V]
	entries *store.Collection[V]
	expiry  *expiry
	ages    ageIndex[V] // unused if expiry is nil
	// merge is nil unless a key migration can merge two values.
	merge func(V, V) (V, error)

	key     M
	scratch []byte
}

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
		m := &Map[M, V]{local: l, keys: keys, values: values}
		state := newState(l, name, true, values)
		m.expiry = newExpiry(l, state, life, &m.ages)
		m.entries = store.NewCollection(l.core.store, state, store.Shape{Kind: store.Named, Stamps: m.expiry.stamps()}, values)
		if m.expiry != nil {
			m.ages = ageIndex[V]{m.entries, store.NewCollection(l.core.store, state, store.Shape{Kind: store.Hidden, Slot: 1}, codecOf[int32]())}
		}
		l.core.sampler.watch(state, func() bool { return m.entries.Len() > 0 })
		var loaded V
		state.Load = func(name []byte, _ bool, encoded []byte) error {
			err := values.Decode(encoded, &loaded)
			m.put(name, loaded)
			return err
		}
		l.core.setMergeRule(state, mergeRule{MapKind, m.expiry, m.mergeEntry})
		return m
	}
	return s
}

func (m *Map[M, V]) mergeEntry(name []byte, _ bool, encoded []byte) error {
	p, found := m.entries.Find(store.NameOrder(name), name)
	if found == nil { // the store has failed
		return nil
	}
	value := m.entries.Edit(p)
	merged, err := mergeDecoded(m.values, m.merge, *value, encoded)
	*value = copyOf(m.local, m.values, merged)
	m.entries.Edited()
	return err
}

func (m *Map[M, V]) nameOf(key M) []byte {
	m.key = key
	return m.keys.Bytes(&m.scratch, &m.key)
}

// Len returns the size of the current key's map.
func (m *Map[M, V]) Len() int {
	if m.expiry.inEventTime() {
		return m.ages.countFrom(AddTime(m.expiry.now(), 1-m.expiry.life.Millis))
	}
	return m.entries.Len()
}

func (m *Map[M, V]) hides(p store.Position) bool {
	return m.expiry.inEventTime() && m.expiry.hides(m.entries.Stamps(p)[0])
}

// Get returns a copy of an entry's value, and whether there is one.
func (m *Map[M, V]) Get(key M) (V, bool) {
	name := m.nameOf(key)
	p, value := m.entries.Find(store.NameOrder(name), name)
	if value == nil || m.hides(p) {
		var none V
		return none, false
	}
	return copyOf(m.local, m.values, *value), true
}

// Put stores a copy of a value.
func (m *Map[M, V]) Put(key M, value V) { m.put(m.nameOf(key), copyOf(m.local, m.values, value)) }

func (m *Map[M, V]) put(name []byte, value V) {
	order := store.NameOrder(name)
	p, old := m.entries.Find(order, name)
	if old == nil {
		m.insert(order, name, value)
		return
	}
	*m.entries.Edit(p) = value
	m.entries.Edited()
	if m.expiry != nil && m.expiry.now() > m.entries.Stamps(p)[0] {
		m.ages.restamp(p, order, m.expiry.now())
		m.expiry.wrote(m.expiry.now())
	}
}

func (m *Map[M, V]) insert(order int64, name []byte, value V) {
	if size := m.local.core.store.KeyBytes() + len(name); size > store.MaxNestedKeyBytes {
		m.local.fail(fault.Permanent(fmt.Errorf("state %q: the key and the entry's own key take %d bytes, and the limit is %d",
			m.entries.Name(), size, store.MaxNestedKeyBytes)))
		return
	}
	var written int64
	if m.expiry != nil {
		written = m.expiry.now()
		m.ages.add(order, written)
		m.expiry.wrote(written)
	}
	m.entries.InsertNamed(order, name, value, written)
}

// Delete removes an entry, if there is one.
func (m *Map[M, V]) Delete(key M) {
	name := m.nameOf(key)
	order := store.NameOrder(name)
	p, value := m.entries.Find(order, name)
	if value == nil {
		return
	}
	if m.expiry != nil {
		m.ages.remove(order, m.entries.Stamps(p)[0])
	}
	m.entries.Delete(p, 1)
}

// Each visits copies of the entries, in no particular order.
func (m *Map[M, V]) Each(yield func(M, V) bool) {
	m.entries.EachNamed(func(p store.Position, name []byte, value *V) bool {
		if m.hides(p) {
			return true
		}
		m.local.fail(fault.Permanent(m.keys.Decode(name, &m.key)))
		return m.local.chain.err == nil && yield(m.key, copyOf(m.local, m.values, *value))
	})
}

// Clear removes every entry.
func (m *Map[M, V]) Clear() {
	m.entries.DeleteThrough(EndOfTime)
	if m.expiry != nil {
		m.ages.byTime.DeleteThrough(EndOfTime)
	}
}
