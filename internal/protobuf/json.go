package protobuf

import (
	"bytes"
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir-io/weir/internal/codec"
)

const unknownMember = "@unknown"

// JSON is protobuf's own, with fields under their .proto names. A message's unknown fields are
// its member "@unknown", in base64. Well-known types are written like any other message,
// since their special forms cannot hold every value, and an Any's needs the job's types.
func (format) JSON(text string) (to, from func([]byte) ([]byte, error), err error) {
	d, err := readDefinition(text)
	if err != nil {
		return nil, nil, err
	}
	plain, err := d.resolve()
	if err != nil {
		return nil, nil, err
	}
	d.adaptForJSON()
	shown, err := d.resolve()
	if err != nil {
		return nil, nil, err
	}
	check := func(data []byte) error {
		_, err := parse(plain, data)
		return err
	}
	to, from = codec.Lossless(check, func(data []byte) ([]byte, error) { return writeJSON(shown, data) }, func(text []byte) ([]byte, error) {
		data, err := readJSON(shown, text)
		if err != nil {
			return nil, err
		}
		return data, check(data)
	})
	return to, from, nil
}

// adaptForJSON gives each message a field for its unknown ones, and moves all to a package in which none is well known.
func (d *definition) adaptForJSON() {
	const elsewhere = "stored"
	d.root = elsewhere + "." + d.root
	for _, file := range d.files.File {
		if file.GetPackage() == "" {
			file.Package = new(elsewhere)
		} else {
			file.Package = new(elsewhere + "." + file.GetPackage())
		}
		eachMessage(file.MessageType, func(m *descriptorpb.DescriptorProto) {
			for _, f := range m.Field {
				f.JsonName = f.Name
				if f.TypeName != nil {
					f.TypeName = new("." + elsewhere + f.GetTypeName())
				}
			}
			if !m.Options.GetMapEntry() {
				addUnknownField(m)
			}
		})
	}
}

func addUnknownField(m *descriptorpb.DescriptorProto) {
	number := int32(protowire.MaxValidNumber)
	for slices.ContainsFunc(m.Field, func(f *descriptorpb.FieldDescriptorProto) bool { return f.GetNumber() == number }) {
		number--
	}
	m.ReservedRange = nil
	m.ExtensionRange = nil
	m.Field = append(m.Field, &descriptorpb.FieldDescriptorProto{
		Name: new("weir_unknown_fields"), JsonName: new(unknownMember), Number: &number,
		Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(), Type: descriptorpb.FieldDescriptorProto_TYPE_BYTES.Enum(),
	})
}

func writeJSON(shown protoreflect.MessageDescriptor, data []byte) ([]byte, error) {
	m, err := parse(shown, data)
	if err != nil {
		return nil, err
	}
	showUnknown(m)
	text, err := protojson.MarshalOptions{AllowPartial: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer // the library adds spaces at random
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}

func readJSON(shown protoreflect.MessageDescriptor, text []byte) ([]byte, error) {
	m := dynamicpb.NewMessage(shown)
	if err := (protojson.UnmarshalOptions{AllowPartial: true}).Unmarshal(text, m); err != nil {
		return nil, err
	}
	hideUnknown(m)
	return encoding.Marshal(m)
}

func showUnknown(m protoreflect.Message) bool {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		m.Set(m.Descriptor().Fields().ByJSONName(unknownMember), protoreflect.ValueOfBytes(unknown))
	}
	return eachChild(m, showUnknown)
}

func hideUnknown(m protoreflect.Message) bool {
	f := m.Descriptor().Fields().ByJSONName(unknownMember)
	m.SetUnknown(m.Get(f).Bytes())
	m.Clear(f)
	return eachChild(m, hideUnknown)
}
