package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

var errMapKeys = errors.New("map keys are out of order, repeated or NaN")

// maxPooledBytes keeps one huge map from pinning its working space.
const maxPooledBytes = 1 << 20

// An entry is the working space for one pass over a map. Go gives no address to
// a map's keys and values, so each is copied here in turn.
type entry struct {
	key, elem     reflect.Value
	keyAt, elemAt unsafe.Pointer
	spans         []span
	buf           []byte
}

// A span locates one encoded entry.
type span struct{ start, keyEnd, end int }

func (n *node) getEntry() *entry {
	if e, ok := n.entries.Get().(*entry); ok {
		return e
	}
	key, elem := reflect.New(n.key.typ), reflect.New(n.elem.typ)
	return &entry{key: key.Elem(), elem: elem.Elem(), keyAt: key.UnsafePointer(), elemAt: elem.UnsafePointer()}
}

func (n *node) putEntry(e *entry) {
	if cap(e.buf) <= maxPooledBytes {
		e.zero()
		n.entries.Put(e)
	}
}

func (e *entry) zero() {
	e.key.SetZero()
	e.elem.SetZero()
}

func (e *entry) load(it *reflect.MapIter) {
	e.key.SetIterKey(it)
	e.elem.SetIterValue(it)
}

func (n *node) encodeMap(dst []byte, p unsafe.Pointer, t cycleGuard) ([]byte, error) {
	m := n.value(p)
	dst = appendSize(dst, m.Len())
	if n.itemBytes() == 0 {
		return append(dst, make([]byte, m.Len())...), nil
	}
	e := n.getEntry()
	defer n.putEntry(e)
	e.spans = e.spans[:0]
	e.buf = e.buf[:0]
	for it := m.MapRange(); it.Next(); {
		e.load(it)
		s := span{start: len(e.buf)}
		var err error
		if e.buf, err = n.encodeMapKey(e.buf, e); err != nil {
			return nil, err
		}
		s.keyEnd = len(e.buf)
		if e.buf, err = n.elem.encode(e.buf, e.elemAt, t); err != nil {
			return nil, err
		}
		s.end = len(e.buf)
		e.spans = append(e.spans, s)
	}
	slices.SortFunc(e.spans, func(a, b span) int {
		return bytes.Compare(e.buf[a.start:a.keyEnd], e.buf[b.start:b.keyEnd])
	})
	dst = slices.Grow(dst, len(e.buf))
	for _, s := range e.spans {
		dst = append(dst, e.buf[s.start:s.end]...)
	}
	return dst, nil
}

// encodeMapKey appends e's key, and refuses one that could not be looked up
// after a round trip. That also proves that no two keys share an encoding.
func (n *node) encodeMapKey(dst []byte, e *entry) ([]byte, error) {
	start := len(dst)
	dst, err := n.key.encode(dst, e.keyAt, cycleGuard{})
	if err != nil || !n.key.mayDiffer {
		return dst, err
	}
	back := n.getEntry()
	defer n.putEntry(back)
	if err := n.key.decodeAll(dst[start:], back.keyAt); err != nil {
		return nil, err
	}
	if !back.key.Equal(e.key) {
		return nil, fmt.Errorf("%s: the key %v would not equal itself once stored, so its entry could never be found; leave it out, or use another key type", n.typ, e.key)
	}
	return dst, nil
}

func (d *decoder) entries(n *node, p unsafe.Pointer, count int) {
	m := reflect.MakeMapWithSize(n.typ, count)
	n.value(p).Set(m)
	e := n.getEntry()
	defer n.putEntry(e)
	var last []byte
	for i := range count {
		from := d.src
		d.decode(n.key, e.keyAt)
		key := from[:len(from)-len(d.src)]
		d.decode(n.elem, e.elemAt)
		isNaN := n.key.mayDiffer && !e.key.Equal(e.key) //nolint:gocritic // only NaN differs from itself
		if isNaN || i > 0 && bytes.Compare(last, key) >= 0 {
			d.fail(errMapKeys)
		}
		if d.err != nil {
			return
		}
		m.SetMapIndex(e.key, e.elem)
		e.zero()
		last = key
	}
	if m.Len() != count {
		d.fail(errMapKeys)
	}
	d.padding(n, count)
}

func (n *node) copyMap(p unsafe.Pointer, t cycleGuard) error {
	m := n.value(p)
	fresh := reflect.MakeMapWithSize(n.typ, m.Len())
	e := n.getEntry()
	defer n.putEntry(e)
	for it := m.MapRange(); it.Next(); {
		e.load(it)
		if n.key.mayDiffer {
			var err error
			if e.buf, err = n.encodeMapKey(e.buf[:0], e); err != nil {
				return err
			}
		}
		if err := n.elem.own(e.elemAt, nil, t); err != nil {
			return err
		}
		fresh.SetMapIndex(e.key, e.elem)
	}
	m.Set(fresh)
	return nil
}
