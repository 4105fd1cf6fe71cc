package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"time"
	"unsafe"
)

var (
	errShort    = errors.New("the bytes end too soon")
	errTrailing = errors.New("bytes are left over")
	errVarint   = errors.New("a varint is malformed")
	errRange    = errors.New("a number is out of range")
)

// A decoder reads values into zeroed memory. After its first error it has no
// input left, so every later read fails at once.
type decoder struct {
	src []byte
	err error
	// unclaimed is the number of input bytes that the values allocated so far will not certainly need. Lengths are
	// checked against it and not against len(src). Otherwise each level of a nested value could claim the same bytes
	// again, and a small input could allocate a great deal.
	unclaimed  int
	depth      int
	levels     int // the nesting of structs and arrays, when writing JSON
	zoneMisses int
}

// decodeAll reads all of src into the zeroed value at p.
func (n *node) decodeAll(src []byte, p unsafe.Pointer) error {
	d := decoder{src: src, unclaimed: len(src) - n.minBytes}
	if d.unclaimed < 0 {
		return errShort
	}
	d.decode(n, p)
	return d.end()
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.src, d.err = nil, err // as two statements, this would keep byteUpTo from being inlined
	}
}

func (d *decoder) end() error {
	if len(d.src) > 0 {
		return errTrailing
	}
	return d.err
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.src)) {
		d.fail(errShort)
		return nil
	}
	b := d.src[:n]
	d.src = d.src[n:]
	return b
}

// byteUpTo reads one byte that may not exceed limit.
func (d *decoder) byteUpTo(limit byte) byte {
	b := d.take(1)
	if len(b) == 0 || b[0] > limit {
		d.fail(errRange)
		return 0
	}
	return b[0]
}

// uvarint reads an unsigned number of at most the given width.
func (d *decoder) uvarint(bits uint) uint64 {
	x, n := binary.Uvarint(d.src)
	switch {
	case n == 0:
		d.fail(errShort)
	case n < 0 || n > 1 && d.src[n-1] == 0:
		d.fail(errVarint)
	case x>>bits != 0:
		d.fail(errRange)
	default:
		d.src = d.src[n:]
		return x
	}
	return 0
}

func (d *decoder) varint(bits uint) int64 {
	x := d.uvarint(bits)
	return int64(x>>1) ^ -int64(x&1)
}

func (d *decoder) string() []byte { return d.take(d.uvarint(64)) }

func (d *decoder) float32(p unsafe.Pointer) {
	if b := d.take(4); b != nil {
		*(*uint32)(p) = binary.LittleEndian.Uint32(b)
	}
}

func (d *decoder) float64(p unsafe.Pointer) {
	if b := d.take(8); b != nil {
		*(*uint64)(p) = binary.LittleEndian.Uint64(b)
	}
}

func (d *decoder) decode(n *node, base unsafe.Pointer) {
	for _, s := range n.steps {
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case Bool:
			*(*byte)(p) = d.byteUpTo(1)
		case Int8, Uint8:
			*(*byte)(p) = d.byteUpTo(0xff)
		case Int16:
			*(*int16)(p) = int16(d.varint(16))
		case Int32:
			*(*int32)(p) = int32(d.varint(32))
		case Int64:
			*(*int64)(p) = d.varint(64)
		case Uint16:
			*(*uint16)(p) = uint16(d.uvarint(16))
		case Uint32:
			*(*uint32)(p) = uint32(d.uvarint(32))
		case Uint64:
			*(*uint64)(p) = d.uvarint(64)
		case Float32:
			d.float32(p)
		case Float64:
			d.float64(p)
		case Complex64:
			d.float32(p)
			d.float32(unsafe.Add(p, 4))
		case Complex128:
			d.float64(p)
			d.float64(unsafe.Add(p, 8))
		case String:
			*(*string)(p) = string(d.string())
		case Bytes:
			if size := d.uvarint(64); size > 0 {
				*(*[]byte)(p) = bytes.Clone(d.take(size - 1))
			}
		case byteArray:
			copy(unsafe.Slice((*byte)(p), s.node.len), d.take(uint64(s.node.len)))
		case Time:
			*(*time.Time)(p) = d.time()
		case Binary, Text:
			b := d.string()
			if d.err == nil {
				if err := s.node.unmarshal(b, p); err != nil {
					d.fail(err)
				}
			}
		case Array:
			d.elems(s.node, p, s.node.len)
		case Pointer, Slice, Map:
			d.reference(s.node, p)
		}
	}
}

func (d *decoder) elems(n *node, data unsafe.Pointer, count int) {
	for i := 0; i < count && d.err == nil; i++ {
		p := n.at(data, i)
		switch n.elem.kind {
		case Int64:
			*(*int64)(p) = d.varint(64)
		case Float64:
			d.float64(p)
		default:
			d.decode(n.elem, p)
		}
	}
}

func (d *decoder) reference(n *node, p unsafe.Pointer) {
	count := uint64(1)
	each := n.itemBytes()
	if n.kind == Pointer {
		if d.byteUpTo(1) == 0 {
			return
		}
	} else {
		size := d.uvarint(64)
		if size == 0 {
			return
		}
		count = size - 1
		each = max(each, 1)
	}
	if !d.claim(count, each) {
		return
	}
	d.depth++
	if d.depth > maxDepth {
		d.fail(errDepth)
		return
	}
	switch n.kind {
	case Pointer:
		d.decode(n.elem, n.allocate(p))
	case Slice:
		d.slice(n, p, int(count))
	default:
		d.entries(n, p, int(count))
	}
	d.depth--
}

// claim reserves the minimum input that count items need, before they are allocated. It fails the decoder if there is
// too little.
func (d *decoder) claim(count uint64, each int) bool {
	if each > 0 && count > uint64(d.unclaimed/each) {
		d.fail(errShort)
		return false
	}
	d.unclaimed -= int(count) * each
	return true
}

func (d *decoder) slice(n *node, p unsafe.Pointer, count int) {
	data := reflect.MakeSlice(n.typ, count, count).UnsafePointer()
	*(*sliceHeader)(p) = sliceHeader{data, count, count}
	d.elems(n, data, count)
	d.padding(n, count)
}

// padding reads the zeros that stand for items that take no bytes.
func (d *decoder) padding(n *node, count int) {
	if n.itemBytes() == 0 {
		for range count {
			d.byteUpTo(0)
		}
	}
}
