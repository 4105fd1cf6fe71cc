package protobuf

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	declaration = regexp.MustCompile(`(\w+) \{(.*?)\}`)
	fieldLine   = regexp.MustCompile(`^(?:(optional|repeated|oneof \w+|map \w+) )?(\w+) (\w+)=(\d+)(?: default (\S+))?$`)
)

// declare builds the message M from a short form of a .proto file. The text before any
// "Name {" is M's body. E is an enum, and every other name a message.
func declare(t testing.TB, source string) protoreflect.MessageDescriptor {
	t.Helper()
	file := &descriptorpb.FileDescriptorProto{Name: new("m.proto"), Syntax: new("proto3")}
	if rest, ok := strings.CutPrefix(source, "proto2 "); ok {
		source = rest
		file.Syntax = nil
	}
	source = "M {" + declaration.ReplaceAllString(source, "") + "}" + strings.Join(declaration.FindAllString(source, -1), " ")
	for _, d := range declaration.FindAllStringSubmatch(source, -1) {
		lines := strings.FieldsFunc(strings.TrimSpace(d[2]), func(r rune) bool { return r == ';' })
		if d[1] == "E" {
			file.EnumType = append(file.EnumType, declareEnum(lines))
		} else {
			file.MessageType = append(file.MessageType, declareMessage(d[1], lines, file.Syntax != nil))
		}
	}
	built, err := protodesc.NewFile(file, nil)
	must(t, err)
	return built.Messages().ByName("M")
}

func number(text string) *int32 {
	n, _ := strconv.Atoi(text)
	return new(int32(n))
}

func declareEnum(lines []string) *descriptorpb.EnumDescriptorProto {
	e := &descriptorpb.EnumDescriptorProto{Name: new("E")}
	for _, line := range lines {
		if name, n, _ := strings.Cut(strings.TrimSpace(line), "="); name == "reserved" {
			first, last, _ := strings.Cut(n, "-")
			e.ReservedRange = append(e.ReservedRange, &descriptorpb.EnumDescriptorProto_EnumReservedRange{Start: number(first), End: number(last)})
		} else {
			e.Value = append(e.Value, &descriptorpb.EnumValueDescriptorProto{Name: &name, Number: number(n)})
		}
	}
	return e
}

func declareField(kind, name, n string) *descriptorpb.FieldDescriptorProto {
	f := &descriptorpb.FieldDescriptorProto{Name: &name, Number: number(n), Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()}
	if scalar, ok := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(kind)]; ok {
		f.Type = descriptorpb.FieldDescriptorProto_Type(scalar).Enum()
	} else {
		f.TypeName = &kind
	}
	return f
}

func declareMessage(name string, lines []string, proto3 bool) *descriptorpb.DescriptorProto {
	m := &descriptorpb.DescriptorProto{Name: &name}
	for _, line := range lines {
		if reserved, ok := strings.CutPrefix(strings.TrimSpace(line), "reserved="); ok {
			reserve(m, reserved)
			continue
		}
		parts := fieldLine.FindStringSubmatch(strings.TrimSpace(line))
		f := declareField(parts[2], parts[3], parts[4])
		label, argument, _ := strings.Cut(parts[1], " ")
		if label == "optional" && proto3 {
			f.Proto3Optional = new(true)
			label = "oneof"
			argument = "_" + parts[3]
		}
		switch label {
		case "map":
			entry := strings.ToUpper(parts[3]) + "Entry"
			m.NestedType = append(m.NestedType, &descriptorpb.DescriptorProto{
				Name: &entry, Options: &descriptorpb.MessageOptions{MapEntry: new(true)},
				Field: []*descriptorpb.FieldDescriptorProto{declareField(argument, "key", "1"), declareField(parts[2], "value", "2")},
			})
			f = declareField(entry, parts[3], parts[4])
			fallthrough
		case "repeated":
			f.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		case "oneof":
			if n := len(m.OneofDecl); n == 0 || m.OneofDecl[n-1].GetName() != argument {
				m.OneofDecl = append(m.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: &argument})
			}
			f.OneofIndex = new(int32(len(m.OneofDecl) - 1))
		}
		if parts[5] != "" {
			f.DefaultValue = &parts[5]
		}
		m.Field = append(m.Field, f)
	}
	return m
}

