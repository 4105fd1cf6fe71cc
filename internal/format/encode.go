package format

import (
	"bytes"
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"unicode/utf8"
)

// Encoder writes records of type T as encoding/json does with HTML escaping off.
// It writes the scalar fields of a plain struct itself, and leaves the rest to
// encoding/json.
type Encoder[T any] struct {
	members []member // nil unless T is a plain struct
	record  T        // a copy of the current record, so that its fields are looked up only once
	general *json.Encoder
	output  bytes.Buffer // of general
}

type member struct {
	label     string // `"name":`
	index     int
	value     reflect.Value // in Encoder.record
	kind      reflect.Kind  // Invalid unless it is a scalar with no marshaler
	omitEmpty bool
}

// NewEncoder returns an encoder for T.
func NewEncoder[T any]() *Encoder[T] {
	e := &Encoder[T]{members: plainMembers(reflect.TypeFor[T]())}
	for i := range e.members {
		e.members[i].value = reflect.ValueOf(&e.record).Elem().Field(e.members[i].index)
	}
	e.general = json.NewEncoder(&e.output)
	e.general.SetEscapeHTML(false)
	return e
}

func plainMembers(t reflect.Type) []member {
	if t.Kind() != reflect.Struct || marshalsItself(t) {
		return nil
	}
	var members []member
	taken := map[string]bool{}
	for i := range t.NumField() {
		f := t.Field(i)
		tag := parseTag(f)
		if tag.skip || !f.IsExported() && !f.Anonymous {
			continue
		}
		m := member{label: `"` + tag.name + `":`, index: i, omitEmpty: tag.omitEmpty}
		if isScalar(f.Type.Kind()) && !marshalsItself(f.Type) && f.Type != numberType {
			m.kind = f.Type.Kind()
		}
		if f.Anonymous || taken[tag.name] || tag.quoted || tag.omitZero || tag.omitEmpty && m.kind == reflect.Invalid {
			return nil
		}
		taken[tag.name] = true
		members = append(members, m)
	}
	return members
}

func marshalsItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

// Append adds the record's JSON to dst, with no line break.
func (e *Encoder[T]) Append(dst []byte, record *T) ([]byte, error) {
	if e.members == nil {
		return e.appendGeneral(dst, record)
	}
	e.record = *record
	before := byte('{')
	for i := range e.members {
		m := &e.members[i]
		f := m.value
		if m.omitEmpty && f.IsZero() {
			continue
		}
		dst = append(append(dst, before), m.label...)
		before = ','
		switch {
		case m.kind == reflect.String:
			dst = appendString(dst, f.String())
		case m.kind == reflect.Bool:
			dst = strconv.AppendBool(dst, f.Bool())
		case reflect.Int <= m.kind && m.kind <= reflect.Int64:
			dst = strconv.AppendInt(dst, f.Int(), 10)
		case reflect.Uint <= m.kind && m.kind <= reflect.Uintptr:
			dst = strconv.AppendUint(dst, f.Uint(), 10)
		case m.kind != reflect.Invalid && needsNoExponent(f.Float()):
			dst = strconv.AppendFloat(dst, f.Float(), 'f', -1, f.Type().Bits())
		default:
			var err error
			if dst, err = e.appendGeneral(dst, f.Addr().Interface()); err != nil {
				return nil, within("field "+m.label[:len(m.label)-1], err)
			}
		}
	}
	if before == '{' {
		dst = append(dst, '{')
	}
	return append(dst, '}'), nil
}

// AppendLine adds the record's JSON and a line break to dst. After an error it returns dst as it was.
func (e *Encoder[T]) AppendLine(dst []byte, record *T) ([]byte, error) {
	line, err := e.Append(dst, record)
	if err != nil {
		return dst, err
	}
	return append(line, '\n'), nil
}

func (e *Encoder[T]) appendGeneral(dst []byte, value any) ([]byte, error) {
	e.output.Reset()
	if err := e.general.Encode(value); err != nil {
		return nil, err
	}
	return append(dst, e.output.Bytes()[:e.output.Len()-1]...), nil
}

// needsNoExponent keeps well inside the range that encoding/json writes in full.
func needsNoExponent(f float64) bool {
	return f == 0 || 1e-5 < math.Abs(f) && math.Abs(f) < 1e20
}

var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(s); {
		if plain[s[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 || r == '\u2028' || r == '\u2029' {
			dst = append(dst, s[done:i]...)
			if r < utf8.RuneSelf && escapes[r] != 0 {
				dst = append(dst, '\\', escapes[r])
			} else {
				dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
			}
			done = i + size
		}
		i += size
	}
	return append(append(dst, s[done:]...), '"')
}
