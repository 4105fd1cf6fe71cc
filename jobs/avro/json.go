package avro

import (
	"bytes"
	"encoding/json"

	"github.com/twmb/avro"

	"github.com/weir-io/weir/internal/codec"
)

// JSON is Avro's own, in which a union names its branch and a logical type is what
// underlies it. Every field must be given. A zero Record of no bytes is {}.
func (format) JSON(definition string) (to, from func([]byte) ([]byte, error), err error) {
	s, err := parse(definition)
	if err != nil {
		return nil, nil, err
	}
	to, from = codec.Lossless(func(data []byte) error {
		if len(data) == 0 {
			return nil
		}
		return decode(s.bare, data, new(any))
	}, s.writeJSON, s.readJSON)
	return to, from, nil
}

func (s *schema) writeJSON(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return []byte("{}"), nil
	}
	var value any
	if err := decode(s.bare, data, &value); err != nil {
		return nil, err
	}
	text, err := s.bare.EncodeJSON(value, avro.TaggedUnions())
	if err != nil || !s.hasMaps {
		return text, err
	}
	return sortMembers(text)
}

// sortMembers gives equal values equal text.
func sortMembers(text []byte) ([]byte, error) {
	var value any
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (s *schema) readJSON(text []byte) ([]byte, error) {
	if string(bytes.Join(bytes.Fields(text), nil)) == "{}" {
		return []byte{}, nil
	}
	var value any
	if err := s.bare.DecodeJSON(text, &value, avro.TaggedUnions(), avro.RejectUnknownKeys()); err != nil {
		return nil, err
	}
	return s.encode(s.bare, value)
}