func reserve(m *descriptorpb.DescriptorProto, numberOrName string) {
	if n := number(numberOrName); *n > 0 {
		m.ReservedRange = append(m.ReservedRange, &descriptorpb.DescriptorProto_ReservedRange{Start: n, End: new(*n + 1)})
	} else {
		m.ReservedName = append(m.ReservedName, numberOrName)
	}
}

func definitionOf(t testing.TB, message protoreflect.MessageDescriptor) string {
	t.Helper()
	text, _, err := define(message)
	must(t, err)
	return text
}

func encodeText(t testing.TB, message protoreflect.MessageDescriptor, text string) []byte {
	t.Helper()
	m := dynamicpb.NewMessage(message)
	must(t, prototext.Unmarshal([]byte(text), m))
	data, err := encoding.Marshal(m)
	must(t, err)
	return data
}

func TestAcceptedChangesAreListedAndKeepValues(t *testing.T) {
	for _, c := range []struct{ was, now, listed, stored, want string }{
		{"int32 a=1; string b=2", "string b=2; int32 a=1", "", "a:1 b:'x'", "a:1 b:'x'"},
		{"N n=1 N {int32 a=1}", "Other n=1 Other {int32 a=1}", "", "n{a:1}", "n{a:1}"},
		{"int32 a=1", "int32 b=1", "field a is renamed to b", "a:1", "b:1"},
		{"int32 a=1; int32 b=2", "int32 a=1; int32 c=3", "field c is new, and starts unset; field b is removed (loses data)", "a:1 b:2", "a:1"},
		{"int32 a=1", "sint64 a=1", "field a changes from int32 to sint64", "a:-5", "a:-5"},
		{"repeated fixed32 a=1", "repeated int64 a=1", "field a[] changes from fixed32 to int64", "a:[4294967295,0]", "a:[4294967295,0]"},
		{"float a=1", "double a=1", "field a changes from float to double", "a:1.5", "a:1.5"},
		{"string a=1", "bytes a=1", "field a changes from string to bytes", "a:'é'", "a:'é'"},
		{"E a=1 E {X=0; Y=1}", "int64 a=1", "field a changes from enum to int64", "a:Y", "a:1"},
		{"int32 a=1", "optional int32 a=1", "field a now tells zero from unset, and a stored zero is unset", "a:0", ""},
		{"optional int32 a=1", "optional int64 a=1", "field a changes from int32 to int64", "a:0", "a:0"},
		{"proto2 int32 a=1 default 7", "proto2 int64 a=1 default 7", "field a changes from int32 to int64", "", ""},
		{
			"map int32 N m=1 N {int32 a=1; int32 b=2}", "map sint64 N m=1 N {int32 a=1}",
			"field m[key] changes from int32 to sint64; field m[].b is removed (loses data)", "m{key:-1 value{a:1 b:2}}", "m{key:-1 value{a:1}}",
		},
		{"repeated M kids=1; int32 a=2", "repeated M kids=1", "field a is removed (loses data)", "kids{kids{a:1} a:2}", "kids{kids{}}"},
		{"oneof o int32 a=1; oneof o N n=2 N {int32 b=1}", "oneof o int32 a=1; oneof o N n=2; oneof o bool c=3 N {int32 d=1}",
			"field n.b is renamed to d; field c is new, and starts unset", "n{b:3}", "n{d:3}"},
		{"optional int32 a=1", "oneof o int32 a=1; oneof o int32 b=2", "field a is now in the oneof o; field b is new, and starts unset", "a:0", "a:0"},
		{"oneof o int32 a=1; oneof o int32 b=2", "oneof o int32 a=1; optional int32 b=2", "field b is no longer in the oneof o", "b:0", "b:0"},
		{"E a=1 E {X=0; Y=1}", "E a=1 E {X=0; Z=1; W=2}", "field a has its value Y renamed to Z; field a has the new value W", "a:Y", "a:Z"},
		{"E a=1 E {X=0; Y=1}", "E a=1 E {X=0; reserved=1-1}", "field a no longer has the value Y; where that is stored, it stays as the number 1", "a:Y", "a:1"},
		{"E a=1 E {X=0; reserved=1-9}", "E a=1 E {X=0; reserved=5-20; reserved=1-4}", "", "a:3", "a:3"},
	} {
		t.Run(c.was+" to "+c.now, func(t *testing.T) {
			was, now := declare(t, c.was), declare(t, c.now)
			changes, convert, err := format{}.Evolve(definitionOf(t, was), definitionOf(t, now))
			must(t, err)
			var listed []string
			for _, change := range changes {
				listed = append(listed, change.String()+map[bool]string{true: " (loses data)"}[change.LosesData])
			}
			if got := strings.Join(listed, "; "); got != c.listed {
				t.Errorf("got  %s\nwant %s", got, c.listed)
			}
			got, err := convert(encodeText(t, was, c.stored))
			must(t, err)
			if want := encodeText(t, now, c.want); string(got) != string(want) {
				t.Errorf("got % x, want % x", got, want)
			}
		})
	}
}

