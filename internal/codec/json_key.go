package codec

import (
	"encoding/binary"
	"fmt"
	"time"
)

// JSONOfKey is JSONOf for the canonical bytes of keys. A key's JSON is that of
// the value which it decodes to, and a time stands for its instant.
func JSONOfKey(s *Schema) (*JSON, error) {
	j, err := JSONOf(s)
	if err != nil {
		return nil, err
	}
	j.isKey = true
	if !j.root.canBeKey() {
		return nil, fmt.Errorf("%s cannot be a key", s)
	}
	return j, nil
}

func (s *shape) canBeKey() bool {
	for _, f := range s.fields {
		if !f.canBeKey() {
			return false
		}
	}
	k := s.Kind
	return k == Bool || k.isInteger() || k == String || k == Bytes || k == Time || k == Struct || k == Array && s.elem.canBeKey()
}

// signOf returns the bit that a key flips in an integer of so many bytes.
func signOf(k Kind, size uint) uint64 {
	if !k.isSigned() {
		return 0
	}
	return 1 << (8*size - 1)
}

// keyToValue adds the value encoding of a key.
func keyToValue(dst []byte, s *shape, key []byte) ([]byte, error) {
	d := decoder{src: key}
	switch {
	case s.Kind == String:
		return appendString(dst, key), nil
	case s.Kind == Bytes:
		return append(appendSize(dst, len(key)), key...), nil
	case s.Kind.isInteger():
		x := d.bigEndian(8) ^ signOf(s.Kind, 8)
		if (x+signOf(s.Kind, s.Kind.bits()/8))>>s.Kind.bits() != 0 {
			d.fail(errRange)
		}
		dst = appendInteger(dst, x, s.Kind)
	default:
		dst = d.partToValue(dst, s)
	}
	return dst, d.end()
}

func (d *decoder) partToValue(dst []byte, s *shape) []byte {
	switch s.Kind {
	case Bool:
		return append(dst, d.byteUpTo(1))
	case String:
		return appendString(dst, d.escaped())
	case Bytes:
		b := d.escaped()
		return append(appendSize(dst, len(b)), b...)
	case Time:
		m := moment{seconds: int64(d.bigEndian(8)^1<<63) - year1ToUnix, nanos: d.bigEndian(4)}
		if m.nanos >= uint64(time.Second) {
			d.fail(errRange)
		}
		return m.appendEncoding(dst)
	case Struct, Array:
		d.eachPart(s, func(part *shape) { dst = d.partToValue(dst, part) })
		return dst
	}
	size := s.Kind.bits() / 8
	return appendInteger(dst, d.bigEndian(uintptr(size))-signOf(s.Kind, size), s.Kind)
}

// eachPart visits each field of a struct, or each element of an array, until d fails.
func (d *decoder) eachPart(s *shape, visit func(*shape)) {
	for _, f := range s.fields {
		visit(f)
	}
	for i := 0; i < s.Len && d.err == nil; i++ {
		visit(s.elem)
	}
}

// valueToKey undoes keyToValue. The value must be a valid encoding.
func valueToKey(dst []byte, s *shape, value []byte) []byte {
	d := decoder{src: value}
	switch {
	case s.Kind == String || s.Kind == Bytes:
		return append(dst, d.stringOrBytes(s.Kind)...)
	case s.Kind.isInteger():
		return binary.BigEndian.AppendUint64(dst, d.integer(s.Kind)^signOf(s.Kind, 8))
	}
	return d.valueToPart(dst, s)
}

func (d *decoder) stringOrBytes(k Kind) []byte {
	if k == Bytes {
		return d.take(max(d.uvarint(64), 1) - 1)
	}
	return d.string()
}

func (d *decoder) valueToPart(dst []byte, s *shape) []byte {
	switch s.Kind {
	case Bool:
		return append(dst, d.byteUpTo(1))
	case String, Bytes:
		return appendEscaped(dst, string(d.stringOrBytes(s.Kind)))
	case Time:
		m := d.moment()
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(m.seconds+year1ToUnix)^1<<63), uint32(m.nanos))
	case Struct, Array:
		d.eachPart(s, func(part *shape) { dst = d.valueToPart(dst, part) })
		return dst
	}
	size := s.Kind.bits() / 8
	word := (d.integer(s.Kind) ^ signOf(s.Kind, size)) << (64 - 8*size)
	return binary.BigEndian.AppendUint64(dst, word)[:len(dst)+int(size)]
}
