package codec

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A Kind is a way of encoding a value.
type Kind uint8

// These numbers are stored in snapshots and never change. Zero is not a kind.
const (
	Bool       Kind = 1
	Int8       Kind = 2
	Int16      Kind = 3
	Int32      Kind = 4
	Int64      Kind = 5 // also int
	Uint8      Kind = 6
	Uint16     Kind = 7
	Uint32     Kind = 8
	Uint64     Kind = 9 // also uint
	Float32    Kind = 10
	Float64    Kind = 11
	Complex64  Kind = 12
	Complex128 Kind = 13
	String     Kind = 14
	Bytes      Kind = 15
	Time       Kind = 16
	Binary     Kind = 17 // a type with MarshalBinary and UnmarshalBinary
	Text       Kind = 18 // a type with MarshalText and UnmarshalText
	Struct     Kind = 19
	Array      Kind = 20
	Slice      Kind = 21
	Map        Kind = 22
	Pointer    Kind = 23
	BackRef    Kind = 24 // an enclosing schema, where a type contains itself
)

var kindNames = [...]string{
	Bool: "bool", Int8: "int8", Int16: "int16", Int32: "int32", Int64: "int64",
	Uint8: "uint8", Uint16: "uint16", Uint32: "uint32", Uint64: "uint64",
	Float32: "float32", Float64: "float64", Complex64: "complex64", Complex128: "complex128",
	String: "string", Bytes: "[]byte", Time: "time.Time", Binary: "binary", Text: "text",
	Struct: "struct", Array: "array", Slice: "slice", Map: "map", Pointer: "pointer", BackRef: "back-reference",
}

