package codec

import (
	"reflect"
	"unsafe"
)

// own replaces the references in the value at base with copies. If prior is not nil, it keeps those that Codec.Own
// describes. It writes only to base and to new memory.
func (n *node) own(base, prior unsafe.Pointer, t cycleGuard) error {
	for _, s := range n.steps {
		if s.node.plain {
			continue
		}
		p := unsafe.Add(base, s.offset)
		var was unsafe.Pointer
		if prior != nil {
			was = unsafe.Add(prior, s.offset)
		}
		var err error
		switch s.kind {
		case skipped:
			s.node.value(p).SetZero()
		case Binary, Text:
			err = s.node.remarshal(p)
		case Array:
			err = s.node.ownElems(p, was, s.node.len, t)
		default:
			err = s.node.ownReference(p, was, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *node) ownElems(data, prior unsafe.Pointer, count int, t cycleGuard) (err error) {
	if n.elem.plain {
		return nil
	}
	for i := 0; i < count && err == nil; i++ {
		var was unsafe.Pointer
		if prior != nil {
			was = n.at(prior, i)
		}
		err = n.elem.own(n.at(data, i), was, t)
	}
	return err
}

func (n *node) ownReference(p, prior unsafe.Pointer, t cycleGuard) error {
	data := *(*unsafe.Pointer)(p)
	if data == nil || prior != nil && data == *(*unsafe.Pointer)(prior) && n.holdsPlain() {
		return nil
	}
	if n.kind == Bytes {
		b := (*[]byte)(p)
		*b = append(make([]byte, 0, (*sliceHeader)(p).copyCap(prior != nil)), *b...)
		return nil
	}
	t, err := t.enter(n, data, n.sliceLen(p))
	if err != nil {
		return err
	}
	switch n.kind {
	case Pointer:
		fresh := reflect.New(n.elem.typ)
		fresh.Elem().Set(n.elem.value(data))
		*(*unsafe.Pointer)(p) = fresh.UnsafePointer()
		return n.elem.own(fresh.UnsafePointer(), nil, t)
	case Slice:
		h := (*sliceHeader)(p)
		fresh := reflect.MakeSlice(n.typ, h.len, h.copyCap(prior != nil && n.elem.plain))
		reflect.Copy(fresh, n.value(p))
		h.data, h.cap = fresh.UnsafePointer(), fresh.Cap()
		return n.ownElems(h.data, nil, h.len, t)
	}
	return n.copyMap(p, t)
}

// holdsPlain reports whether a reference's elements are plain, so that they cannot share memory with anything.
func (n *node) holdsPlain() bool {
	return n.kind == Bytes || n.elem.plain && (n.key == nil || n.key.plain)
}

// copyCap returns the capacity for a copy of the slice. If the next Own may keep the copy, it gets spare room for
// appends, but not all of a large buffer from which the slice may have been cut.
func (h *sliceHeader) copyCap(keepable bool) int {
	if !keepable {
		return h.len
	}
	return min(h.cap, 2*h.len+8)
}
