package codec

import (
	"encoding"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// int and uint are read as 64-bit words; this does not compile where they are not.
const _ = unsafe.Sizeof(int(0)) - 8

var timeType = reflect.TypeFor[time.Time]()

var kindsByStructure = map[reflect.Kind]Kind{
	reflect.Bool: Bool, reflect.String: String,
	reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64, reflect.Int: Int64,
	reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64, reflect.Uint: Uint64,
	reflect.Float32: Float32, reflect.Float64: Float64, reflect.Complex64: Complex64, reflect.Complex128: Complex128,
	reflect.Struct: Struct, reflect.Array: Array, reflect.Slice: Slice, reflect.Map: Map, reflect.Pointer: Pointer,
}

// marshalers are the pairs of methods through which a type can be stored, in order of preference.
var marshalers = []struct {
	kind               Kind
	marshal, unmarshal reflect.Type
}{
	{Binary, reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	{Text, reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()},
}

// classify returns how t is stored, or 0 if it cannot be. For a type that has
// half a pair of marshalers, it also names the method that is missing.
func classify(t reflect.Type) (kind Kind, missing string) {
	if t == timeType {
		return Time, ""
	}
	if formatOf(t) != "" {
		return Binary, ""
	}
	methods := reflect.PointerTo(t)
	for _, m := range marshalers {
		if !methods.Implements(m.marshal) || embeds(t, m.marshal) {
			continue
		}
		if methods.Implements(m.unmarshal) && !embeds(t, m.unmarshal) {
			return m.kind, ""
		}
		missing = m.unmarshal.Method(0).Name
	}
	switch {
	case missing != "":
		return 0, missing
	case t.Kind() == reflect.Struct && t.ConvertibleTo(timeType):
		return Time, ""
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		if elem, _ := classify(t.Elem()); elem == Uint8 {
			return Bytes, ""
		}
	}
	return kindsByStructure[t.Kind()], ""
}

// embeds reports whether t may have inherited the method from an embedded field. Such a method would ignore t's other
// fields. Reflection cannot tell it from a method that t declares itself, so neither is used, and t is stored field by
// field.
func embeds(t, method reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(method) || reflect.PointerTo(f.Type).Implements(method)) {
			return true
		}
	}
	return false
}

// isVisible reports whether a field is exported, or is an embedded struct,
// whose own fields are promoted whatever its type is called.
func isVisible(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.IsExported() || f.Anonymous && t.Kind() == reflect.Struct
}

// memory describes what a type's representation holds, exported or not. It is used for types with a marshaler, whose
// fields weir does not otherwise look at.
type memory struct {
	mutable bool // a reference that can be written through
	strings bool
	shared  bool // a pointer to something immutable and interned, such as a zone
}

func (m *memory) scan(t reflect.Type) {
	switch t.Kind() {
	case reflect.String:
		m.strings = true
	case reflect.Array:
		m.scan(t.Elem())
	case reflect.Struct:
		// Treat unique.Handle as immutable, so that netip.Addr counts as a plain value.
		if t == timeType || t.PkgPath() == "unique" {
			m.shared = true
			return
		}
		for f := range t.Fields() {
			m.scan(f.Type)
		}
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		m.mutable = true
	}
}

// A path names a place inside a type, as in Orders[].Lines[key].
type path string

func (p path) field(name string) path {
	if p == "" {
		return path(name)
	}
	return p + "." + path(name)
}

func (p path) elem() path { return p + "[]" }
func (p path) key() path  { return p + "[key]" }

// String returns the path as the subject of a sentence.
func (p path) String() string {
	switch {
	case p == "":
		return "the type"
	case p == "[]":
		return "each element"
	case p == "[key]":
		return "each map key"
	case p[0] == '[' && !strings.Contains(string(p), "."):
		return "element " + string(p)
	}
	return "field " + string(p)
}
