package codec

import (
	"math/bits"
	"reflect"
	"unsafe"
)

const (
	// samples is how many elements of a collection stand for all of them.
	samples = 8

	// A Go map is a header and groups of eight slots, each slot with a control
	// byte. Past one group it doubles when seven eighths full.
	mapHeaderBytes = 48
	mapGroupSlots  = 8
)

// A scale weighs one value. It stops at a cycle, which it cannot report.
type scale struct{ stopped bool }

func (w *scale) weigh(n *node, base unsafe.Pointer, t trail) (total int) {
	for _, s := range n.steps {
		if s.node.weightless {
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

// heldDirectly weighs the strings and slices of a type with a marshaler, which may be far
// larger than what that writes. It looks no deeper, since what lies there may be shared and in use.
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

func (w *scale) reference(n *node, p unsafe.Pointer, t trail) int {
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
		return int(n.elem.size) + w.weigh(n.elem, data, t)
	case Slice:
		h := (*sliceHeader)(p)
		return h.cap*int(n.elem.size) + w.elems(n, data, h.len, t)
	}
	return w.entries(n, p, t)
}

func (w *scale) elems(n *node, data unsafe.Pointer, count int, t trail) int {
	if count == 0 || n.elem.weightless {
		return 0
	}
	taken := min(count, samples)
	sum := 0
	for i := range taken {
		sum += w.weigh(n.elem, n.at(data, (2*i+1)*count/(2*taken)), t)
	}
	return sum * count / taken
}

func (w *scale) entries(n *node, p unsafe.Pointer, t trail) int {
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
	if n.key.weightless && n.elem.weightless {
		return table
	}
	e := n.borrow()
	defer n.release(e)
	taken, sum := 0, 0
	for it := m.MapRange(); taken < samples && it.Next(); taken++ {
		if !n.key.weightless {
			e.key.SetIterKey(it)
			sum += w.weigh(n.key, e.keyAt, t)
		}
		if !n.elem.weightless {
			e.elem.SetIterValue(it)
			sum += w.weigh(n.elem, e.elemAt, t)
		}
	}
	return table + sum*count/taken
}
