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
// The message is protobuf. It has a table of partition keys, one of explicit hash keys, and records that index them.
const (
	aggregateMagic = "\xf3\x89\x9a\xc2"

	keysField, hashKeysField, partsField     protowire.Number = 1, 2, 3 // of the message
	keyIndexField, hashIndexField, dataField protowire.Number = 1, 2, 3 // of a record in it
)

// part is one record of an aggregate.
type part struct {
	key  string
	hash hashKey // which decides the shard that it belongs in
	data []byte
}

// unpack returns the parts of an aggregate. It returns nil for data that is not a valid aggregate, even if it begins
// with the magic bytes.
func unpack(data []byte) []part {
	message, marked := bytes.CutPrefix(data, []byte(aggregateMagic))
	size := len(message) - md5.Size
	if !marked || size <= 0 || md5.Sum(message[:size]) != [md5.Size]byte(message[size:]) {
		return nil
	}
	var tables keyTables
	var encoded [][]byte
	whole := eachField(message[:size], func(field protowire.Number, _ uint64, value []byte) {
		switch field {
		case keysField:
			tables.keys = append(tables.keys, part{key: string(value), hash: md5.Sum(value)})
		case hashKeysField:
			tables.hashKeys = append(tables.hashKeys, parseHashKey(string(value)))
		case partsField:
			encoded = append(encoded, value)
		}
	})
	parts := make([]part, len(encoded))
	for i := 0; whole && i < len(parts); i++ {
		parts[i], whole = tables.decode(encoded[i])
	}
	if !whole {
		return nil
	}
	return parts
}

// keyTables is what the parts of an aggregate refer to.
type keyTables struct {
	keys     []part // with no data
	hashKeys []hashKey
}

func (t keyTables) decode(encoded []byte) (p part, ok bool) {
	keyIndex, hashIndex := uint64(len(t.keys)), uint64(len(t.hashKeys))
	var data []byte
	whole := eachField(encoded, func(field protowire.Number, number uint64, value []byte) {
		switch field {
		case keyIndexField:
			keyIndex = number
		case hashIndexField:
			hashIndex = number
		case dataField:
			data = slices.Clip(value)
		}
	})
	if !whole || keyIndex >= uint64(len(t.keys)) {
		return part{}, false
	}
	p = t.keys[keyIndex]
	p.data = data
	if hashIndex < uint64(len(t.hashKeys)) {
		p.hash = t.hashKeys[hashIndex]
	}
	return p, true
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
