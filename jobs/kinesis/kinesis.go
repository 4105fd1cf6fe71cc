// Package kinesis reads records from Amazon Kinesis Data Streams.
//
// Each shard is a split, and snapshots hold its sequence number. A shard is read
// only once a checkpoint holds the end of its parents, so a key's records keep
// their order through splits and merges. Credentials, region and endpoint come
// from the AWS SDK's usual settings. The manual page is docs/kinesis.md.
package kinesis

import (
	"fmt"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// Read returns a source of the records of the stream with the given name or ARN. Raw and
// FromJSON can serve as decode, which subtasks call concurrently. If jobs.IsTransient holds
// for its error, the job waits and decodes the record again. With any other error the
// record is malformed: see jobs.Rejects.
//
// So is a record whose event time is more than an hour ahead of the clock, unless
// jobs.Watermarks.MaxAhead sets another limit.
func Read[T any](stream string, decode func(Record) (T, error), options ...ReadOption) jobs.Source[T, Position] {
	return newSource(stream, decode, options)
}

// Raw is a decoder for Read that passes records through unchanged.
func Raw(r Record) (Record, error) { return r, nil }

// FromJSON decodes a record's data, which is one JSON value, by the rules of files.Read.
// Data in Confluent's wire format fails the job, even if that skips malformed records.
func FromJSON[T any](r Record) (T, error) { return decodeJSON(r, format.FromJSON[T]) }

// FromJSONIn returns a decoder like FromJSON for records in the given dialect.
func FromJSONIn[T any](dialect jobs.Dialect) func(Record) (T, error) {
	decode := format.JSONFunc[T](dialect)
	return func(r Record) (T, error) { return decodeJSON(r, decode) }
}

func decodeJSON[T any](r Record, decode func([]byte) (T, error)) (none T, err error) {
	if err := format.CheckNotConfluent("kinesis", r.Data); err != nil {
		return none, err
	}
	return decode(r.Data)
}

// Record is what a producer put. An aggregate of the Kinesis Producer Library
// gives one Record for each that it holds.
type Record struct {
	// Key is the partition key.
	Key  string
	Data []byte
	// Time is roughly when Kinesis received the record.
	Time jobs.Time
	// Shard and Sequence say where the record is.
	Shard, Sequence string
	// Part is its place in an aggregate, from 0.
	Part int
}

// ReadOption changes how a source reads.
type ReadOption func(*settings)

type settings struct {
	follow, skipTrimmed bool
	start               Start
	outOfRange          RangePolicy
}

// Follow keeps a source reading as records and shards appear, so that it never
// ends. Without it, the source ends with what had arrived when the job started.
func Follow(on bool) ReadOption { return func(s *settings) { s.follow = on } }

// StartAt says where to begin a stream that the job has not read before.
func StartAt(start Start) ReadOption { return func(s *settings) { s.start = start } }

// Start is a place to begin a stream. The zero value is Earliest().
type Start struct {
	latest bool
	from   jobs.Time
}

// Earliest is the oldest record that the stream retains.
func Earliest() Start { return Start{} }

// Latest is the second in which the job starts, by the service's clock.
func Latest() Start { return Start{latest: true} }

// Timestamp is each shard's first record that arrived at t or later. It must not be in the future.
func Timestamp(t jobs.Time) Start { return Start{from: t} }

// SkipTrimmed makes a source log a warning and continue when the stream's retention may have removed records before
// they were read. Otherwise that fails the job.
func SkipTrimmed(on bool) ReadOption { return func(s *settings) { s.skipTrimmed = on } }

// RangePolicy says what to do with an aggregate that has a part whose hash key is outside the
// range of its shard. Only the job can know whether the producer has sent that part again.
type RangePolicy int

const (
	// Refuse fails the job. It is the default.
	Refuse RangePolicy = iota
	// KeepParts reads every part. It suits a producer that aggregates across shards, and sends nothing again.
	KeepParts
	// DropParts passes over the parts that are out of range. It suits a KPL that sends just those again.
	DropParts
	// DropAggregate passes over the whole aggregate, as the Kinesis Client Library does. It suits a KPL that sends all of it again.
	DropAggregate
)

// OutOfRange says what to do with parts of an aggregate that belong in another shard.
func OutOfRange(policy RangePolicy) ReadOption { return func(s *settings) { s.outOfRange = policy } }

// refuse returns a permanent error, which a restart cannot fix.
func refuse(format string, args ...any) error {
	return jobs.Permanent(fmt.Errorf(format, args...))
}