func (k Kind) String() string {
	if !k.isKnown() {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return kindNames[k]
}

func (k Kind) isKnown() bool     { return k >= Bool && k <= BackRef }
func (k Kind) isInteger() bool   { return k >= Int8 && k <= Uint64 }
func (k Kind) isMarshaler() bool { return k == Binary || k == Text }
func (k Kind) isReference() bool { return k == Slice || k == Map || k == Pointer }

// A Schema describes an encoding, as a finite tree.
type Schema struct {
	Kind Kind
	// Name is the Go type's name, as in netip.Addr, or "" if it has none.
	Name string
	// Len is an Array's length, or how many levels up a BackRef points: 1 is
	// the schema whose Key, Elem or field it is.
	Len int
	// Key belongs to a Map, and Elem to an Array, Slice, Map or Pointer.
	Key, Elem *Schema
	// Fields are a Struct's stored fields, in order.
	Fields []Field
	// Format is set for a Binary in some Format, and Definition is its schema there.
	Format, Definition string
	// Version is that of a marshaler's encoding, and Oldest the first that it can read.
	Version, Oldest int
	// Removed are the fields that a Struct declares to be gone.
	Removed []string
	// StoredEnum is set only in a schema that was read from elsewhere. Use Enum.
	StoredEnum *Enum

	compiled *node        // set in a Codec's own schema
	stringer reflect.Type // the type whose String method Enum probes
}

// A Field is one stored field of a struct.
type Field struct {
	Name   string
	Schema *Schema
	// Formerly lists the field's earlier names. New says that it is declared as new, and not as a rename.
	Formerly []string
	New      bool
}

const (
	maxSchemaDepth = 100
	maxSchemaNodes = 100000
	// maxEmptyValues limits an array whose elements take no bytes, since the size of the input does not.
	maxEmptyValues = 1000
)

var errSchemaSize = fmt.Errorf("the schema nests more than %d levels or has more than %d parts", maxSchemaDepth, maxSchemaNodes)

// qualifiers matches the packages in a type's name, and the numbers that the
// compiler gives to types declared in functions.
var qualifiers = regexp.MustCompile(`[^\[\]\s,*(){};]*\.|·\d+`)

// typeName leaves the packages out of type arguments: they are spelled as import
// paths there, and a plugin's path changes with every build.
func typeName(t reflect.Type) string {
	if t.Name() == "" {
		return ""
	}
	name, arguments, generic := strings.Cut(t.String(), "[")
	if generic {
		name += "[" + bareName(arguments)
	}
	return name
}

func bareName(name string) string { return qualifiers.ReplaceAllString(name, "") }

// String returns the schema on one line, much as Go would write the type.
func (s *Schema) String() string {
	var b strings.Builder
	s.print(&b)
	return b.String()
}

func (s *Schema) print(b *strings.Builder) {
	if s == nil {
		b.WriteString("?")
		return
	}
	switch s.Kind {
	case Binary, Text:
		fmt.Fprintf(b, "%s(%s", cmp.Or(s.Format, s.Kind.String()), s.Name)
		if s.Version != 0 {
			fmt.Fprintf(b, ", version %d", s.Version)
		}
		b.WriteString(")")
	case Struct:
		b.WriteString("struct{")
		for i, f := range s.Fields {
			if i > 0 {
				b.WriteString("; ")
			}
			b.WriteString(f.Name + " ")
			f.Schema.print(b)
		}
		b.WriteString("}")
	case Array:
		fmt.Fprintf(b, "[%d]%s", s.Len, s.Elem)
	case Slice:
		fmt.Fprintf(b, "[]%s", s.Elem)
	case Map:
		fmt.Fprintf(b, "map[%s]%s", s.Key, s.Elem)
	case Pointer:
		fmt.Fprintf(b, "*%s", s.Elem)
	case BackRef:
		if s.Name == "" {
			fmt.Fprintf(b, "(%d levels up)", s.Len)
		}
		b.WriteString(s.Name)
	default:
		b.WriteString(s.Kind.String())
	}
}

// Validate checks a schema that was read from a file.
func (s *Schema) Validate() error {
	budget := maxSchemaNodes
	return s.validate(nil, "", &budget)
}

func (s *Schema) validate(above []Kind, at path, budget *int) error {
	*budget--
	if *budget < 0 || len(above) >= maxSchemaDepth {
		return errSchemaSize
	}
	if flaw := s.flaw(above); flaw != "" {
		return fmt.Errorf("invalid schema: %s %s", at, flaw)
	}
	above = append(above, s.Kind)
	switch s.Kind {
	case Map:
		if err := s.Key.validate(above, at.key(), budget); err != nil {
			return err
		}
		fallthrough
	case Slice:
		return s.Elem.validate(above, at.elem(), budget)
	case Array:
		err := s.Elem.validate(above, at.elem(), budget)
		if err == nil && s.emptyValues() > maxEmptyValues {
			err = fmt.Errorf("%s is an array of more than %d values that hold nothing; shorten it, or leave it out", at, maxEmptyValues)
		}
		return err
	case Pointer:
		return s.Elem.validate(above, at, budget)
	}
	for _, f := range s.Fields {
		if err := f.Schema.validate(above, at.field(f.Name), budget); err != nil {
			return err
		}
	}
	return nil
}

// emptyValues counts the innermost values of a type that takes no bytes. It returns 0 for any other type.
func (s *Schema) emptyValues() (count int) {
	if s.Kind == Array && s.Len > 0 {
		return min(s.Len, maxEmptyValues+1) * s.Elem.emptyValues()
	} else if s.Kind != Array && s.Kind != Struct {
		return 0
	}
	for _, f := range s.Fields {
		inner := f.Schema.emptyValues()
		if inner == 0 {
			return 0
		}
		count += inner
	}
	return max(count, 1)
}

// flaw describes what is wrong with s itself, ignoring its children. It returns "" if nothing is.
func (s *Schema) flaw(above []Kind) string {
	switch {
	case s == nil:
		return "is missing"
	case !s.Kind.isKnown():
		return fmt.Sprintf("has the unknown %s; a newer weir may have written it", s.Kind)
	case s.Key != nil && s.Kind != Map,
		s.Elem != nil && s.Kind != Array && !s.Kind.isReference(),
		len(s.Fields) > 0 && s.Kind != Struct,
		s.Format != "" && s.Kind != Binary,
		s.StoredEnum != nil && s.Kind != Bytes && !s.Kind.isInteger(),
		s.Len != 0 && s.Kind != Array && s.Kind != BackRef:
		return fmt.Sprintf("has parts that do not belong to the kind %s", s.Kind)
	case s.StoredEnum != nil && !s.StoredEnum.isValid():
		return "has a constant with no name, or constants that are not in the order of their values"
	case s.Len < 0:
		return "has a negative length"
	case s.Kind.isMarshaler() && s.Name == "":
		return "is a marshaler with no name"
	case s.Kind == BackRef && (s.Len == 0 || s.Len > len(above)):
		return "refers to no enclosing type"
	case s.Kind == BackRef && !slices.ContainsFunc(above[len(above)-s.Len:], Kind.isReference):
		return "contains itself with no pointer, slice or map between"
	}
	seen := make(map[string]bool, len(s.Fields))
	for _, f := range s.Fields {
		if f.Name == "" || seen[f.Name] {
			return fmt.Sprintf("has the empty or repeated field name %q", f.Name)
		}
		seen[f.Name] = true
	}
	return ""
}
