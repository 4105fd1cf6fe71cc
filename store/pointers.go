package store

import (
	"reflect"
	"unsafe"
)

// pointers are the fields of a struct whose targets are worth prefetching.
type pointers []pointerField

// pointerField is a pointer, a map, a string or a slice. Only the last two have elements, whose count follows the address.
type pointerField struct {
	offset, elementBytes uintptr
}

// note adds those of a field, up to a few in all.
func (p *pointers) note(t reflect.Type, offset uintptr) {
	const most = 6
	if len(*p) == most {
		return
	}
	switch t.Kind() {
	case reflect.Map, reflect.Pointer:
		*p = append(*p, pointerField{offset, 0})
	case reflect.String:
		*p = append(*p, pointerField{offset, 1})
	case reflect.Slice:
		*p = append(*p, pointerField{offset, t.Elem().Size()})
	case reflect.Struct:
		for f := range t.Fields() {
			p.note(f.Type, offset+f.Offset)
		}
	}
}

// prefetchValues takes up to AheadStep rows. Of a long slice it loads the start and the end.
func (set *rowSet) prefetchValues(rows []*header) {
	const mostLines, objectBytes = 8, 2 * lineBytes
	var addresses [AheadStep * mostLines]uintptr
	for _, f := range set.layout.pointers {
		lines := addresses[:0]
		for _, row := range rows {
			start, size := uintptr(*field[unsafe.Pointer](row, f.offset)), uintptr(objectBytes)
			if f.elementBytes > 0 {
				size = *field[uintptr](row, f.offset+unsafe.Sizeof(start)) * f.elementBytes
			}
			if start == 0 || size == 0 {
				continue
			}
			lines = append(lines, start, start+size-1)
			if size <= (mostLines-1)*lineBytes {
				for offset := uintptr(lineBytes); offset < size; offset += lineBytes {
					lines = append(lines, start+offset)
				}
			}
		}
		prefetch(lines, 1)
	}
}

// Prefetcher loads what the records of a batch point at. Another core has often written that.
type Prefetcher[T any] struct{ fields pointers }

// NewPrefetcher returns one for records of type T.
func NewPrefetcher[T any]() (p Prefetcher[T]) {
	p.fields.note(reflect.TypeFor[T](), 0)
	return p
}

// LookAhead is called with the Store's.
func (p Prefetcher[T]) LookAhead(records []T, place int) {
	if first := place + valueLead; len(p.fields) > 0 && first < len(records) {
		prefetchFirstLines(p.fields, unsafe.Pointer(&records[first]), min(AheadStep, len(records)-first), unsafe.Sizeof(records[0]))
	}
}

func prefetchFirstLines(fields pointers, records unsafe.Pointer, count int, recordBytes uintptr) {
	var addresses [AheadStep]uintptr
	for _, f := range fields {
		for i := range addresses[:count] {
			addresses[i] = uintptr(*(*unsafe.Pointer)(unsafe.Add(records, uintptr(i)*recordBytes+f.offset)))
		}
		prefetch(addresses[:count], lineBytes)
	}
}
