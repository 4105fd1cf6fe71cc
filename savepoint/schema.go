package savepoint

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
)

// StoredSchema returns a schema as the metadata holds it.
func StoredSchema(s *codec.Schema) *wire.Schema {
	if s == nil {
		return nil
	}
	stored := &wire.Schema{Kind: uint32(s.Kind), Name: s.Name, Len: uint64(s.Len), Key: StoredSchema(s.Key), Elem: StoredSchema(s.Elem)}
	for _, f := range s.Fields {
		stored.Fields = append(stored.Fields, &wire.Schema_Field{Name: f.Name, Schema: StoredSchema(f.Schema)})
	}
	return stored
}

func schemaOf(stored *wire.Schema) *codec.Schema {
	if stored == nil {
		return nil
	}
	s := &codec.Schema{Kind: codec.Kind(min(stored.Kind, 255)), Name: stored.Name, Len: int(stored.Len), Key: schemaOf(stored.Key), Elem: schemaOf(stored.Elem)}
	for _, f := range stored.Fields {
		s.Fields = append(s.Fields, codec.Field{Name: f.Name, Schema: schemaOf(f.Schema)})
	}
	return s
}
