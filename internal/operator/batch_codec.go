package operator

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
)

// Between workers a batch is these bytes. Both ends run the same code, and nothing here is stored.
// Numbers are varints, and a field is its length and its bytes.
//
//	rows, times, marks, bulk
//	each time, and then each origin, as its difference from the one before
//	each mark: the row that it precedes, the watermark, and idle + 2*ended
//	each row: a field with its key's canonical bytes, if it has a key, and a field with its record
//
// Small rows that hold no pointer and no marshaler are instead sent all together, as they lie in memory.

var errMalformedBatch = errors.New("a batch from another worker is malformed")

// isVerbatim reports whether rows of type R are sent as raw memory. Large rows are not, because they may be mostly
// zeros, which encode compactly. Values with a marshaler are not, because their memory may mean something else in
// another process.
func isVerbatim[R, T any](records *codec.Codec[T]) bool {
	return records.Fixed() && reflect.TypeFor[R]().Size() <= 128 && !records.Marshals()
}

func memoryOf[R any](rows []R) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(rows))), len(rows)*int(reflect.TypeFor[R]().Size()))
}

func (r *ByKey[K, T]) isVerbatim() bool { return r.Key.IsWord() && isVerbatim[row[K, T]](r.Records) }

// Encode implements Route.
func (r *ByKey[K, T]) Encode(b Batch) ([]byte, error) {
	var scratch []byte
	return encodeBatch(b.(*batch[row[K, T]]), r.isVerbatim(), func(dst []byte, row *row[K, T]) ([]byte, error) {
		key := r.Key.Bytes(&scratch, &row.key)
		return appendRecord(append(binary.AppendUvarint(dst, uint64(len(key))), key...), r.Records, &row.record)
	})
}

// Decode implements Route.
func (r *ByKey[K, T]) Decode(encoded []byte) (Batch, error) {
	b, err := decodeBatch(encoded, &r.pool, r.isVerbatim(), func(in *batchDecoder, b *batch[row[K, T]], row *row[K, T]) error {
		key := in.field()
		if err := r.Key.Decode(key, &row.key); err != nil {
			return err
		}
		b.hashes = append(b.hashes, keygroups.Hash(key))
		return r.Records.Decode(in.field(), &row.record)
	})
	if err != nil {
		return nil, err
	}
	for i := len(b.hashes); i < len(b.rows); i++ {
		b.hashes = append(b.hashes, keygroups.HashWord(r.Key.Word(&b.rows[i].key)))
	}
	if !r.Records.Fixed() {
		b.weight = len(encoded)
	}
	return b, nil
}

// Encode implements Route.
func (r *Unkeyed[T]) Encode(b Batch) ([]byte, error) { return encodeUnkeyed(b, r.Records) }

// Decode implements Route.
func (r *Unkeyed[T]) Decode(encoded []byte) (Batch, error) {
	return decodeUnkeyed(encoded, &r.pool, r.Records)
}

// Encode implements Route.
func (r *ToAll[T]) Encode(b Batch) ([]byte, error) { return encodeUnkeyed(b, r.Records) }

// Decode implements Route.
func (r *ToAll[T]) Decode(encoded []byte) (Batch, error) {
	return decodeUnkeyed(encoded, &r.pool, r.Records)
}

func encodeUnkeyed[T any](b Batch, records *codec.Codec[T]) ([]byte, error) {
	return encodeBatch(b.(*batch[T]), isVerbatim[T](records), func(dst []byte, record *T) ([]byte, error) { return appendRecord(dst, records, record) })
}

func decodeUnkeyed[T any](encoded []byte, pool *sync.Pool, records *codec.Codec[T]) (Batch, error) {
	b, err := decodeBatch(encoded, pool, isVerbatim[T](records), func(in *batchDecoder, _ *batch[T], record *T) error {
		return records.Decode(in.field(), record)
	})
	if err != nil {
		return nil, err
	}
	if !records.Fixed() {
		b.weight = len(encoded)
	}
	return b, nil
}

// appendRecord appends a length-prefixed record. It reserves one byte for the length, and shifts the record if that is
// too few.
func appendRecord[T any](dst []byte, records *codec.Codec[T], record *T) ([]byte, error) {
	at := len(dst)
	dst, err := records.Append(append(dst, 0), record)
	length := len(dst) - at - 1
	if length < 0x80 {
		dst[at] = byte(length)
		return dst, err
	}
	return slices.Replace(dst, at, at+1, binary.AppendUvarint(nil, uint64(length))...), err
}

