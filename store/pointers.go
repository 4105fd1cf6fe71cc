package store

import (
	"reflect"
	"unsafe"
)

// pointers lists the fields of a struct that point to memory worth prefetching.
type pointers []pointerField

// pointerField is a field that holds a pointer, a map, a string or a slice. For a string or a slice, elementBytes is
// the size of an element, and the length is the word after the address. Otherwise elementBytes is 0.
type pointerField struct {
	offset, elementBytes uintptr
}

// collect adds the pointers in a field of type t, until the list has six.
func (p *pointers) collect(t reflect.Type, offset uintptr) {
	const maxFields = 6
	if len(*p) == maxFields {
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
			p.collect(f.Type, offset+f.Offset)
		}
	}
}

// lineList collects the cache lines of up to AheadStep objects, to prefetch them in one call.
type lineList struct {
	count     int
	addresses [AheadStep * maxLines]uintptr
}

const maxLines = 8

// add adds an object's cache lines. Of a long object it adds only the first and the last.
func (l *lineList) add(object unsafe.Pointer, size uintptr) {
	if object == nil || size == 0 {
		return
	}
	start := uintptr(object)
	lines := append(l.addresses[:l.count], start, start+size-1)
	for offset := uintptr(lineBytes); offset < size && size <= (maxLines-1)*lineBytes; offset += lineBytes {
		lines = append(lines, start+offset)
	}
	l.count = len(lines)
}

func (l *lineList) prefetch() {
	prefetch(l.addresses[:l.count], 1)
	l.count = 0
}

// prefetchValues prefetches the memory that up to AheadStep rows point to.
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

// prefetchExtras prefetches the names and stamps of the rows' collections. prefetchValues should have run for the same
// rows earlier, since it loads the pointers that this follows.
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
			if e := *field[*extras](row, offset); e != nil && len(e.names) < maxLines*lineBytes {
				lines.add(unsafe.Pointer(unsafe.SliceData(e.names)), uintptr(len(e.names)))
			}
		}
		lines.prefetch()
	}
}

// Prefetcher prefetches the memory that a batch's records point to. Often another core wrote it, so it is not cached.
type Prefetcher[T any] struct{ fields pointers }

// NewPrefetcher returns a Prefetcher for records of type T.
func NewPrefetcher[T any]() (p Prefetcher[T]) {
	p.fields.collect(reflect.TypeFor[T](), 0)
	return p
}

// LookAhead prefetches for the records a little after place. Call it together with Store.LookAhead.
func (p Prefetcher[T]) LookAhead(records []T, place int) {
	if first := place + valueDistance; len(p.fields) > 0 && first < len(records) {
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
