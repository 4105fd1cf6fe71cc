package table

import "encoding/binary"

// Entry is a key and its value, or a tombstone for the key.
type Entry struct {
	Key, Value []byte
	Deleted    bool
}

// AppendEntry appends the encoding that an entry has in a block.
func AppendEntry(dst []byte, e *Entry) []byte {
	key := len(e.Key)
	value := len(e.Value) + 1
	content := e.Value
	if e.Deleted {
		value = 0
		content = nil
	}
	if key|value < 0x80 {
		dst = append(dst, byte(key), byte(value))
	} else {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(key)), uint64(value))
	}
	return append(append(dst, e.Key...), content...)
}

// CutEntry decodes the first entry of b into e, and returns the rest of b. It reports false if b is empty or malformed.
func CutEntry(b []byte, e *Entry) (rest []byte, ok bool) {
	var keySize, valueSize uint64
	if len(b) >= 2 && b[0]|b[1] < 0x80 {
		keySize = uint64(b[0])
		valueSize = uint64(b[1])
		b = b[2:]
	} else {
		var n, m int
		if keySize, n = binary.Uvarint(b); n <= 0 {
			return nil, false
		}
		if valueSize, m = binary.Uvarint(b[n:]); m <= 0 {
			return nil, false
		}
		b = b[n+m:]
	}
	e.Deleted = valueSize == 0
	if !e.Deleted {
		valueSize--
	}
	if keySize > uint64(len(b)) || valueSize > uint64(len(b))-keySize {
		return nil, false
	}
	e.Key = b[:keySize]
	e.Value = b[keySize:][:valueSize]
	return b[keySize+valueSize:], true
}
