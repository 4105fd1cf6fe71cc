package codec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// AppendJSON appends the schema as JSON, leaving out what only a job declares, such as former names. A schema that is
// just its kind is written as a string.
func (s *Schema) AppendJSON(dst []byte) []byte {
	if s.Name == s.Kind.String() && s.Kind <= Time || s.Name == "" && s.Kind == Bytes && s.Enum() == nil {
		return appendQuoted(dst, []byte(s.Kind.String()))
	}
	dst = appendQuoted(append(dst, `{"kind":`...), []byte(s.Kind.String()))
	member := func(name string) []byte { return append(appendQuoted(append(dst, ','), []byte(name)), ':') }
	for _, text := range [][2]string{{"name", s.Name}, {"format", s.Format}, {"definition", s.Definition}} {
		if text[1] != "" {
			dst = AppendText(member(text[0]), []byte(text[1]))
		}
	}
	if s.Len != 0 {
		dst = strconv.AppendInt(member("len"), int64(s.Len), 10)
	}
	if s.Version != 0 {
		dst = AppendInt64(member("version"), int64(s.Version))
	}
	if e := s.Enum(); e != nil {
		dst = e.appendConstants(member("constants"))
		if e.DefaultName != "" {
			dst = AppendText(member("default_name"), []byte(e.DefaultName))
		}
	}
	if s.Key != nil {
		dst = s.Key.AppendJSON(member("key"))
	}
	if s.Elem != nil {
		dst = s.Elem.AppendJSON(member("elem"))
	}
	if len(s.Fields) > 0 {
		// An array, since tools may reorder the members of an object.
		dst = append(member("fields"), '[')
		for i, f := range s.Fields {
			dst = appendQuoted(append(comma(dst, i), `{"name":`...), []byte(f.Name))
			dst = append(f.Schema.AppendJSON(append(dst, `,"schema":`...)), '}')
		}
		dst = append(dst, ']')
	}
	return append(dst, '}')
}

func (e *Enum) appendConstants(dst []byte) []byte {
	dst = append(dst, '[')
	for i, c := range e.Constants {
		dst = AppendInt64(append(comma(dst, i), `{"value":`...), c.Value)
		dst = append(AppendText(append(dst, `,"name":`...), []byte(c.Name)), '}')
	}
	return append(dst, ']')
}

// Schema undoes AppendJSON, and validates the result.
func (l Literal) Schema() (*Schema, error) {
	s, err := l.schema(0)
	if err != nil {
		return nil, err
	}
	return s, s.Validate()
}

func (l Literal) kind() (Kind, error) {
	if l.IsString() {
		if i := slices.Index(kindNames[:], string(l.Text())); i > 0 {
			return Kind(i), nil
		}
	}
	return 0, l.isNot(fmt.Sprintf("one of the kinds %q", kindNames[1:]))
}

func (l Literal) schema(depth int) (s *Schema, err error) {
	s = new(Schema)
	if depth > maxSchemaDepth {
		return nil, errSchemaSize
	}
	if !l.IsObject() {
		if s.Kind, err = l.kind(); s.Kind != Bytes {
			s.Name = s.Kind.String()
		}
		return s, err
	}
	names := []string{"kind", "name", "format", "definition", "len", "version", "key", "elem", "fields", "constants", "default_name"}
	members := make([]Literal, len(names))
	if err := l.pick(names, members); err != nil {
		return nil, err
	}
	for i, member := range members {
		if member == nil && names[i] != "kind" {
			continue
		}
		if err := s.set(names[i], member, depth+1); err != nil {
			return nil, Within("."+names[i], err)
		}
	}
	return s, nil
}

func (s *Schema) set(name string, l Literal, depth int) (err error) {
	var text []byte
	var number uint64
	switch name {
	case "kind":
		s.Kind, err = l.kind()
	case "name", "format", "definition":
		text, err = l.TextOrBytes()
		*map[string]*string{"name": &s.Name, "format": &s.Format, "definition": &s.Definition}[name] = string(text)
	case "len":
		number, err = l.Integer(Int32)
		s.Len = int(number)
	case "version":
		number, err = l.Integer(Int64)
		s.Version = int(number)
	case "key":
		s.Key, err = l.schema(depth)
	case "elem":
		s.Elem, err = l.schema(depth)
	case "fields":
		_, err = readArray(nil, l, -1, func(_ []byte, field Literal) ([]byte, error) { return nil, s.addField(field, depth) })
	case "constants":
		s.StoredEnum = new(Enum)
		_, err = readArray(nil, l, -1, func(_ []byte, constant Literal) ([]byte, error) { return nil, s.StoredEnum.addConstant(constant) })
	case "default_name":
		text, err = l.TextOrBytes()
		s.StoredEnum = cmp.Or(s.StoredEnum, new(Enum))
		s.StoredEnum.DefaultName = string(text)
	}
	return err
}

func (e *Enum) addConstant(l Literal) error {
	var members [2]Literal
	if err := l.pick([]string{"value", "name"}, members[:]); err != nil {
		return err
	}
	if members[0] == nil || members[1] == nil {
		return errors.New("a constant needs a value and a name")
	}
	value, errValue := members[0].Integer(Int64)
	name, errName := members[1].TextOrBytes()
	e.Constants = append(e.Constants, Constant{Value: int64(value), Name: string(name)})
	return cmp.Or(Within(".value", errValue), Within(".name", errName))
}

func (s *Schema) addField(l Literal, depth int) error {
	var members [2]Literal
	if err := l.pick([]string{"name", "schema"}, members[:]); err != nil {
		return err
	}
	if !members[0].IsString() {
		return errors.New("the field has no name")
	}
	schema, err := members[1].schema(depth)
	s.Fields = append(s.Fields, Field{Name: string(members[0].Text()), Schema: schema})
	return Within(".schema", err)
}
