package store

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Value is a column with one value of type V for each key. Its methods act on the key that its Store has selected.
type Value[V any] struct {
	set                *rowSet
	offset, presenceAt uintptr
	presence           uint8
	// hasHeap says that a value points to memory outside its row. shares says that a copy of a value may share mutable
	// memory with the original.
	hasHeap, shares bool
	touched         bool
	exposed         bool // job code has had the value, and may have kept a reference into it
	prior           V    // the value as it was when first touched for this key

	heapBytesAt uintptr
	state       *State
	tag         tag
	codec       *codec.Codec[V]
	strings     codec.Interner[V]
	_           cacheLinePad
}

// Init adds the column to a state. The Value must not be moved or copied afterwards.
func (v *Value[V]) Init(s *Store, state *State, values *codec.Codec[V]) {
	l := &s.main.layout
	*v = Value[V]{set: &s.main, offset: addField[V](l), hasHeap: !values.Fixed(), shares: !values.Plain(), state: state, codec: values}
	v.presenceAt, v.presence = l.addPresence()
	if v.hasHeap {
		v.heapBytesAt = addField[uint32](l)
	}
	v.strings = values.Interner()
	l.pointers.collect(reflect.TypeFor[V](), v.offset)
	s.main.columns = append(s.main.columns, v)
}

func (v *Value[V]) isIn(row *header) bool { return *field[uint8](row, v.presenceAt)&v.presence != 0 }

// Has reports whether there is a value.
func (v *Value[V]) Has() bool { return v.isIn(v.set.row) }

// Peek returns the value, or a zero one. It must not be changed, and is valid until the next key.
func (v *Value[V]) Peek() *V { return field[V](v.set.row, v.offset) }

// Get returns the value, and whether there is one. Until FinishKey, a change through the value's maps, slices and
// pointers changes the state.
func (v *Value[V]) Get() (V, bool) {
	row := v.set.row
	if v.shares && v.isIn(row) {
		v.expose()
	}
	return *field[V](row, v.offset), v.isIn(row)
}

// Set stores a value.
func (v *Value[V]) Set(value V) {
	row := v.set.row
	if v.hasHeap || row.flags&dirty == 0 || !v.isIn(row) {
		v.expose()
		row = v.set.row
	}
	*field[V](row, v.offset) = value
}

func (v *Value[V]) expose() {
	v.Edit()
	v.exposed = v.shares
}

// Edit returns a pointer through which the value may be changed, and whether a value existed. If none did, it creates a
// zero value. The caller must not store memory in it that others can change. The pointer is valid until FinishKey.
func (v *Value[V]) Edit() (value *V, existed bool) {
	row := v.set.edit()
	s := v.set.store
	value = field[V](row, v.offset)
	existed = v.isIn(row)
	if !existed {
		v.fill(row)
		v.state.counts[s.shard]++
	}
	if v.hasHeap && !v.touched {
		if v.shares {
			v.prior = *value
		}
		v.touched = true
		s.touched = append(s.touched, v)
		s.needsFinish = true
	}
	return value, existed
}

func (v *Value[V]) fill(row *header) {
	*field[uint8](row, v.presenceAt) |= v.presence
	row.filled++
}

// Delete removes the value, if there is one.
func (v *Value[V]) Delete() {
	if !v.Has() {
		return
	}
	row := v.set.edit()
	s := v.set.store
	v.release(row)
	row.filled--
	v.state.counts[s.shard]--
	s.needsFinish = true
}

func (v *Value[V]) release(row *header) {
	var none V
	*field[V](row, v.offset) = none
	*field[uint8](row, v.presenceAt) &^= v.presence
	if v.hasHeap {
		v.setHeapBytes(row, 0)
	}
}

func (v *Value[V]) finishKey() {
	row := v.set.row
	if v.exposed {
		if err := v.codec.Own(field[V](row, v.offset), &v.prior); err != nil {
			v.set.store.fail(fault.Permanent(fmt.Errorf("state %q: %w", v.state.Name, err)))
		}
	}
	if v.shares {
		var none V
		v.prior = none
	}
	v.touched = false
	v.exposed = false
	if v.isIn(row) {
		v.measure(row)
	}
}

func (v *Value[V]) measure(row *header) {
	v.strings.Intern(field[V](row, v.offset))
	v.setHeapBytes(row, uint32(min(v.codec.Footprint(field[V](row, v.offset)), math.MaxInt32)))
}

func (v *Value[V]) setHeapBytes(row *header, bytes uint32) {
	recorded := field[uint32](row, v.heapBytesAt)
	v.set.store.bytes += int64(bytes) - int64(*recorded)
	*recorded = bytes
}

// Load sets the value from its encoding in a snapshot.
func (v *Value[V]) Load(encoded []byte) error {
	value, existed := v.Edit()
	if existed {
		return errStoredTwice
	}
	return v.codec.Decode(encoded, value)
}

func (v *Value[V]) hasState(row *header) bool { return v.isIn(row) && !v.state.Auxiliary }

func (v *Value[V]) register(readers []cellReader) {
	v.tag = newTag(v.state, 0, valueForm)
	readers[v.tag] = cellReader{state: v.state, read: func(set *rowSet, payload []byte) error {
		if set != v.set || v.isIn(set.row) {
			return errMalformed
		}
		v.fill(set.row)
		err := v.codec.Decode(payload, field[V](set.row, v.offset))
		if v.hasHeap {
			v.measure(set.row)
		}
		return err
	}}
}

func (v *Value[V]) appendCells(dst []byte, row *header) ([]byte, error) {
	if !v.isIn(row) {
		return dst, nil
	}
	dst, err := appendValue(binary.AppendUvarint(dst, uint64(v.tag)), v.codec, field[V](row, v.offset))
	return dst, inState(v.state, err)
}
