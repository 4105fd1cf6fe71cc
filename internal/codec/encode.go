package codec

import (
	"encoding/binary"
	"time"
	"unsafe"
)

// encode appends the value at base. With an error, the returned bytes must not be used.
func (n *node) encode(dst []byte, base unsafe.Pointer, t cycleGuard) ([]byte, error) {
	for _, s := range n.steps {
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case Bool, Int8, Uint8:
			dst = append(dst, *(*byte)(p))
		case Int16:
			dst = binary.AppendVarint(dst, int64(*(*int16)(p)))
		case Int32:
			dst = binary.AppendVarint(dst, int64(*(*int32)(p)))
		case Int64:
			dst = binary.AppendVarint(dst, *(*int64)(p))
		case Uint16:
			dst = binary.AppendUvarint(dst, uint64(*(*uint16)(p)))
		case Uint32:
			dst = binary.AppendUvarint(dst, uint64(*(*uint32)(p)))
		case Uint64:
			dst = binary.AppendUvarint(dst, *(*uint64)(p))
		case Complex64:
			dst = binary.LittleEndian.AppendUint32(dst, *(*uint32)(p))
			p = unsafe.Add(p, 4)
			fallthrough
		case Float32:
			dst = binary.LittleEndian.AppendUint32(dst, *(*uint32)(p))
		case Complex128:
			dst = binary.LittleEndian.AppendUint64(dst, *(*uint64)(p))
			p = unsafe.Add(p, 8)
			fallthrough
		case Float64:
			dst = binary.LittleEndian.AppendUint64(dst, *(*uint64)(p))
		case String:
			dst = appendString(dst, *(*string)(p))
		case byteArray:
			dst = append(dst, unsafe.Slice((*byte)(p), s.node.len)...)
		case skipped:
		default:
			var err error
			if dst, err = s.node.encodeComposite(dst, p, t); err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

func (n *node) encodeComposite(dst []byte, p unsafe.Pointer, t cycleGuard) ([]byte, error) {
	switch n.kind {
	case Time:
		return appendTime(dst, *(*time.Time)(p)), nil
	case Binary, Text:
		b, err := n.marshal(p)
		return appendString(dst, b), err
	case Array:
		return n.encodeElems(dst, p, n.len, t)
	}

	// The remaining kinds are references. Each is nil if its first word is.
	data := *(*unsafe.Pointer)(p)
	if data == nil {
		return append(dst, 0), nil
	}
	if n.kind == Bytes {
		b := *(*[]byte)(p)
		return append(appendSize(dst, len(b)), b...), nil
	}
	length := n.sliceLen(p)
	t, err := t.enter(n, data, length)
	switch {
	case err != nil:
		return nil, err
	case n.kind == Pointer:
		return n.elem.encode(append(dst, 1), data, t)
	case n.kind == Map:
		return n.encodeMap(dst, p, t)
	case n.itemBytes() == 0:
		return append(appendSize(dst, length), make([]byte, length)...), nil
	}
	return n.encodeElems(appendSize(dst, length), data, length, t)
}

func (n *node) encodeElems(dst []byte, data unsafe.Pointer, count int, t cycleGuard) (_ []byte, err error) {
	// Fast paths for the most common long slices, with no call for each element.
	switch n.elem.kind {
	case Int64:
		for _, x := range unsafe.Slice((*int64)(data), count) {
			dst = binary.AppendVarint(dst, x)
		}
	case Float64:
		for _, bits := range unsafe.Slice((*uint64)(data), count) {
			dst = binary.LittleEndian.AppendUint64(dst, bits)
		}
	default:
		for i := 0; i < count && err == nil; i++ {
			dst, err = n.elem.encode(dst, n.at(data, i), t)
		}
	}
	return dst, err
}

// sliceLen returns the length of the slice at p, or 0 if n is not a slice.
func (n *node) sliceLen(p unsafe.Pointer) int {
	if n.kind != Slice {
		return 0
	}
	return (*sliceHeader)(p).len
}

func appendSize(dst []byte, length int) []byte {
	return binary.AppendUvarint(dst, uint64(length)+1)
}

func appendString[S string | []byte](dst []byte, s S) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}
