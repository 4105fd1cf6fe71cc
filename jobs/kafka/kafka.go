// Package kafka reads records from Apache Kafka and writes them to it. The manual page is docs/kafka.md.
//
// Read takes topics. Each partition is a split, and only committed records are read. A position that the log no longer
// holds is an error, and is never reset silently.
//
// Write publishes in transactions, exactly once. A checkpoint holds the records of its transactions, so that they can
// be sent again if the broker has aborted one before its commit.
package kafka

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// Record is a record as Kafka holds it. Nil and empty stay distinct in Key, Value and Headers.
type Record struct {
	Key []byte
	// Value is nil in a tombstone.
	Value   []byte
	Headers []Header
	// Time is the record's timestamp. A sink writes the present time unless it is positive.
	Time jobs.Time

	// Topic, Partition and Offset say where a source found the record. A sink ignores them.
	Topic     string
	Partition int32
	Offset    int64
}

// Header is one of a record's headers. Several may have the same key.
type Header struct {
	Key   string
	Value []byte
}

// Raw is a decoder for Read, and an encoder for Write, that passes records through unchanged.
func Raw(r Record) (Record, error) {
	// Copy the bytes, so that a record that the job keeps does not keep a whole fetch in memory.
	r.Key = bytes.Clone(r.Key)
	r.Value = bytes.Clone(r.Value)
	headers := r.Headers
	r.Headers = nil
	for _, h := range headers {
		r.Headers = append(r.Headers, Header{h.Key, bytes.Clone(h.Value)})
	}
	return r, nil
}

// FromJSON decodes a record's value by the rules of files.Read. A tombstone is malformed.
// A value in Confluent's wire format fails the job, even if that skips malformed records.
func FromJSON[T any](r Record) (T, error) { return decodeJSON(r, format.FromJSON[T]) }

// FromJSONIn returns a decoder like FromJSON for records in the given dialect.
func FromJSONIn[T any](dialect jobs.Dialect) func(Record) (T, error) {
	decode := format.JSONFunc[T](dialect)
	return func(r Record) (T, error) { return decodeJSON(r, decode) }
}

func decodeJSON[T any](r Record, decode func([]byte) (T, error)) (none T, err error) {
	if r.Value == nil {
		return none, errors.New("it is a tombstone, with no value")
	}
	if err := format.CheckNotConfluent("kafka", r.Value); err != nil {
		return none, err
	}
	return decode(r.Value)
}

// ToJSON makes a record with no key, whose value is what files.Write would write.
func ToJSON[T any](value T) (Record, error) {
	text, err := format.ToJSON(value)
	return Record{Value: text}, err
}

// refuse returns a permanent error, which a restart cannot fix.
func refuse(format string, args ...any) error {
	return jobs.Permanent(fmt.Errorf(format, args...))
}
