package avro

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// sortMaps rewrites an encoding that the library has just made, in which maps are in Go's random
// order. Subtasks compare their copies of broadcast state by bytes, and so does a diff of savepoints.
func (s *schema) sortMaps(data []byte) []byte {
	return (&sorter{s, data}).value(make([]byte, 0, len(data)), s.root)
}

type sorter struct {
	*schema
	rest []byte
}

func (s *sorter) take(n int64) (taken []byte) {
	taken = s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *sorter) long() int64 {
	x, n := binary.Varint(s.rest)
	s.rest = s.rest[n:]
	return x
}

var widths = map[string]int64{"null": 0, "boolean": 1, "float": 4, "double": 8}

// value moves one value to dst.
func (s *sorter) value(dst []byte, n *node) []byte {
	switch n = s.at(n); n.Type {
	case "int", "long", "enum":
		return binary.AppendVarint(dst, s.long())
	case "string", "bytes":
		return appendBytes(dst, s.take(s.long()))
	case "fixed":
		return append(dst, s.take(int64(n.Size))...)
	case "union":
		branch := s.long()
		return s.value(binary.AppendVarint(dst, branch), &n.Branches[branch])
	case "record":
		for i := range n.Fields {
			dst = s.value(dst, &n.Fields[i].Type)
		}
		return dst
	case "array":
		for count := s.block(); count > 0; count = s.block() {
			dst = binary.AppendVarint(dst, count)
			for range count {
				dst = s.value(dst, n.Items)
			}
		}
		return append(dst, 0)
	case "map":
		return s.entries(dst, n.Values)
	}
	return append(dst, s.take(widths[n.Type])...)
}

// block returns how many items the next block of an array or map has.
func (s *sorter) block() int64 {
	count := s.long()
	if count < 0 {
		s.long() // its size in bytes
	}
	return max(count, -count)
}

func (s *sorter) entries(dst []byte, values *node) []byte {
	type entry struct{ key, value []byte }
	var entries []entry
	for count := s.block(); count > 0; count = s.block() {
		for range count {
			entries = append(entries, entry{s.take(s.long()), s.value(nil, values)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	if len(entries) > 0 {
		dst = binary.AppendVarint(dst, int64(len(entries)))
	}
	for _, e := range entries {
		dst = append(appendBytes(dst, e.key), e.value...)
	}
	return append(dst, 0)
}

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }
