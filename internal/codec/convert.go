package codec

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Convert appends the new encoding of a stored value. It runs the job's marshalers and migrations, so the evolution's
// new schema must come from a Codec. It is safe for concurrent use.
func (e *Evolution) Convert(dst, stored []byte) (_ []byte, err error) {
	defer recoverError(&err)
	value := reflect.New(e.target.typ).UnsafePointer()
	d := decoder{src: stored, unclaimed: len(stored)}
	d.convert(e.conversion, e.target, value)
	if d.end() != nil {
		return nil, d.end()
	}
	return e.target.encode(dst, value, cycleGuard{})
}

// recoverError, when deferred, turns a panic into an error.
func recoverError(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("panic: %v", r)
	}
}

// convert decodes a stored value into the zeroed value at p, converting it as r says.
func (d *decoder) convert(r *conversion, n *node, p unsafe.Pointer) {
	switch r.action {
	case asItIs:
		d.decode(n, p)
	case widened:
		d.widen(r.was.Kind, n.value(p))
	case renumbered:
		d.renumber(r, n, p)
	case pointedAt:
		d.convert(r.next[0], n.elem, n.allocate(p))
	case byField:
		for i, next := range r.next {
			if next == nil {
				d.skip(r.was.fields[i])
			} else {
				f := n.field(r.into[i])
				d.convert(next, f.node, unsafe.Add(p, f.offset))
			}
		}
	case byItem:
		d.convertItems(r, n, p)
	case byVersion:
		b := d.string()
		if d.err == nil {
			d.check(n.unmarshalVersion(r.was.Version, b, p))
		}
	case byFormat:
		if b, err := r.convert(d.string()); d.check(err) {
			d.check(n.unmarshal(b, p))
		}
	case migrated:
		old := r.migration.From.compiled
		value := reflect.New(old.typ).UnsafePointer()
		d.convert(r.next[0], old, value)
		if d.err != nil {
			return
		}
		if n.typ != r.migration.To.compiled.typ {
			d.fail(fmt.Errorf("the migration %s is for another type that is also called %s; rename one of them", r.migration, n.typ))
		} else if err := r.migration.apply(value, p); err != nil {
			d.fail(fmt.Errorf("the migration %s failed: %w", r.migration, err))
		}
	}
}

// check fails the decoder if err is not nil, and reports whether the decoder is still without error.
func (d *decoder) check(err error) bool {
	if err != nil {
		d.fail(err)
	}
	return d.err == nil
}

func (n *node) field(name string) *field {
	for i := range n.fields {
		if n.fields[i].name == name {
			return &n.fields[i]
		}
	}
	return nil
}

// allocate points the pointer at p to a new value.
func (n *node) allocate(p unsafe.Pointer) unsafe.Pointer {
	data := reflect.New(n.elem.typ).UnsafePointer()
	*(*unsafe.Pointer)(p) = data
	return data
}

func (d *decoder) convertItems(r *conversion, n *node, p unsafe.Pointer) {
	item := r.next[0]
	if n.kind == Array {
		for i := 0; i < n.len && d.err == nil; i++ {
			d.convert(item, n.elem, n.at(p, i))
		}
		return
	}
	count := d.count(r.was)
	v := n.value(p)
	switch {
	case count < 0:
	case n.kind == Pointer:
		d.items(r.was, count, func(int) { d.convert(item, n.elem, n.allocate(p)) })
	case !d.claim(uint64(count), 1):
	case n.kind == Slice:
		v.Set(reflect.MakeSlice(n.typ, count, count))
		d.items(r.was, count, func(i int) { d.convert(item, n.elem, n.at(v.UnsafePointer(), i)) })
	default:
		v.Set(reflect.MakeMapWithSize(n.typ, count))
		e := n.getEntry()
		defer n.putEntry(e)
		d.items(r.was, count, func(int) {
			d.convert(r.next[1], n.key, e.keyAt)
			d.convert(item, n.elem, e.elemAt)
			v.SetMapIndex(e.key, e.elem)
			e.zero()
		})
		if v.Len() != count {
			d.fail(errMapKeys)
		}
	}
}

func (d *decoder) renumber(r *conversion, n *node, p unsafe.Pointer) {
	apply := func(stored uint64) uint64 {
		value, err := r.enum.apply(int64(stored))
		d.check(err)
		return uint64(value)
	}
	if n.kind != Bytes {
		store(p, n.size, apply(d.integer(r.was.Kind)))
		return
	}
	d.decode(n, p)
	elements := *(*[]byte)(p)
	for i, stored := range elements {
		elements[i] = byte(apply(uint64(stored)))
	}
}

func (d *decoder) widen(was Kind, into reflect.Value) {
	var parts [2]float32
	switch {
	case was == Float32:
		d.float32(unsafe.Pointer(&parts[0]))
		into.SetFloat(float64(parts[0]))
	case was == Complex64:
		d.float32(unsafe.Pointer(&parts[0]))
		d.float32(unsafe.Pointer(&parts[1]))
		into.SetComplex(complex128(complex(parts[0], parts[1])))
	case into.CanUint():
		into.SetUint(d.integer(was))
	case into.CanInt():
		into.SetInt(int64(d.integer(was)))
	default:
		into.SetFloat(float64(int64(d.integer(was))))
	}
}
