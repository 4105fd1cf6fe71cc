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

// lineList is the cache lines of up to AheadStep objects.
type lineList struct {
	count     int
	addresses [AheadStep * mostLines]uintptr
}

const mostLines = 8

// add takes only the start and the end of a long object.
func (l *lineList) add(object unsafe.Pointer, size uintptr) {
	if object == nil || size == 0 {
		return
	}
	start := uintptr(object)
	lines := append(l.addresses[:l.count], start, start+size-1)
	for offset := uintptr(lineBytes); offset < size && size <= (mostLines-1)*lineBytes; offset += lineBytes {
		lines = append(lines, start+offset)
	}
	l.count = len(lines)
}

func (l *lineList) prefetch() {
	prefetch(l.addresses[:l.count], 1)
	l.count = 0
}

// prefetchValues takes up to AheadStep rows.
func (set *rowSet) prefetchValues(rows []*header) {
	lines := &set.store.ahead.lines
	for _, f := range set.layout.pointers {
		for _, row := range rows {
			size := uintptr(2 * lineBytes)
			if f.elementBytes > 0 {
				size = *field[uintptr](row, f.offset+unsafe.Sizeof(size)) * f.elementBytes
			}
			lines.add(*field[unsafe.Pointer](row, f.offset), size)
		}
		lines.prefetch()
	}
}

// prefetchExtras follows prefetchValues, and loads names and stamps.
func (set *rowSet) prefetchExtras(rows []*header) {
	lines := &set.store.ahead.lines
	for _, offset := range set.layout.extras {
		for _, row := range rows {
			if e := *field[*extras](row, offset); e != nil {
				lines.add(unsafe.Pointer(unsafe.SliceData(e.stamps)), 8*uintptr(len(e.stamps)))
			}
		}
		lines.prefetch()
		for _, row := range rows {
			if e := *field[*extras](row, offset); e != nil && len(e.names) < mostLines*lineBytes {
				lines.add(unsafe.Pointer(unsafe.SliceData(e.names)), uintptr(len(e.names)))
			}
		}
		lines.prefetch()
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
