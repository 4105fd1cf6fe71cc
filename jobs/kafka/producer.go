package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/weir-io/weir/jobs"
)

// producer is an at-least-once writer, or the writer of one transaction.
type producer[T any] struct {
	*output[T]
	client  *client
	kept    *keptRecords // nil unless a checkpoint is to hold the records
	filling *batch       // not yet given to the client, or nil
	failure atomic.Pointer[error]
	// unacked counts the batches with unacknowledged records. That includes records that the client rejects, for which
	// its Flush does not wait.
	unacked sync.WaitGroup
	// memory limits the total size of those batches. The client's own limit is not enough, since one record for a
	// stalled partition keeps its whole batch in memory.
	memory  *semaphore.Weighted
	closing sync.Once
}

func (o *output[T]) producerOptions(more ...kgo.Opt) []kgo.Opt {
	return append(more,
		kgo.DefaultProduceTopic(o.topic), kgo.ProducerBatchMaxBytes(int32(o.maxBytes)), kgo.MaxBufferedBytes(max(bufferBytes, 2*o.maxBytes)),
		kgo.StopProducerOnDataLossDetected(),
	)
}

func (o *output[T]) newProducer(c *client) *producer[T] {
	return &producer[T]{output: o, client: c, memory: semaphore.NewWeighted(int64(unackedBytes + 2*o.maxBytes))}
}

