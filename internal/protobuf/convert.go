package protobuf

import (
	"reflect"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// goTypes gives the Go type of each kind of number. Kinds that share one differ only on the wire.
var goTypes = map[protoreflect.Kind]reflect.Type{
	protoreflect.Int32Kind: reflect.TypeFor[int32](), protoreflect.Sint32Kind: reflect.TypeFor[int32](), protoreflect.Sfixed32Kind: reflect.TypeFor[int32](),
	protoreflect.Int64Kind: reflect.TypeFor[int64](), protoreflect.Sint64Kind: reflect.TypeFor[int64](), protoreflect.Sfixed64Kind: reflect.TypeFor[int64](),
	protoreflect.Uint32Kind: reflect.TypeFor[uint32](), protoreflect.Fixed32Kind: reflect.TypeFor[uint32](),
	protoreflect.Uint64Kind: reflect.TypeFor[uint64](), protoreflect.Fixed64Kind: reflect.TypeFor[uint64](),
	protoreflect.FloatKind: reflect.TypeFor[float32](), protoreflect.DoubleKind: reflect.TypeFor[float64](),
}

// wider lists the Go types that hold every value of another.
var wider = map[reflect.Kind][]reflect.Kind{
	reflect.Int32:   {reflect.Int64, reflect.Float64},
	reflect.Uint32:  {reflect.Int64, reflect.Uint64, reflect.Float64},
	reflect.Float32: {reflect.Float64},
}

// holdsAll reports whether the kind now can hold every value of the kind was exactly. Values are converted, so the two
// need not be compatible on the wire.
func holdsAll(now, was protoreflect.Kind) bool {
	switch was {
	case protoreflect.StringKind:
		return now == protoreflect.BytesKind
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return now == protoreflect.MessageKind || now == protoreflect.GroupKind
	case protoreflect.EnumKind:
		was = protoreflect.Int32Kind
	}
	from, to := goTypes[was], goTypes[now]
	return from != nil && to != nil && (from == to || slices.Contains(wider[from.Kind()], to.Kind()))
}

// widen returns a scalar as a value of a kind that holds it.
func widen(v protoreflect.Value, kind protoreflect.Kind) protoreflect.Value {
	if s, ok := v.Interface().(string); ok && kind == protoreflect.BytesKind {
		return protoreflect.ValueOfBytes([]byte(s))
	}
	if to := goTypes[kind]; to != nil {
		return protoreflect.ValueOf(reflect.ValueOf(v.Interface()).Convert(to).Interface())
	}
	return v
}

// convert rewrites a value. Reading it as the new message would keep each removed
// field as an unknown one, for a later field with that number to misread.
func convert(was, now protoreflect.MessageDescriptor, data []byte) ([]byte, error) {
	from, err := parse(was, data)
	if err != nil {
		return nil, err
	}
	to := dynamicpb.NewMessage(now)
	copyMessage(from, to)
	return encoding.Marshal(to)
}

func copyMessage(from, to protoreflect.Message) {
	from.Range(func(stored protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch f := to.Descriptor().Fields().ByNumber(stored.Number()); {
		case f == nil:
		case f.IsMap():
			entries := to.Mutable(f).Map()
			v.Map().Range(func(key protoreflect.MapKey, v protoreflect.Value) bool {
				entries.Set(widen(key.Value(), f.MapKey().Kind()).MapKey(), copyValue(v, f.MapValue()))
				return true
			})
		case f.IsList():
			for _, item := range all(v.List()) {
				to.Mutable(f).List().Append(copyValue(item, f))
			}
		default:
			to.Set(f, copyValue(v, f))
		}
		return true
	})
	to.SetUnknown(keptUnknown(from, to.Descriptor()))
}

func copyValue(v protoreflect.Value, f protoreflect.FieldDescriptor) protoreflect.Value {
	if f.Message() == nil {
		return widen(v, f.Kind())
	}
	m := dynamicpb.NewMessage(f.Message())
	copyMessage(v.Message(), m)
	return protoreflect.ValueOfMessage(m)
}

// keptUnknown returns the unknown fields of m, less those that have the number of a removed or retyped field.
func keptUnknown(m protoreflect.Message, now protoreflect.MessageDescriptor) (kept protoreflect.RawFields) {
	for rest := m.GetUnknown(); len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest) // they have been parsed once
		stored, sameNumber := m.Descriptor().Fields().ByNumber(number), now.Fields().ByNumber(number)
		if stored == nil || sameNumber != nil && sameNumber.Kind() == stored.Kind() {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return kept
}