func TestOnlyAReservedFieldCountsAsRemovedOnPurpose(t *testing.T) {
	const undeclared = `adding "reserved 2;" to the message M`
	was := declare(t, "int32 a=1; int32 b=2")
	for source, want := range map[string]string{
		"int32 a=1":             undeclared,
		"int32 a=1; reserved=3": undeclared,
		"int32 a=1; reserved=2": "",
		"int32 a=1; reserved=b": "",
	} {
		now := declare(t, source)
		changes, _, err := format{}.Evolve(definitionOf(t, was), definitionOf(t, now))
		must(t, err)
		if len(changes) != 1 || changes[0].Declaration != want {
			t.Errorf("%s: the changes are %#v", source, changes)
		}
	}
}

func TestChangesThatWouldDamageValuesAreRefused(t *testing.T) {
	for _, c := range []struct{ was, now, want string }{
		{"int32 a=1", "int32 a=2", "field a had the number 1 and now has 2; values are stored by number, so keep the number"},
		{"int32 a=1; int32 b=2", "int32 b=1; int32 a=2", "field a had the number 1 and now has 2" + keepNumber},
		{"int64 a=1", "int32 a=1", "field a was int64 and is now int32; add a migration, or keep the type"},
		{"int32 a=1", "uint64 a=1", "field a was int32 and is now uint64" + keepType},
		{"uint64 a=1", "int64 a=1", "field a was uint64 and is now int64" + keepType},
		{"int64 a=1", "double a=1", "field a was int64 and is now double" + keepType},
		{"int32 a=1", "bool a=1", "field a was int32 and is now bool" + keepType},
		{"bytes a=1", "string a=1", "field a was bytes and is now string" + keepType},
		{"bytes a=1", "M a=1", "field a was bytes and is now message M" + keepType},
		{"int32 a=1", "E a=1 E {X=0}", "field a was int32 and is now enum E" + keepType},
		{"repeated int32 a=1", "int32 a=1", "field a was repeated int32 and is now int32" + keepType},
		{"map string M m=1", "repeated M m=1", "field m was map<string, message M> and is now repeated message M" + keepType},
		{"map int64 M m=1", "map int32 M m=1", "field m[key] was int64 and is now int32" + keepType},
		{"map bool N m=1 N {double a=1}", "map bool N m=1 N {float a=1}", "field m[].a was double and is now float" + keepType},
		{"optional int32 a=1", "int32 a=1", "field a no longer tells zero from unset; keep it optional, or add a migration"},
		{"proto2 int32 a=1 default 7", "proto2 int32 a=1", "field a had the default 7 and now has 0, which changes every value that leaves it unset; keep the default"},
		{"proto2 E a=1 E {X=1; Y=2}", "proto2 E a=1 E {Y=2; X=1}", "field a had the default 1 and now has 2, which changes every value that leaves it unset; keep the default"},
		{"proto2 string a=1", "optional string a=1", "field a must now be UTF-8, which a stored value may not be; make it bytes, or add a migration"},
		{"int32 a=1; int32 b=2", "oneof o int32 a=1; oneof o int32 b=2", "field a now shares the oneof o with b, and a stored value may have both" + keepType},
		{"oneof o int32 a=1; oneof p int32 b=2", "oneof o int32 a=1; oneof o int32 b=2", "field a now shares the oneof o with b, and a stored value may have both" + keepType},
		{"E a=1 E {X=0; Y=1}", "E a=1 E {X=0; Z=1; Y=2}", "field a had Y as number 1 and now has it as 2" + keepNumber},
		{"E a=1 E {X=0; Y=1}", "E a=1 E {X=0}", "field a no longer has the value Y, which may be stored; keep it, or reserve its number 1"},
		{"E a=1 E {X=0; reserved=1-1}", "E a=1 E {X=0; Z=1}", "field a gives the reserved number 1 to Z, though it may be stored with an older meaning; use another number"},
		{"E a=1 E {X=0; reserved=1-9}", "E a=1 E {X=0; reserved=1-4}", "field a no longer reserves the number 5, which may be stored with an older meaning; keep it reserved"},
	} {
		if _, _, err := (format{}).Evolve(definitionOf(t, declare(t, c.was)), definitionOf(t, declare(t, c.now))); fmt.Sprint(err) != c.want {
			t.Errorf("%s to %s:\ngot  %v\nwant %s", c.was, c.now, err, c.want)
		}
	}
}

