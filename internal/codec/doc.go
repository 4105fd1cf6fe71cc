// Package codec turns records, state and keys into bytes and back, copies them,
// and describes their types as schemas. It is internal to the engine, and not an
// API for other programs. Every plugin links it, so it imports only the standard
// library.
//
// A type is compiled once, into a list of steps over field offsets. Both
// encodings below are stored in snapshots and can never change. Neither holds
// names or type marks: a [Schema] is all that is needed to read them.
//
// # Values
//
// A uvarint is base 128, low group first, in its shortest form. A varint is a
// zigzag uvarint. A size is a uvarint: 0 for nil, or else the length plus one.
//
//	Bool            | 0 or 1 |
//	Int8, Uint8     | byte |
//	Int16..Int64    | varint |
//	Uint16..Uint64  | uvarint |
//	Float32, 64     | IEEE 754 bits, little-endian |
//	Complex64, 128  | real float | imaginary float |
//	String          | uvarint length | bytes |
//	Binary, Text    | uvarint length | the marshaler's bytes |
//	Bytes           | size | bytes |
//	Struct          | field | field | ...               skipped fields left out
//	Array           | element | element | ...
//	Slice           | size | element | element | ...
//	Map             | size | key | value | key | ...    ascending by key bytes
//	Pointer         | 0 |  or  | 1 | element |
//	Time            | varint Unix seconds | uvarint nanoseconds | zone |
//
//	zone, UTC       | 0 |
//	      fixed     | 1 | varint seconds east | String abbreviation |
//	      local     | 2 | varint seconds east | String abbreviation |
//	      named     | 3 | varint seconds east | String abbreviation | String name |
//
// A slice element or map entry whose type takes no bytes, such as struct{}, is
// written as one zero byte. So every length is backed by input, which bounds
// the time and memory that damaged bytes can cost.
//
// # Keys
//
// Keys of one type are equal exactly when their bytes are, and their bytes sort
// as they do. A key that is itself an integer, a string or a []byte is:
//
//	integer         | 8 bytes, big-endian, top bit flipped if signed |
//	String, Bytes   | bytes |
//
// Any other key is its parts, one after another:
//
//	Bool            | 0 or 1 |
//	integer         | 1, 2, 4 or 8 bytes, big-endian, top bit flipped if signed |
//	String, Bytes   | bytes, each 00 written as 00 FF | 00 01 |
//	Time            | int64 seconds since the year 1 | uint32 nanoseconds |
package codec
