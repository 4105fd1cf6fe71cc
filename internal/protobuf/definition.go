package protobuf

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A definition is a message and the parts of .proto files that it needs. Snapshots store it as
//
//	| the message's full name | a space | a FileDescriptorSet in base64 |
type definition struct {
	root  protoreflect.FullName
	files *descriptorpb.FileDescriptorSet
}

// define returns a message's definition, and whether its values can nest without bound.
func define(message protoreflect.MessageDescriptor) (text string, recursive bool, err error) {
	n := dependencies{types: map[protoreflect.FullName]bool{}, files: map[string]protoreflect.FileDescriptor{}, imports: map[string][]string{}}
	n.add(message)
	d := definition{message.FullName(), &descriptorpb.FileDescriptorSet{}}
	for _, path := range slices.Sorted(maps.Keys(n.files)) {
		d.files.File = append(d.files.File, n.pruned(n.files[path]))
	}
	if _, err := d.resolve(); err != nil {
		return "", false, err
	}
	files, err := encoding.Marshal(d.files)
	return string(d.root) + " " + base64.StdEncoding.EncodeToString(files), isRecursive(message, map[protoreflect.FullName]bool{}), err
}

// isRecursive reports whether a message can contain itself. met has the messages seen so far, with true for those that
// enclose m.
func isRecursive(m protoreflect.MessageDescriptor, met map[protoreflect.FullName]bool) bool {
	if encloses, ok := met[m.FullName()]; ok {
		return encloses
	}
	met[m.FullName()] = true
	for _, f := range all(m.Fields()) {
		if f.Message() != nil && isRecursive(f.Message(), met) {
			return true
		}
	}
	met[m.FullName()] = false
	return false
}

// all returns one of the library's lists as a slice.
func all[T any](list interface {
	Len() int
	Get(int) T
}) []T {
	items := make([]T, list.Len())
	for i := range items {
		items[i] = list.Get(i)
	}
	return items
}

// dependencies are the top-level messages and enums that a message refers to, at any depth.
type dependencies struct {
	types   map[protoreflect.FullName]bool
	files   map[string]protoreflect.FileDescriptor // by path
	imports map[string][]string
}

func (n dependencies) add(d protoreflect.Descriptor) {
	if outer, ok := d.Parent().(protoreflect.MessageDescriptor); ok {
		n.add(outer)
		return
	}
	if n.types[d.FullName()] || d.IsPlaceholder() {
		return
	}
	n.types[d.FullName()] = true
	n.files[d.ParentFile().Path()] = d.ParentFile()
	if m, ok := d.(protoreflect.MessageDescriptor); ok {
		n.addFields(m)
	}
}

func (n dependencies) addFields(m protoreflect.MessageDescriptor) {
	for _, f := range all(m.Fields()) {
		for _, d := range []protoreflect.Descriptor{f.Message(), f.Enum()} {
			if d == nil || d.IsPlaceholder() {
				continue
			}
			if from, to := m.ParentFile().Path(), d.ParentFile().Path(); from != to && !slices.Contains(n.imports[from], to) {
				n.imports[from] = append(n.imports[from], to)
			}
			n.add(d)
		}
	}
	for _, nested := range all(m.Messages()) {
		n.addFields(nested)
	}
}

func (n dependencies) pruned(file protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto {
	whole := protodesc.ToFileDescriptorProto(file)
	unused := func(name string) bool { return !n.types[file.Package().Append(protoreflect.Name(name))] }
	kept := &descriptorpb.FileDescriptorProto{
		Name: whole.Name, Package: whole.Package, Syntax: whole.Syntax, Edition: whole.Edition, Dependency: n.imports[file.Path()],
		MessageType: slices.DeleteFunc(whole.MessageType, func(m *descriptorpb.DescriptorProto) bool { return unused(m.GetName()) }),
		EnumType:    slices.DeleteFunc(whole.EnumType, func(e *descriptorpb.EnumDescriptorProto) bool { return unused(e.GetName()) }),
	}
	if features := whole.Options.GetFeatures(); features != nil {
		kept.Options = &descriptorpb.FileOptions{Features: features}
	}
	eachMessage(kept.MessageType, func(m *descriptorpb.DescriptorProto) { m.Extension = nil })
	return kept
}

func eachMessage(messages []*descriptorpb.DescriptorProto, visit func(*descriptorpb.DescriptorProto)) {
	for _, m := range messages {
		visit(m)
		eachMessage(m.NestedType, visit)
	}
}

func readDefinition(text string) (definition, error) {
	root, encoded, _ := strings.Cut(text, " ")
	d := definition{protoreflect.FullName(root), &descriptorpb.FileDescriptorSet{}}
	files, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		err = proto.Unmarshal(files, d.files)
	}
	if err != nil {
		return d, fmt.Errorf("the descriptors of %.100s cannot be read: %w", root, err)
	}
	return d, nil
}

func (d definition) resolve() (protoreflect.MessageDescriptor, error) {
	files, err := protodesc.NewFiles(d.files)
	if err != nil {
		return nil, fmt.Errorf("the descriptors of %.100s are invalid: %w", d.root, err)
	}
	found, _ := files.FindDescriptorByName(d.root)
	if message, ok := found.(protoreflect.MessageDescriptor); ok {
		return message, nil
	}
	return nil, fmt.Errorf("the descriptors of %.100s lack that message", d.root)
}

func messageOf(text string) (protoreflect.MessageDescriptor, error) {
	d, err := readDefinition(text)
	if err != nil {
		return nil, err
	}
	return d.resolve()
}