func TestARemovedFieldCannotBeMisreadLaterAndUnknownOnesStay(t *testing.T) {
	first, second, third := declare(t, "M m=1; int32 a=2"), declare(t, "M m=1"), declare(t, "M m=1; int32 reused=2; int32 foreign=3")
	data := encodeText(t, declare(t, "M m=1; int32 a=2; int32 foreign=3"), "a:1 m{a:2 foreign:3}")
	for _, step := range [][2]protoreflect.MessageDescriptor{{first, second}, {second, third}} {
		_, convert, err := format{}.Evolve(definitionOf(t, step[0]), definitionOf(t, step[1]))
		must(t, err)
		data, err = convert(data)
		must(t, err)
	}
	if want := encodeText(t, third, "m{foreign:3}"); string(data) != string(want) {
		t.Fatalf("got % x, want % x", data, want)
	}
}

func TestDamagedDefinitionsAreErrors(t *testing.T) {
	good := definitionOf(t, declare(t, "E a=1; map string M m=2 E {X=0}"))
	for _, bad := range []string{"", "M !", "Other" + good[1:], "E" + good[1:], good[:len(good)-8]} {
		_, _, evolveErr := format{}.Evolve(bad, good)
		if _, _, err := (format{}).JSON(bad); err == nil || evolveErr == nil {
			t.Errorf("%q: got %v and %v", bad, err, evolveErr)
		}
	}
}

func TestEditionsKeepTheirFeatures(t *testing.T) {
	edition := func(features string) string {
		file := new(descriptorpb.FileDescriptorProto)
		must(t, prototext.Unmarshal([]byte(`name:"m.proto" syntax:"editions" edition:EDITION_2023 options{features{`+features+`}}
			message_type{name:"M" field{name:"a" number:1 type:TYPE_STRING label:LABEL_OPTIONAL}}`), file))
		built, err := protodesc.NewFile(file, nil)
		must(t, err)
		return definitionOf(t, built.Messages().Get(0))
	}
	for _, c := range [][3]string{{"", "field_presence:IMPLICIT", "no longer tells zero"}, {"utf8_validation:NONE", "", "must now be UTF-8"}} {
		if _, _, err := (format{}).Evolve(edition(c[0]), edition(c[1])); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
