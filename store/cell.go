package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
)

// In a table each key group has a section of rows, and a section of wake-ups for each timeline.
// Numbers are uvarints unless a size is given, and those of a fixed size are big-endian.
//
//	key of a row:     | low half of the key's hash (4) | size of the key | key |
//	key of a chunk:   | key of its row | tag of its collection (4) | lowest order (8) | serial (4) |
//	row or chunk:     | a bit for each timeline with a wake-up (1) | each such time (varint) | cell | ... | cell |
//	cell:             | tag | size of the payload | payload |
//	tag:              the state's number, then two bits for a slot within the state, and three for the form
//	key of a wake-up: | time (8) | key of its row |          it has no value
//
// The payload of a value is the value. That of a collection is a count, and then each item's subkey, the size
// of its value, and the value. A subkey is a size and a name, or else an order, as a varint that counts from the last.
const (
	sectionBits = 3
	tagShift    = 5
	formBits    = 3
	hashBytes   = 4
)

// maxStates is the highest number that a state may have.
const maxStates = 1 << 16

// rowSection returns the number of the table section that holds a group's rows. It is the group's first section.
func rowSection(group int) uint32 { return uint32(group) << sectionBits }

func wakeSection(group, timeline int) uint32 { return rowSection(group) + 1 + uint32(timeline) }

// form says what a cell holds.
type form uint8

const (
	valueForm form = iota
	numberedForm
	namedForm
	// partsForm holds the numbered parts of a value that is too large to be stored in one piece.
	partsForm
	// These two forms hold internal data, and no entries. A restore that loads entry by entry rebuilds them.
	hiddenForm
	directoryForm
)

// tag identifies a cell within its row. It packs a state number, a slot and a form.
type tag uint32

func newTag(state *State, slot int, f form) tag {
	return tag(state.number<<tagShift | slot<<formBits | int(f))
}

func (t tag) number() int { return int(t >> tagShift) }
func (t tag) form() form  { return form(t & (1<<formBits - 1)) }

// entriesOfCell returns how many entries of its state a cell holds.
func entriesOfCell(t tag, payload []byte) uint64 {
	switch {
	case t.form() >= hiddenForm:
		return 0
	case t.form() == valueForm:
		return 1
	}
	count, _ := binary.Uvarint(payload)
	return count
}

// cellReader decodes one kind of cell into the selected row of a set.
type cellReader struct {
	state *State
	read  func(set *rowSet, payload []byte) error
	// chunks is the row set for chunks whose keys carry this tag. It is nil unless the cell belongs to a collection.
	chunks *rowSet
}

var errMalformed = errors.New("a row is malformed")

func appendRowKey(dst []byte, hash uint32, key []byte) []byte {
	return append(binary.AppendUvarint(binary.BigEndian.AppendUint32(dst, hash), uint64(len(key))), key...)
}

// splitRowKey splits the table key of a row or a chunk into the user's key and a suffix. Only a chunk has a suffix.
func splitRowKey(rowKey []byte) (key, suffix []byte, ok bool) {
	in := decoder{rest: rowKey[hashBytes:]}
	key = in.sized()
	return key, in.rest, !in.bad
}

// NumberKey returns the canonical bytes of an int64 key, which sort as the numbers do.
func NumberKey(n int64) (key [8]byte) {
	binary.BigEndian.PutUint64(key[:], uint64(n)^1<<63)
	return key
}

// NumberOf undoes NumberKey.
func NumberOf(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ 1<<63) }

// beginSized reserves one byte for the length of what will be appended next, and returns that byte's offset.
func beginSized(dst []byte) (_ []byte, at int) { return append(dst, 0), len(dst) }

// endSized fills in the length that beginSized reserved. If the length needs more than one byte, it shifts the content.
func endSized(dst []byte, at int) []byte {
	size := len(dst) - at - 1
	if size < 0x80 {
		dst[at] = byte(size)
		return dst
	}
	return widenSize(dst, at, size)
}

func widenSize(dst []byte, at, size int) []byte {
	var encoded [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(encoded[:], uint64(size))
	dst = append(dst, encoded[1:n]...)
	copy(dst[at+n:], dst[at+1:][:size])
	copy(dst[at:], encoded[:n])
	return dst
}

func beginCell(dst []byte, t tag) (_ []byte, at int) {
	return beginSized(binary.AppendUvarint(dst, uint64(t)))
}

// appendValue appends a value with its size.
func appendValue[V any](dst []byte, values *codec.Codec[V], value *V) ([]byte, error) {
	dst, at := beginSized(dst)
	dst, err := values.Append(dst, value)
	if size := len(dst) - at - 1; size > MaxValueBytes {
		err = tooLarge(size)
	}
	return endSized(dst, at), err
}

func tooLarge(size int) error {
	return fmt.Errorf("the value takes %d bytes, and the limit is %d; spread it over more keys", size, MaxValueBytes)
}

// stateError is an error in one state of a row.
type stateError struct {
	state *State
	error
}

func inState(state *State, err error) error {
	if err == nil {
		return nil
	}
	return stateError{state, err}
}

// decoder reads an encoded row. After the first malformed field it sets bad, and every later read returns zero.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) uvarint() uint64 {
	if len(d.rest) > 0 && d.rest[0] < 0x80 {
		number := d.rest[0]
		d.rest = d.rest[1:]
		return uint64(number)
	}
	number, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest = nil
		d.bad = true
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

func (d *decoder) varint() int64 {
	zigzag := d.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count reads an item count. Each item takes at least one byte, so a count above the remaining length is malformed.
func (d *decoder) count() int {
	n := d.uvarint()
	if n > uint64(len(d.rest)) {
		d.rest = nil
		d.bad = true
		return 0
	}
	return int(n)
}

func (d *decoder) sized() (content []byte) {
	size := d.count()
	content = d.rest[:size]
	d.rest = d.rest[size:]
	return content
}

// wakes reads the wake-up times at the start of a row. The mask has a bit for each timeline that has one.
func (d *decoder) wakes() (mask uint8, times [Timelines]int64) {
	mask = uint8(d.uvarint())
	for line := 0; mask>>line != 0 && line < Timelines; line++ {
		if mask>>line&1 != 0 {
			times[line] = d.varint()
		}
	}
	return mask, times
}

func (d *decoder) cell() (tag, []byte) { return tag(d.uvarint()), d.sized() }

func (d *decoder) err() error {
	if d.bad {
		return errMalformed
	}
	return nil
}
