package kafka

import (
	"bytes"
	"context"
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
	_, confluent := errors.AsType[format.ConfluentError](err)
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
