package codec

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"unsafe"
)

func (n *node) marshal(p unsafe.Pointer) (b []byte, err error) {
	defer n.wrapError("marshal", &err)
	v := reflect.NewAt(n.typ, p).Interface()
	if n.format != "" {
		return n.binding.Marshal(v)
	}
	if n.kind == Binary {
		return v.(encoding.BinaryMarshaler).MarshalBinary()
	}
	return v.(encoding.TextMarshaler).MarshalText()
}

// unmarshal fills the zeroed value at p. The method gets a copy of b, because
// many keep their argument although the interface forbids it.
func (n *node) unmarshal(b []byte, p unsafe.Pointer) (err error) {
	defer n.wrapError("unmarshal", &err)
	v := reflect.NewAt(n.typ, p).Interface()
	if n.format != "" {
		return n.binding.Unmarshal(bytes.Clone(b), v)
	}
	if n.kind == Binary {
		return v.(encoding.BinaryUnmarshaler).UnmarshalBinary(bytes.Clone(b))
	}
	return v.(encoding.TextUnmarshaler).UnmarshalText(bytes.Clone(b))
}

// wrapError, when deferred, adds the type's name to a marshaler's error, and turns its panic into an error. Marshalers
// are job code, and few are written with damaged input in mind.
func (n *node) wrapError(verb string, err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("panic: %v", r)
	}
	if *err != nil {
		*err = fmt.Errorf("%s %s: %w", verb, n.typ, *err)
	}
}

// remarshal replaces the value at p with the result of marshaling and unmarshaling it. That is the only way to copy a
// type with a marshaler.
func (n *node) remarshal(p unsafe.Pointer) error {
	b, err := n.marshal(p)
	if err != nil {
		return err
	}
	fresh := reflect.New(n.typ)
	if err := n.unmarshal(b, fresh.UnsafePointer()); err != nil {
		return err
	}
	n.value(p).Set(fresh.Elem())
	return nil
}
