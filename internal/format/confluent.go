package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

const (
	// A value in Confluent's wire format begins with a zero byte and the id of its schema.
	confluentHeaderBytes = 5
	// largestSchemaID is far above the ids that registries assign, and below what UTF-16 text would be read as.
	largestSchemaID = 1<<24 - 1
)

// ConfluentError says that a value comes from one of Confluent's serializers. All of that producer's records will be
// the same, so the decoder is at fault and not the record.
type ConfluentError struct {
	connector string
	schemaID  uint32
	isJSON    bool
}

// CheckNotConfluent returns a ConfluentError for a value in that format. Connector is the package that its hint names.
func CheckNotConfluent(connector string, value []byte) error {
	if len(value) < confluentHeaderBytes || value[0] != 0 {
		return nil
	}
	id := binary.BigEndian.Uint32(value[1:])
	if id == 0 || id > largestSchemaID {
		return nil
	}
	return ConfluentError{connector: connector, schemaID: id, isJSON: bytes.HasPrefix(value[confluentHeaderBytes:], []byte(`{"`))}
}

func (e ConfluentError) Error() string {
	way := fmt.Sprintf("give %s.Read a decoder that gets the Avro or Protobuf schema from the registry", e.connector)
	if e.isJSON {
		way = fmt.Sprintf("JSON follows its 5 bytes of header, so give %[1]s.Read a decoder that cuts those off and then calls %[1]s.FromJSON", e.connector)
	}
	return fmt.Sprintf("it is in Confluent's wire format, with id %d of a schema registry, and not plain JSON; %s", e.schemaID, way)
}
