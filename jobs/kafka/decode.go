package kafka

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// decodeInto adds a record to a batch, as decoded or as rejected. After an error it has done neither.
func (r *reader[T]) decodeInto(ctx context.Context, b *jobs.Batch[T, Position], split string, fetched *kgo.Record) error {
	record, err := r.decode(recordOf(fetched))
	if jobs.IsTransient(err) {
		record, err = r.decodeAgain(ctx, fetched)
	}
	if err == nil {
		b.Records = append(b.Records, record)
		b.Offsets = append(b.Offsets, fetched.Offset)
		return nil
	}
	offset := strconv.FormatInt(fetched.Offset, 10)
	rejected := jobs.Rejected{ID: offset, Position: split + " at offset " + offset, Bytes: bytes.Clone(fetched.Value)}
	return format.Reject(b, r.task, split, rejected, err)
}

func (r *reader[T]) decodeAgain(ctx context.Context, fetched *kgo.Record) (record T, err error) {
	for began, failures := time.Now(), 0; ; failures++ {
		if err := sleep(ctx, backoff(failures)); err != nil {
			return record, err
		}
		record, err = r.decode(recordOf(fetched))
		if !jobs.IsTransient(err) || time.Since(began) > format.DecodeRetryTime {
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
