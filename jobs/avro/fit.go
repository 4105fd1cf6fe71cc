package avro

import (
	"cmp"
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
)

// checkFit refuses a Go type that holds more than the schema, which would be lost, or less.
// The library allows both, but then schemas alone could not tell whether a restore will work.
func (s *schema) checkFit(t reflect.Type) error {
	return fitChecker{s, map[pairing]bool{}}.check(s.root, t, "")
}

type pairing struct {
	*node
	reflect.Type
}

type fitChecker struct {
	*schema
	seen map[pairing]bool
}

// goTypes says what each Avro type needs.
var goTypes = map[string]struct {
	kind reflect.Kind
	name string
}{
	"null": {reflect.Interface, "any"}, "union": {reflect.Interface, "any, or a pointer if it is null or one other type"},
	"boolean": {reflect.Bool, "bool"}, "int": {reflect.Int32, "int32"}, "long": {reflect.Int64, "int64"},
	"float": {reflect.Float32, "float32"}, "double": {reflect.Float64, "float64"},
	"string": {reflect.String, "string"}, "enum": {reflect.String, "string"},
	"bytes": {reflect.Slice, "[]byte"}, "fixed": {reflect.Array, "an array of so many bytes"},
	"array": {reflect.Slice, "a slice"}, "map": {reflect.Map, "a map with keys of type string"}, "record": {reflect.Struct, "a struct"},
}

func (f fitChecker) check(n *node, t reflect.Type, at string) error {
	if n = f.at(n); f.seen[pairing{n, t}] || fitsLogicalType(n, t) {
		return nil
	}
	f.seen[pairing{n, t}] = true
	if present := slices.DeleteFunc(f.branches(n), func(b *node) bool { return b.Type == "null" }); len(n.Branches) == 2 && len(present) == 1 && t.Kind() == reflect.Pointer {
		if fitsLogicalType(present[0], t) {
			return nil
		}
		return f.check(present[0], t.Elem(), at)
	}
	switch {
	case !fitsKind(n, t):
		return fmt.Errorf("field %s is %s in the Avro schema and %s in Go; make it %s", at, f.describe(n), t, goTypes[n.Type].name)
	case n.Type == "array":
		return f.check(n.Items, t.Elem(), at+"[]")
	case n.Type == "map":
		return f.check(n.Values, t.Elem(), at+"[]")
	case n.Type == "record":
		return f.checkFields(n, t, at)
	case hasTextMethods(t):
		return fmt.Errorf("field %s is %s, whose text methods may not keep every value; make it %s", at, t, goTypes[n.Type].name)
	}
	return nil
}

func fitsLogicalType(n *node, t reflect.Type) bool {
	switch logical := logicalType(n); {
	case logical == "date" || strings.Contains(logical, "timestamp-"):
		return t == reflect.TypeFor[time.Time]()
	case strings.HasPrefix(logical, "time-"):
		return t == reflect.TypeFor[time.Duration]()
	default:
		return strings.HasPrefix(logical, "decimal") && t == reflect.TypeFor[*big.Rat]()
	}
}

func fitsKind(n *node, t reflect.Type) bool {
	if t.Kind() != goTypes[n.Type].kind {
		return n.Type == "long" && t.Kind() == reflect.Int
	}
	switch n.Type {
	case "null", "union":
		return t.NumMethod() == 0
	case "bytes", "fixed":
		return t.Elem() == reflect.TypeFor[byte]() && (n.Type == "bytes" || t.Len() == n.Size)
	case "map":
		return t.Key() == reflect.TypeFor[string]()
	}
	return true
}

func hasTextMethods(t reflect.Type) bool {
	methods := reflect.PointerTo(t)
	return methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || methods.Implements(reflect.TypeFor[encoding.TextAppender]()) ||
		methods.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (f fitChecker) checkFields(n *node, t reflect.Type, at string) error {
	unmatched := map[string]*node{}
	for i := range n.Fields {
		unmatched[n.Fields[i].Name] = &n.Fields[i].Type
	}
	for field := range t.Fields() {
		tag := field.Tag.Get("avro")
		name := cmp.Or(tag, field.Name)
		switch {
		case tag == "-":
			continue
		case !field.IsExported() || field.Anonymous && tag == "" || unmatched[name] == nil:
			return fmt.Errorf("field %s of %s is not stored; export it and tag it with the name of a field of the Avro record %s, or with `avro:\"-\"`", field.Name, t, n.Name)
		}
		if err := f.check(unmatched[name], field.Type, join(at, name)); err != nil {
			return err
		}
		delete(unmatched, name)
	}
	for _, field := range n.Fields {
		if unmatched[field.Name] != nil {
			return fmt.Errorf("field %s of the Avro schema has no place in %s; add a field with the tag `avro:%q`", join(at, field.Name), t, field.Name)
		}
	}
	return nil
}
