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
	// weighed says that values hold memory outside their row, and shares that two copies of one may share it.
	weighed, shares bool
	touched         bool
	exposed         bool // to job code, which may have made the value share memory
	prior           V    // the value as it was when first touched for this key

	weightAt uintptr
	state    *State
	tag      tag
	codec    *codec.Codec[V]
	strings  codec.Interner[V]
	_        apart
}

// Init adds the column to a state. It must not be moved afterwards.
func (v *Value[V]) Init(s *Store, state *State, values *codec.Codec[V]) {
	l := &s.main.layout
	*v = Value[V]{set: &s.main, offset: addField[V](l), weighed: !values.Fixed(), shares: !values.Plain(), state: state, codec: values}
	v.presenceAt, v.presence = l.addPresence()
	if v.weighed {
		v.weightAt = addField[uint32](l)
	}
	v.strings = values.Interner()
	l.pointers.note(reflect.TypeFor[V](), v.offset)
	s.main.columns = append(s.main.columns, v)
}

func (v *Value[V]) isIn(row *header) bool { return *field[uint8](row, v.presenceAt)&v.presence != 0 }

// Has reports whether there is a value.
func (v *Value[V]) Has() bool { return v.isIn(v.set.row) }

// Peek returns the value, or a zero one. It must not be changed, and is valid until the next key.
func (v *Value[V]) Peek() *V { return field[V](v.set.row, v.offset) }

// Get returns the value and whether there is one. Until the store settles, a
// change to the maps, slices and pointers in it changes the state.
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
	if v.weighed || row.flags&dirty == 0 || !v.isIn(row) {
		v.expose()
		row = v.set.row
	}
	*field[V](row, v.offset) = value
}

func (v *Value[V]) expose() {
	v.Edit()
	v.exposed = v.shares
}

// Edit returns the value to be changed in place, and whether there was one. If not, there is now.
// The caller puts nothing in it that others can change. The pointer is valid until the store settles.
func (v *Value[V]) Edit() (value *V, existed bool) {
	row := v.set.edit()
	s := v.set.store
	value, existed = field[V](row, v.offset), v.isIn(row)
	if !existed {
		v.fill(row)
		v.state.counts[s.shard]++
	}
	if v.weighed && !v.touched {
		if v.shares {
			v.prior = *value
		}
		v.touched, s.touched, s.unsettled = true, append(s.touched, v), true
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
	s.unsettled = true
}

func (v *Value[V]) release(row *header) {
	var none V
	*field[V](row, v.offset) = none
	*field[uint8](row, v.presenceAt) &^= v.presence
	if v.weighed {
		v.setWeight(row, 0)
	}
}

func (v *Value[V]) settle() {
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
		v.weigh(row)
	}
}

func (v *Value[V]) weigh(row *header) {
	v.strings.Intern(field[V](row, v.offset))
	v.setWeight(row, uint32(min(v.codec.Footprint(field[V](row, v.offset)), math.MaxInt32)))
}

func (v *Value[V]) setWeight(row *header, bytes uint32) {
	weight := field[uint32](row, v.weightAt)
	v.set.store.bytes += int64(bytes) - int64(*weight)
	*weight = bytes
}

// Load sets the value from its encoding in a snapshot.
func (v *Value[V]) Load(encoded []byte) error {
	value, existed := v.Edit()
	if existed {
		return errStoredTwice
	}
	return v.codec.Decode(encoded, value)
}

func (v *Value[V]) hasState(row *header) bool { return v.isIn(row) && !v.state.Incidental }

func (v *Value[V]) register(readers []cellReader) {
	v.tag = newTag(v.state, 0, valueForm)
	readers[v.tag] = cellReader{state: v.state, read: func(set *rowSet, payload []byte) error {
		if set != v.set || v.isIn(set.row) {
			return errMalformed
		}
		v.fill(set.row)
		err := v.codec.Decode(payload, field[V](set.row, v.offset))
		if v.weighed {
			v.weigh(set.row)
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
