package wire

import "github.com/weir-io/weir/internal/codec"

// SchemaOf returns a schema as a message.
func SchemaOf(s *codec.Schema) *Schema {
	if s == nil {
		return nil
	}
	m := &Schema{
		Kind: uint32(s.Kind), Name: s.Name, Len: uint64(s.Len), Key: SchemaOf(s.Key), Elem: SchemaOf(s.Elem),
		Format: s.Format, Definition: s.Definition, Version: uint64(s.Version), Oldest: uint64(s.Oldest), Removed: s.Removed,
		Enum: enumOf(s.Enum()),
	}
	for _, f := range s.Fields {
		m.Fields = append(m.Fields, &Schema_Field{Name: f.Name, Schema: SchemaOf(f.Schema), Formerly: f.Formerly, IsNew: f.New})
	}
	return m
}

// Decode undoes SchemaOf. It does not validate.
func (m *Schema) Decode() *codec.Schema {
	if m == nil {
		return nil
	}
	s := &codec.Schema{
		Kind: codec.Kind(min(m.Kind, 255)), Name: m.Name, Len: int(m.Len), Key: m.Key.Decode(), Elem: m.Elem.Decode(),
		Format: m.Format, Definition: m.Definition, Version: int(m.Version), Oldest: int(m.Oldest), Removed: m.Removed,
		StoredEnum: m.Enum.decode(),
	}
	for _, f := range m.Fields {
		s.Fields = append(s.Fields, codec.Field{Name: f.Name, Schema: f.Schema.Decode(), Formerly: f.Formerly, New: f.IsNew})
	}
	return s
}

func enumOf(e *codec.Enum) *Schema_Enum {
	if e == nil {
		return nil
	}
	m := &Schema_Enum{DefaultName: e.DefaultName}
	for _, c := range e.Constants {
		m.Constants = append(m.Constants, &Schema_Enum_Constant{Value: c.Value, Name: c.Name, Formerly: c.Formerly})
	}
	return m
}

func (m *Schema_Enum) decode() *codec.Enum {
	if m == nil {
		return nil
	}
	e := &codec.Enum{DefaultName: m.DefaultName}
	for _, c := range m.Constants {
		e.Constants = append(e.Constants, codec.Constant{Value: c.Value, Name: c.Name, Formerly: c.Formerly})
	}
	return e
}

func (m *Schema) dropHints() {
	if m == nil {
		return
	}
	m.Oldest = 0
	m.Removed = nil
	for _, c := range m.Enum.GetConstants() {
		c.Formerly = nil
	}
	m.Key.dropHints()
	m.Elem.dropHints()
	for _, f := range m.Fields {
		f.Formerly = nil
		f.IsNew = false
		f.Schema.dropHints()
	}
}