func (o *output[T]) openWriter(ctx context.Context, _ jobs.Task) (jobs.Writer[T], error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	c, err := o.cluster.connect(o.producerOptions()...)
	if err != nil {
		return nil, err
	}
	p := o.newProducer(c)
	if _, err := c.requireTopics(ctx, []string{o.topic}); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// beginTransaction initialises a transactional id, and returns the producer of one transaction.
func (o *output[T]) beginTransaction(ctx context.Context, control coordinator, id string) (*producer[T], generation, error) {
	var g generation
	c, err := control.sibling(o.producerOptions(kgo.TransactionalID(id), kgo.TransactionTimeout(o.timeout))...)
	if err != nil {
		return nil, g, err
	}
	err = c.retry(ctx, control.retryTime, func(ctx context.Context) (err error) {
		g.ProducerID, g.Epoch, err = c.ProducerID(ctx)
		return err
	})
	switch {
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		err = refuse("%s allows no transaction timeout of %s; raise its transaction.max.timeout.ms, "+
			"or set a shorter one (TransactionTimeout, or --kafka-transaction-timeout in a built-in job)", o.cluster.name(), o.timeout)
	case err != nil:
		err = fmt.Errorf("cannot begin transaction %s: %w", id, err)
	default:
		err = c.BeginTransaction()
	}
	if err != nil {
		c.Close()
		return nil, g, err
	}
	return o.newProducer(c), g, nil
}

// latestTime is the latest timestamp that fits the client's 64-bit nanoseconds.
const latestTime = jobs.Time(math.MaxInt64 / int64(time.Millisecond))

func (p *producer[T]) Write(ctx context.Context, records []T) error {
	defer p.startWatchdog()()
	err := p.encodeAll(ctx, records)
	p.send(ctx) // the results before one that cannot be encoded count as written
	return cmp.Or(err, p.err())
}

func (p *producer[T]) encodeAll(ctx context.Context, records []T) error {
	for i, value := range records {
		record, err := p.encode(value)
		if err == nil {
			err = p.checkRecord(record)
		}
		switch {
		case jobs.IsTransient(err):
			return fmt.Errorf("a result cannot be encoded just now: %w", err)
		case err != nil:
			return jobs.Unencodable(i, err)
		}
		p.produce(ctx, record)
		if p.failure.Load() != nil {
			break
		}
	}
	return nil
}

// recordOverhead is the most that a batch of one record adds to its key and value, and headerOverhead to each header.
const recordOverhead, headerOverhead = 84, 10

// checkRecord rejects a record that the client would reject later, when it would no longer be known which result that
// was.
func (o *output[T]) checkRecord(r Record) error {
	if r.Time > latestTime {
		return fmt.Errorf("its timestamp, %d, is after the year 2262; give it in milliseconds", r.Time)
	}
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	if size > o.maxBytes {
		return o.tooLarge(fmt.Sprintf("its record of %d bytes", size))
	}
	return nil
}

func (o *output[T]) tooLarge(what string) error {
	return refuse("%s is too large for topic %q: the sink's limit (MaxBytes, or --kafka-max-bytes in a built-in job) is %d, "+
		"and must be above the largest record and within the topic's max.message.bytes", what, o.topic, o.maxBytes)
}

// produce copies a record into the current batch. The caller must call send after the last one.
func (p *producer[T]) produce(ctx context.Context, record Record) {
	if p.kept != nil {
		p.kept.add(record)
	}
	if p.filling == nil {
		p.filling = newBatch()
	}
	p.filling.add(record)
	if p.filling.isFull() {
		p.send(ctx)
	}
}

// send gives the client the batch that is being filled.
func (p *producer[T]) send(ctx context.Context) {
	b := p.filling
	if b == nil {
		return
	}
	p.filling = nil
	records := b.records
	size := b.size()
	if err := p.memory.Acquire(ctx, size); err != nil {
		p.fail(&records[0], err)
		return
	}
	b.unacked.Store(int64(len(records)))
	p.unacked.Add(1)
	onAnswer := func(r *kgo.Record, err error) {
		if err != nil {
			p.fail(r, err)
		}
		if b.unacked.Add(-1) == 0 {
			b.release()
			p.memory.Release(size)
			p.unacked.Done()
		}
	}
	for i := range records {
		p.client.Produce(ctx, &records[i], onAnswer)
	}
}

// startWatchdog fails the producer if a wait for the brokers lasts longer than the sink's retry time. The client's own
// timeout is no use here: it counts from a record's timestamp, and so would fail every record with an old one.
func (p *producer[T]) startWatchdog() (stop func()) {
	warning := p.warnOfWait()
	limit := time.AfterFunc(p.retryTime, func() {
		err := fmt.Errorf("cannot write to topic %q: %s has not taken its records for %s; check its brokers, and the addresses that they advertise",
			p.topic, p.cluster.name(), p.retryTime)
		p.failure.CompareAndSwap(nil, &err)
		_ = p.Close()
	})
	return func() {
		warning.Stop()
		limit.Stop()
	}
}

func (o *output[T]) warnOfWait() *time.Timer {
	return time.AfterFunc(warnAfter, func() { slog.Warn(fmt.Sprintf("output to topic %q is waiting for %s", o.topic, o.cluster.name())) })
}

func (p *producer[T]) fail(r *kgo.Record, err error) {
	if p.failure.Load() == nil {
		explained := p.explain(r, err)
		p.failure.CompareAndSwap(nil, &explained)
	}
}

func (p *producer[T]) explain(r *kgo.Record, err error) error {
	switch {
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return p.tooLarge(fmt.Sprintf("a record with %d bytes of key and value, or its batch,", len(r.Key)+len(r.Value)))
	case isAny(err, kerr.InvalidRecord, kerr.InvalidTimestamp):
		return refuse("topic %q refuses a record: %w; a compacted topic needs keys, and a topic may limit timestamps", p.topic, err)
	case isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID):
		return p.client.missingTopic(p.topic)
	}
	return fmt.Errorf("cannot write to topic %q: %w", p.topic, p.client.explain(err))
}

func (p *producer[T]) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (p *producer[T]) Flush(ctx context.Context) error {
	defer p.startWatchdog()()
	if err := p.client.Flush(ctx); err != nil {
		return cmp.Or(p.err(), err)
	}
	p.unacked.Wait()
	return p.err()
}

func (p *producer[T]) Close() error {
	p.closing.Do(p.client.Close)
	return nil
}
