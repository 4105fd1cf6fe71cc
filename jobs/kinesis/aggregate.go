package kinesis

import (
	"bytes"
	"crypto/md5"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The Kinesis Producer Library packs many records into one:
//
//	| f3 89 9a c2 | message | MD5 of the message |
//
// The message is protobuf. It has a table of partition keys, and records that each index it.
const (
	aggregateMagic = "\xf3\x89\x9a\xc2"

	keysField, partsField protowire.Number = 1, 3 // of the message
	indexField, dataField protowire.Number = 1, 3 // of a record in it
)

// unpack appends the records in an aggregate, or else r itself: what only begins
// like an aggregate is some producer's own data.
func unpack(records []Record, r Record) []Record {
	message, marked := bytes.CutPrefix(r.Data, []byte(aggregateMagic))
	size := len(message) - md5.Size
	if !marked || size <= 0 || md5.Sum(message[:size]) != [md5.Size]byte(message[size:]) {
		return append(records, r)
	}
	var keys []string
	var parts [][]byte
	whole := eachField(message[:size], func(field protowire.Number, _ uint64, value []byte) {
		switch field {
		case keysField:
			keys = append(keys, string(value))
		case partsField:
			parts = append(parts, value)
		}
	})
	if !whole || len(parts) == 0 {
		return append(records, r)
	}
	before := len(records)
	for i, encoded := range parts {
		part, index := r, uint64(len(keys))
		part.Part, part.Data = i, nil
		whole := eachField(encoded, func(field protowire.Number, number uint64, value []byte) {
			switch field {
			case indexField:
				index = number
			case dataField:
				part.Data = slices.Clip(value)
			}
		})
		if !whole || index >= uint64(len(keys)) {
			return append(records[:before], r)
		}
		part.Key = keys[index]
		records = append(records, part)
	}
	return records
}

// eachField visits a message's fields, and reports whether it is well formed.
func eachField(message []byte, visit func(field protowire.Number, number uint64, value []byte)) bool {
	for len(message) > 0 {
		field, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return false
		}
		_, _, tag := protowire.ConsumeTag(message)
		switch kind {
		case protowire.VarintType:
			number, _ := protowire.ConsumeVarint(message[tag:])
			visit(field, number, nil)
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(message[tag:])
			visit(field, 0, value)
		}
		message = message[size:]
	}
	return true
}
