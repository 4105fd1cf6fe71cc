// Package avro keeps state and records as Avro records, which evolve by Avro's rules
// of schema resolution. A struct gives its schema, and [Record] wraps it:
//
//	type Profile struct {
//		Name string `avro:"name"`
//	}
//
//	func (Profile) AvroSchema() string {
//		return `{"type": "record", "name": "Profile", "fields": [{"name": "name", "type": "string"}]}`
//	}
//
//	var profiles = jobs.Value[string, avro.Record[Profile]]("profiles")
//
// The struct has one exported field for each of the record's, of that name or with that
// name as its avro tag. Any other field must have the tag `avro:"-"`, and is not kept.
// Each Go type must hold exactly what its Avro type does, or the job is refused:
//
//	boolean, int, long     bool, int32, int64 or int
//	float, double          float32, float64
//	string, enum           string
//	bytes, fixed           []byte, [N]byte
//	array, map, record     []T, map[string]T, a struct
//	["null", T]            *T, in either order
//	any union, null        any, which is nil or a map[string]any from the branch's name to its value
//	date, timestamp-*      time.Time, or the underlying type
//	time-*                 time.Duration, or the underlying type
//	decimal                *big.Rat, or the underlying type
//
// Only what Avro can say is kept: a time is cut to its unit and put in UTC, and a
// nil slice or map is the same as an empty one.
package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/weir-io/weir/internal/codec"
)

// Described is a struct that has an Avro schema.
type Described interface {
	// AvroSchema returns the JSON of a record's schema. It is called on the zero value.
	AvroSchema() string
}

// Record is a T that weir stores in Avro's encoding. It may be a record, a state's
// value, or a part of either. The zero Record can always be stored, even if the schema
// has no such value, as when an enum is "".
type Record[T Described] struct {
	// This field makes weir copy a Record by encoding and decoding it. So whatever Avro cannot store is lost at once,
	// and not only after a restore.
	_     [0]func()
	Value T
}

func (r *Record[T]) schema() string { return r.Value.AvroSchema() }
func (r *Record[T]) value() any     { return &r.Value }

// record is a pointer to any Record.
type record interface {
	schema() string
	value() any
}

func init() { codec.Register("avro", format{}) }

// In this format a definition is a schema's JSON. A value is its binary encoding, with the entries of maps in
// the order of their keys. A zero Record that the schema does not allow is no bytes.
type format struct{}

// Claims reports whether t is a Record. A struct that only embeds one is not.
func (format) Claims(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[format]().PkgPath() && strings.HasPrefix(t.Name(), "Record[")
}

func (format) Bind(t reflect.Type) (codec.Binding, error) {
	zero := reflect.New(t).Interface().(record)
	inner := reflect.TypeOf(zero.value()).Elem()
	if inner.Kind() != reflect.Struct {
		return codec.Binding{}, fmt.Errorf("%s is not a struct", inner)
	}
	var definition bytes.Buffer
	if err := json.Compact(&definition, []byte(zero.schema())); err != nil {
		return codec.Binding{}, fmt.Errorf("its Avro schema is not JSON: %w", err)
	} else if !utf8.Valid(definition.Bytes()) {
		return codec.Binding{}, errors.New("its Avro schema is not UTF-8")
	}
	s, err := parse(definition.String())
	if err != nil {
		return codec.Binding{}, err
	}
	return codec.Binding{
		Name: fullName(s.root), Definition: definition.String(),
		Marshal: func(pointer any) ([]byte, error) {
			data, err := s.encode(s.typed, pointer.(record).value())
			if err != nil && reflect.ValueOf(pointer).Elem().IsZero() {
				return nil, nil
			}
			return data, err
		},
		Unmarshal: func(data []byte, pointer any) error {
			if len(data) == 0 {
				return nil
			}
			return decode(s.typed, data, pointer.(record).value())
		},
	}, s.checkFit(inner)
}

// encode gives equal values equal bytes.
func (s *schema) encode(with *avro.Schema, value any) ([]byte, error) {
	data, err := with.Encode(value, avro.TaggedUnions())
	if err != nil || !s.hasMaps {
		return data, err
	}
	return s.sortMaps(data), nil
}

func decode(with *avro.Schema, data []byte, into any) error {
	rest, err := with.Decode(data, into, avro.TaggedUnions())
	if err == nil && len(rest) > 0 {
		return errors.New("bytes are left over")
	}
	return err
}
