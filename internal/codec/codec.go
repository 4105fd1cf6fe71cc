package codec

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// maxDepth is how many pointers, slices and maps a value may nest.
const maxDepth = 10000

// A Codec encodes, decodes and copies values of type T. It is safe for
// concurrent use.
//
// Its methods may hand their pointers to reflection or to a marshaler, so a
// local variable whose address they get moves to the heap. On a hot path, pass
// a pointer into a table or a batch.
type Codec[T any] struct {
	root   *node
	schema *Schema
}

// For returns the codec of T, or an error that says why T cannot be stored without loss.
func For[T any]() (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	root, schema, err := compile(t)
	if err != nil {
		return nil, fmt.Errorf("type %s cannot be stored: %w", t, err)
	}
	return &Codec[T]{root, schema}, nil
}

// Schema describes the encoding. The caller must not change it.
func (c *Codec[T]) Schema() *Schema { return c.schema }

// Plain reports whether an assignment copies a T as fully as encoding and decoding would. That is so if T has no
// mutable references and no skipped fields.
func (c *Codec[T]) Plain() bool { return c.root.plain }

// Fixed reports whether T is Plain and holds no pointer of any sort, not even
// a string or a time's zone. Its Footprint is always 0.
func (c *Codec[T]) Fixed() bool { return c.root.fixed }

// Marshals reports whether a marshaler encodes some part of T. If so, bytes that match the schema may still fail to
// decode.
func (c *Codec[T]) Marshals() bool { return c.schema.marshals() }

func (s *Schema) marshals() bool {
	return s != nil && (s.Kind == Binary || s.Kind == Text || s.Key.marshals() || s.Elem.marshals() ||
		slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Schema.marshals() }))
}

// Append adds the encoding of *v to dst. Equal values give equal bytes. After
// an error it returns dst as it was.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	out, err := c.root.encode(dst, unsafe.Pointer(v), cycleGuard{})
	if err != nil {
		return dst, err
	}
	return out, nil
}

// Decode overwrites *v with the one value that src holds, and keeps no
// reference to src. After an error *v is zero.
func (c *Codec[T]) Decode(src []byte, v *T) error {
	var zero T
	*v = zero
	if err := c.root.decodeAll(src, unsafe.Pointer(v)); err != nil {
		*v = zero
		return fmt.Errorf("cannot decode %s: %w", c.root.typ, err)
	}
	return nil
}

// Detach deep-copies *v in place, with the same result as encoding and decoding it: it shares no mutable memory, even
// within itself, and its skipped fields are zero. Only *v itself is written. After an error, part of it may still be
// shared.
func (c *Codec[T]) Detach(v *T) error { return c.Own(v, nil) }

// Own is a cheaper Detach for a caller that exclusively owns *prior, an earlier version of *v. It does not copy a map,
// slice or pointer with Plain elements if *prior has the same one in the same field. Only fields reached through
// structs and arrays are compared, since anything behind a reference may have changed in *prior too. With a nil prior
// it copies everything.
//
// What is not copied is not checked either, so a bad key in such a map is first reported by Append.
func (c *Codec[T]) Own(v, prior *T) error {
	if c.root.plain {
		return nil
	}
	return c.root.own(unsafe.Pointer(v), unsafe.Pointer(prior), cycleGuard{})
}

// Footprint estimates the heap bytes that *v points to. It samples large collections, and maps at random, so two calls
// may differ. A caller that counts memory should remember the figure that it added, and subtract that.
func (c *Codec[T]) Footprint(v *T) int {
	if c.root.noHeap {
		return 0
	}
	var s sizer
	return s.size(c.root, unsafe.Pointer(v), cycleGuard{})
}
