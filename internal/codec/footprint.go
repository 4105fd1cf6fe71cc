package codec

import (
	"math/bits"
	"reflect"
	"unsafe"
)

const (
	// samples is how many elements of a collection are measured to estimate all of them.
	samples = 8

	// A Go map is a header and groups of eight slots, each slot with a control
	// byte. Past one group it doubles when seven eighths full.
	mapHeaderBytes = 48
	mapGroupSlots  = 8
)

// A sizer estimates the footprint of one value. It cannot report errors, so at a cycle it just stops.
type sizer struct{ stopped bool }

func (w *sizer) size(n *node, base unsafe.Pointer, t cycleGuard) (total int) {
	for _, s := range n.steps {
		if s.node.noHeap {
			continue
		}
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case String:
			total += len(*(*string)(p))
		case Bytes:
			total += cap(*(*[]byte)(p))
		case Binary, Text:
			// A marshaler that fails is reported when the value is stored.
			b, _ := s.node.marshal(p)
			total += max(len(b), heldDirectly(s.node.value(p)))
		case Array:
			total += w.elems(s.node, p, s.node.len, t)
		default:
			total += w.reference(s.node, p, t)
		}
	}
	return total
}

// heldDirectly measures the strings and slices of a type with a marshaler, which may be far larger than its encoding.
// It follows no pointers, since what they point to may be shared and in use.
func heldDirectly(v reflect.Value) (total int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice:
		return v.Cap() * int(v.Type().Elem().Size())
	case reflect.Struct:
		for i := range v.NumField() {
			total += heldDirectly(v.Field(i))
		}
	}
	return total
}

func (w *sizer) reference(n *node, p unsafe.Pointer, t cycleGuard) int {
	data := *(*unsafe.Pointer)(p)
	if data == nil || w.stopped {
		return 0
	}
	t, err := t.enter(n, data, n.sliceLen(p))
	if err != nil {
		w.stopped = true
		return 0
	}
	switch n.kind {
	case Pointer:
		return int(n.elem.size) + w.size(n.elem, data, t)
	case Slice:
		h := (*sliceHeader)(p)
		return h.cap*int(n.elem.size) + w.elems(n, data, h.len, t)
	}
	return w.entries(n, p, t)
}

func (w *sizer) elems(n *node, data unsafe.Pointer, count int, t cycleGuard) int {
	if count == 0 || n.elem.noHeap {
		return 0
	}
	taken := min(count, samples)
	sum := 0
	for i := range taken {
		sum += w.size(n.elem, n.at(data, (2*i+1)*count/(2*taken)), t)
	}
	return sum * count / taken
}

func (w *sizer) entries(n *node, p unsafe.Pointer, t cycleGuard) int {
	m := n.value(p)
	count := m.Len()
	if count == 0 {
		return mapHeaderBytes
	}
	slots := mapGroupSlots
	if count > mapGroupSlots {
		slots = 1 << bits.Len(uint((count-1)*8/7))
	}
	table := mapHeaderBytes + slots*int(1+n.key.size+n.elem.size)
	if n.key.noHeap && n.elem.noHeap {
		return table
	}
	e := n.getEntry()
	defer n.putEntry(e)
	taken, sum := 0, 0
	for it := m.MapRange(); taken < samples && it.Next(); taken++ {
		if !n.key.noHeap {
			e.key.SetIterKey(it)
			sum += w.size(n.key, e.keyAt, t)
		}
		if !n.elem.noHeap {
			e.elem.SetIterValue(it)
			sum += w.size(n.elem, e.elemAt, t)
		}
	}
	return table + sum*count/taken
}
