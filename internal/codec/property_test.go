package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"unsafe"
)

// A specimen is a random type, with a way to make one value of it many times.
type specimen struct {
	*testing.T
	*node
	schema *Schema
	seed   uint64
	random generator
}

func forRandomTypes(t *testing.T, check func(specimen)) {
	for seed := range uint64(600) {
		g := newGenerator(t, seed)
		typ := g.typ(3)
		root, schema, err := compile(typ)
		if err != nil {
			t.Fatalf("seed %d, %s: %v", seed, typ, err)
		}
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(specimen{t, root, schema, seed, g}) }) {
			t.Fatalf("the type was %s", typ)
		}
	}
}

func (s specimen) make(variant uint64, skippedToo bool) reflect.Value {
	v := reflect.New(s.typ).Elem()
	newGenerator(s.T, s.seed<<8|variant).fill(v, 4, skippedToo)
	return v
}

func (s specimen) original() reflect.Value { return s.make(0, true) }
func (s specimen) stored() reflect.Value   { return s.make(0, false) }

func address(v reflect.Value) unsafe.Pointer { return v.Addr().UnsafePointer() }

func (s specimen) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s specimen) expect(what string, got, want reflect.Value) {
	s.Helper()
	if !sameValue(got, want) {
		s.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func (s specimen) bytes(v reflect.Value) []byte {
	b, err := s.encode(nil, address(v), cycleGuard{})
	s.must(err)
	return b
}

func (s specimen) read(b []byte) (reflect.Value, error) {
	v := reflect.New(s.typ).Elem()
	return v, s.decodeAll(b, address(v))
}

func TestRoundTripKeepsAllButSkippedFields(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		b := s.bytes(s.original())
		got, err := s.read(b)
		s.must(err)
		clear(b)
		s.expect("the decoded value", got, s.stored())
	})
}

func TestEqualValuesGiveEqualBytes(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		if a, b := s.bytes(s.original()), s.bytes(s.stored()); !bytes.Equal(a, b) {
			s.Fatalf("% x and % x", a, b)
		}
	})
}

func TestDetachedValueSharesNothing(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		source := s.original()
		v := shallowCopy(source)
		if !s.plain {
			s.must(s.own(address(v), nil, cycleGuard{}))
		}
		s.expect("the source", source, s.original())
		scribble(source)
		s.expect("the copy", v, s.stored())
	})
}

func TestOwnedValueSharesOnlyWithItsPrior(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		foreign := s.original()
		prior := s.make(1, false)
		v := shallowCopy(foreign)
		s.must(s.own(address(v), address(prior), cycleGuard{}))
		s.expect("the prior", prior, s.make(1, false))
		scribble(foreign)
		scribble(prior)
		s.expect("a foreign value, once owned,", v, s.stored())

		again := shallowCopy(v)
		s.must(s.own(address(again), address(v), cycleGuard{}))
		s.expect("an owned value, owned again,", again, s.stored())
	})
}

func TestFixedTypesHaveNoFootprint(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		weight := new(sizer).size(s.node, address(s.original()), cycleGuard{})
		if weight < 0 || s.fixed && (weight != 0 || !s.plain) {
			s.Fatalf("weight %d, fixed %v, plain %v", weight, s.fixed, s.plain)
		}
	})
}

func TestTruncatedOrExtendedBytesAreRefused(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		b := s.bytes(s.original())
		for cut := 0; cut < len(b); cut += 1 + len(b)/100 {
			if v, err := s.read(b[:cut]); err == nil {
				s.Fatalf("%d of %d bytes are read as %v", cut, len(b), v)
			}
		}
		if _, err := s.read(append(b, 0)); err == nil {
			s.Fatal("a trailing byte is accepted")
		}
	})
}

func TestGarbledBytesAreRefusedOrGiveAStorableValue(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		b := s.bytes(s.original())
		for range min(len(b), 30) {
			garbled := slices.Clone(b)
			garbled[s.random.IntN(len(b))] ^= 1 << s.random.IntN(8)
			if v, err := s.read(garbled); err == nil {
				_, err = s.read(s.bytes(v))
				s.must(err)
			}
		}
	})
}

func TestSchemaAloneDelimitsTheBytes(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		s.must(s.schema.Validate())
		if d := Difference(s.schema, s.schema); d != "" {
			s.Fatal(d)
		}
		r := schemaReader{s.bytes(s.original())}
		r.skip(s.schema, nil)
		if len(r.rest) != 0 {
			s.Fatalf("%d bytes are left over", len(r.rest))
		}
	})
}

// A schemaReader follows the layout in the package comment, with no Go type.
type schemaReader struct{ rest []byte }

func (r *schemaReader) uvarint() int {
	x, n := binary.Uvarint(r.rest)
	r.rest = r.rest[n:]
	return int(x)
}

func (r *schemaReader) drop(n int) { r.rest = r.rest[n:] }

func (r *schemaReader) skip(s *Schema, above []*Schema) {
	if s.Kind == BackRef {
		i := len(above) - s.Len
		s = above[i]
		above = above[:i]
	}
	above = append(slices.Clip(above), s)
	switch s.Kind {
	case Bool, Int8, Uint8:
		r.drop(1)
	case Float32:
		r.drop(4)
	case Float64, Complex64:
		r.drop(8)
	case Complex128:
		r.drop(16)
	case String, Binary, Text:
		r.drop(r.uvarint())
	case Bytes:
		r.drop(max(r.uvarint()-1, 0))
	case Time:
		r.uvarint()
		r.uvarint()
		if form := r.uvarint(); form != 0 {
			r.uvarint()
			r.drop(r.uvarint())
			if form == 3 {
				r.drop(r.uvarint())
			}
		}
	case Struct:
		for _, f := range s.Fields {
			r.skip(f.Schema, above)
		}
	case Array:
		for range s.Len {
			r.skip(s.Elem, above)
		}
	case Pointer:
		if r.uvarint() == 1 {
			r.skip(s.Elem, above)
		}
	case Slice, Map:
		for range r.uvarint() - 1 {
			before := len(r.rest)
			if s.Kind == Map {
				r.skip(s.Key, above)
			}
			r.skip(s.Elem, above)
			if len(r.rest) == before {
				r.drop(1)
			}
		}
	default:
		r.uvarint()
	}
}
