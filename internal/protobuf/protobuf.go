// Package protobuf stores generated protobuf messages, as a format of package codec.
// It is internal to the engine, and not an API for other programs.
//
// A value is the message's deterministic wire encoding. Its definition holds the
// descriptors that it needs, so a snapshot is compared, converted and shown without
// the generated code, and without the global registry, which has room for only one
// version of a message.
package protobuf

import (
	"errors"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir-io/weir/internal/codec"
)

func init() { codec.Register("protobuf", format{}) }

type format struct{}

// A message may lack required fields, since every state starts as a zero value.
var (
	encoding = proto.MarshalOptions{Deterministic: true, AllowPartial: true}
	decoding = proto.UnmarshalOptions{AllowPartial: true, NoLazyDecoding: true}
)

var messageType = reflect.TypeFor[proto.Message]()

// Claims reports whether t is a generated message. A struct that only embeds one is not, since it may have other
// fields.
func (format) Claims(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || !reflect.PointerTo(t).Implements(messageType) {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous {
			return false
		}
	}
	return true
}

func (format) Bind(t reflect.Type) (codec.Binding, error) {
	message := reflect.New(t).Interface().(proto.Message).ProtoReflect().Descriptor()
	if message == nil {
		return codec.Binding{}, errors.New("its fields are known only at run time; use a generated message")
	}
	definition, recursive, err := define(message)
	return codec.Binding{
		Name: string(message.FullName()), Definition: definition,
		Marshal: func(pointer any) ([]byte, error) {
			// Marshal a shallow copy. Marshaling writes a cached size into the message, which a subtask may be copying
			// meanwhile.
			own := reflect.New(t)
			own.Elem().Set(reflect.ValueOf(pointer).Elem())
			m := own.Interface().(proto.Message)
			if recursive && !nestsWithin(m.ProtoReflect(), maxDepth) {
				return nil, fmt.Errorf("the message contains itself, or nests more than %d levels", maxDepth)
			}
			return encoding.Marshal(m)
		},
		Unmarshal: func(data []byte, pointer any) error { return unmarshal(data, pointer.(proto.Message)) },
	}, err
}

// maxDepth leaves room for map entries, which the library counts as levels when it reads.
const maxDepth = protowire.DefaultRecursionLimit / 2

// nestsWithin guards the library's marshaler, which has no limit and would overflow the stack.
func nestsWithin(m protoreflect.Message, levels int) bool {
	return levels > 0 && eachChild(m, func(child protoreflect.Message) bool { return nestsWithin(child, levels-1) })
}

// eachChild visits the messages directly within m, and reports whether visit accepted them all.
func eachChild(m protoreflect.Message, visit func(protoreflect.Message) bool) bool {
	ok := true
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case itemOf(f).Message() == nil:
		case f.IsMap():
			v.Map().Range(func(_ protoreflect.MapKey, v protoreflect.Value) bool {
				ok = visit(v.Message())
				return ok
			})
		case f.IsList():
			for i := 0; ok && i < v.List().Len(); i++ {
				ok = visit(v.List().Get(i).Message())
			}
		default:
			ok = visit(v.Message())
		}
		return ok
	})
	return ok
}

// itemOf returns what describes the values of a field, be it a map or not.
func itemOf(f protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if f.IsMap() {
		return f.MapValue()
	}
	return f
}

func parse(message protoreflect.MessageDescriptor, data []byte) (*dynamicpb.Message, error) {
	m := dynamicpb.NewMessage(message)
	return m, unmarshal(data, m)
}

// unmarshal recovers from the library's panic at a map entry that has a second key of the wrong type.
func unmarshal(data []byte, m proto.Message) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the message is malformed: %v", r)
		}
	}()
	return decoding.Unmarshal(data, m)
}
