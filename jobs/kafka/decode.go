package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// decodePatience is how long a decoder's passing fault is tried again in place. The job then
// restarts, which shows the cause in its status, and reads the record again.
const decodePatience = 2 * time.Second

// decodeInto adds a record to a batch, as decoded or as rejected. After an error it has done neither.
func (r *reader[T]) decodeInto(ctx context.Context, b *jobs.Batch[T, Position], split string, fetched *kgo.Record) error {
	record, err := r.decode(recordOf(fetched))
	if err != nil && jobs.IsTransient(err) {
		record, err = r.decodeAgain(ctx, fetched)
	}
	if err == nil {
		b.Records, b.Offsets = append(b.Records, record), append(b.Offsets, fetched.Offset)
		return nil
	}
	offset := strconv.FormatInt(fetched.Offset, 10)
	position := split + " at offset " + offset
	_, unfit := errors.AsType[format.UnfitTypeError](err)
	_, confluent := errors.AsType[confluentError](err)
	switch {
	case unfit:
		return jobs.Permanent(err)
	case r.task.IsSkipped(split, offset):
	case jobs.IsTransient(err):
		return fmt.Errorf("%s cannot be decoded just now: %w", position, err)
	case confluent:
		return refuse("%s: %w", position, err)
	}
	b.Rejected = append(b.Rejected, jobs.Rejected{ID: offset, Position: position, Bytes: bytes.Clone(fetched.Value), Cause: err.Error()})
	return nil
}

func (r *reader[T]) decodeAgain(ctx context.Context, fetched *kgo.Record) (record T, err error) {
	for began, failures := time.Now(), 0; ; failures++ {
		if err := sleep(ctx, backoff(failures)); err != nil {
			return record, err
		}
		record, err = r.decode(recordOf(fetched))
		if !jobs.IsTransient(err) || time.Since(began) > decodePatience {
			return record, err
		}
	}
}

func recordOf(fetched *kgo.Record) Record {
	r := Record{
		Key: fetched.Key, Value: fetched.Value, Time: jobs.TimeOf(fetched.Timestamp),
		Topic: fetched.Topic, Partition: fetched.Partition, Offset: fetched.Offset,
	}
	for _, h := range fetched.Headers {
		r.Headers = append(r.Headers, Header(h))
	}
	return r
}

// confluentError says that a value comes from one of Confluent's serializers. All that
// the producer writes is like it, so the fault is the decoder's and not the record's.
type confluentError struct {
	schemaID uint32
	isJSON   bool
}

// A value in Confluent's wire format begins with a zero byte and the id of its schema.
const confluentHeaderBytes = 5

// largestSchemaID is far above those that registries give out, and below what text in UTF-16 would read as.
const largestSchemaID = 1<<24 - 1

func checkNotConfluent(value []byte) error {
	if len(value) < confluentHeaderBytes || value[0] != 0 {
		return nil
	}
	id := binary.BigEndian.Uint32(value[1:])
	if id == 0 || id > largestSchemaID {
		return nil
	}
	return confluentError{schemaID: id, isJSON: bytes.HasPrefix(value[confluentHeaderBytes:], []byte(`{"`))}
}

func (e confluentError) Error() string {
	way := "give kafka.Read a decoder that gets the Avro or Protobuf schema from the registry"
	if e.isJSON {
		way = "JSON follows its 5 bytes of header, so give kafka.Read a decoder that cuts those off and then calls kafka.FromJSON"
	}
	return fmt.Sprintf("it is in Confluent's wire format, with id %d of a schema registry, and not plain JSON; %s", e.schemaID, way)
}
