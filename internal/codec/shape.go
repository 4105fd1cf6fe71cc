package codec

// A shape is a valid schema whose back-references have been resolved, so that a recursive type is a cycle. With it,
// encodings can be read without their Go type.
type shape struct {
	*Schema
	key, elem *shape
	fields    []*shape
	// former says that the shape is part of a migration's old type.
	former bool
}

func shapeOf(s *Schema) *shape { return resolve(s, nil, false) }

func resolve(s *Schema, above []*shape, former bool) *shape {
	if s == nil {
		return nil
	}
	if s.Kind == BackRef {
		return above[len(above)-s.Len]
	}
	sh := &shape{Schema: s, former: former}
	above = append(above, sh)
	sh.key, sh.elem = resolve(s.Key, above, former), resolve(s.Elem, above, former)
	for _, f := range s.Fields {
		sh.fields = append(sh.fields, resolve(f.Schema, above, former))
	}
	return sh
}

// isEmpty reports whether its values take no bytes.
func (s *shape) isEmpty() bool {
	for _, f := range s.fields {
		if !f.isEmpty() {
			return false
		}
	}
	return s.Kind == Struct || s.Kind == Array && (s.Len == 0 || s.elem.isEmpty())
}

// isPadded reports whether each item of a slice or map is one zero byte.
func (s *shape) isPadded() bool { return s.elem.isEmpty() && (s.key == nil || s.key.isEmpty()) }

// count reads how many items follow in a pointer, slice or map, or -1 for nil.
func (d *decoder) count(s *shape) int {
	if s.Kind == Pointer {
		return 2*int(d.byteUpTo(1)) - 1
	}
	size := d.uvarint(63)
	if size > uint64(len(d.src))+1 {
		d.fail(errShort)
		return -1
	}
	return int(size) - 1
}

// items calls read for each of so many items of a pointer, slice or map.
func (d *decoder) items(s *shape, count int, read func(i int)) {
	d.depth++
	if d.depth > maxDepth {
		d.fail(errDepth)
	}
	padded := s.Kind != Pointer && s.isPadded()
	for i := 0; i < count && d.err == nil; i++ {
		read(i)
		if padded {
			d.byteUpTo(0)
		}
	}
	d.depth--
}

// bits returns the width of an integer kind.
func (k Kind) bits() uint { return 8 << ((k - Int8) % 4) }

func (k Kind) isSigned() bool { return k >= Int8 && k <= Int64 }

// integer reads one of any kind. A signed one is returned in two's complement.
func (d *decoder) integer(k Kind) uint64 {
	switch {
	case k == Int8:
		return uint64(int8(d.byteUpTo(0xff)))
	case k == Uint8:
		return uint64(d.byteUpTo(0xff))
	case k.isSigned():
		return uint64(d.varint(k.bits()))
	}
	return d.uvarint(k.bits())
}

var floatBytes = map[Kind]uint64{Float32: 4, Float64: 8, Complex64: 8, Complex128: 16}

// skip reads a value and keeps nothing of it.
func (d *decoder) skip(s *shape) {
	switch s.Kind {
	case Bool:
		d.byteUpTo(1)
	case Float32, Float64, Complex64, Complex128:
		d.take(floatBytes[s.Kind])
	case String, Binary, Text:
		d.string()
	case Bytes:
		d.take(max(d.uvarint(64), 1) - 1)
	case Time:
		d.time()
	case Struct:
		for _, f := range s.fields {
			d.skip(f)
		}
	case Array:
		for i := 0; i < s.Len && d.err == nil && !s.elem.isEmpty(); i++ {
			d.skip(s.elem)
		}
	case Pointer, Slice, Map:
		d.items(s, d.count(s), func(int) {
			if s.key != nil {
				d.skip(s.key)
			}
			d.skip(s.elem)
		})
	default:
		d.integer(s.Kind)
	}
}