func encodeBatch[R any](b *batch[R], verbatim bool, appendRow func([]byte, *R) ([]byte, error)) (dst []byte, err error) {
	defer b.release()
	dst = make([]byte, 0, 32+3*len(b.rows)+len(memoryOf(b.rows))+b.weight)
	for _, count := range [...]int{len(b.rows), len(b.times), len(b.marks), int(b.sizeInBatches)} {
		dst = binary.AppendUvarint(dst, uint64(count))
	}
	dst = appendDifferences(appendDifferences(dst, b.times), b.origins)
	for _, m := range b.marks {
		var flags uint64
		if m.idle {
			flags |= 1
		}
		if m.ended {
			flags |= 2
		}
		dst = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(m.before)), uint64(m.watermark)), flags)
	}
	if verbatim {
		return append(dst, memoryOf(b.rows)...), nil
	}
	for i := range b.rows {
		if dst, err = appendRow(dst, &b.rows[i]); err != nil {
			return nil, fault.Permanent(fmt.Errorf("a record cannot be sent to another worker: %w", err))
		}
	}
	return dst, nil
}

func appendDifferences[N int64 | origin](dst []byte, numbers []N) []byte {
	var last N
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, int64(n-last))
		last = n
	}
	return dst
}

func decodeBatch[R any](encoded []byte, pool *sync.Pool, verbatim bool, readRow func(*batchDecoder, *batch[R], *R) error) (*batch[R], error) {
	b, ok := pool.Get().(*batch[R])
	if !ok {
		b = &batch[R]{pool: pool}
	}
	in := &batchDecoder{rest: encoded}
	rows, times, marks := in.count(), in.count(), in.count()
	b.length = rows
	b.sizeInBatches = int64(in.number())
	b.weight = 0
	b.times = readDifferences(in, b.times, times)
	b.origins = readDifferences(in, b.origins, rows)
	for earliest := 0; len(b.marks) < marks; {
		before, watermark, flags := in.number(), in.number(), in.number()
		if before < uint64(earliest) || before > uint64(rows) {
			return nil, errMalformedBatch
		}
		earliest = int(before)
		b.marks = append(b.marks, progressMark{earliest, progress{int64(watermark), flags&1 != 0, flags&2 != 0}})
	}
	b.rows = slices.Grow(b.rows, rows)[:rows]
	if verbatim {
		in.fill(memoryOf(b.rows))
	}
	for i := 0; i < rows && !verbatim && !in.malformed; i++ {
		if err := readRow(in, b, &b.rows[i]); err != nil && !in.malformed {
			return nil, fault.Permanent(fmt.Errorf("a record from another worker cannot be read: %w", err))
		}
	}
	if in.malformed || len(in.rest) > 0 || times != 0 && times != rows {
		return nil, errMalformedBatch
	}
	return b, nil
}

func readDifferences[N int64 | origin](in *batchDecoder, numbers []N, count int) []N {
	var last N
	for range count {
		zigzag := in.number()
		last += N(zigzag>>1 ^ -(zigzag & 1))
		numbers = append(numbers, last)
	}
	return numbers
}

// batchDecoder reads an encoded batch. After the first malformed field it sets malformed, and every later read returns
// zero.
type batchDecoder struct {
	rest      []byte
	malformed bool
}

func (u *batchDecoder) number() uint64 {
	if len(u.rest) > 0 && u.rest[0] < 0x80 {
		n := u.rest[0]
		u.rest = u.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(u.rest)
	if size <= 0 {
		u.rest = nil
		u.malformed = true
		return 0
	}
	u.rest = u.rest[size:]
	return n
}

// count reads an item count. Each item takes at least one byte, so a count above the remaining length is malformed.
func (u *batchDecoder) count() int {
	n := u.number()
	if n > uint64(len(u.rest)) {
		u.rest = nil
		u.malformed = true
		return 0
	}
	return int(n)
}

func (u *batchDecoder) field() (content []byte) {
	length := u.count()
	content = u.rest[:length]
	u.rest = u.rest[length:]
	return content
}

func (u *batchDecoder) fill(into []byte) {
	n := copy(into, u.rest)
	u.rest = u.rest[n:]
	u.malformed = u.malformed || n < len(into)
}
