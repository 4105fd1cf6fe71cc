package operator

import (
	"reflect"
	"sync"

	"github.com/weir-io/weir/internal/codec"
)

// Outlet is the channels from one subtask to all the subtasks of the next chain.
type Outlet struct {
	// Number is the outlet's index among the chain's outlets.
	Number    int
	Receivers int
	// Timed says that the records have event time.
	Timed bool
	// Send hands over a batch. It may wait until there is room for it.
	Send func(receiver int, b Batch)
}

// Route carries records from one chain to another. The interface hides their type.
type Route interface {
	// Sender adds the sending end to a chain, and returns the port that feeds it.
	Sender(c *Chain, receiver Identity, out Outlet) Port
	// Receiver makes a chain accept this route's batches. head is the port that Build returned for the chain's head.
	Receiver(c *Chain, head Port)
	// Encode returns a batch as bytes for another worker, and releases it. Decode is its inverse.
	Encode(b Batch) ([]byte, error)
	Decode(encoded []byte) (Batch, error)
}

// batchLen is the number of elements of type E in a full batch.
func batchLen[E any](c *Chain) int { return lengthFor[E](c.BatchBytes) }

func lengthFor[E any](bytes int) int {
	return min(max(bytes/(int(reflect.TypeFor[E]().Size())+16), 4), 4096)
}

// batch is a sequence of rows of type R that travels on one channel.
type batch[R any] struct {
	batchHeader
	rows    []R
	hashes  []uint64 // the hashes of the rows' keys, if they have keys
	weight  int      // an estimate of the bytes that the rows point to
	limit   int      // the most rows that the batch may have
	checkAt int      // the length at which to check next whether the batch is full
	pool    *sync.Pool
	_       cacheLinePad
}

func (b *batch[R]) release() {
	if b.weight > 0 {
		clear(b.rows) // so that a pooled batch keeps nothing alive
	}
	b.rows = b.rows[:0]
	b.hashes = b.hashes[:0]
	b.origins = b.origins[:0]
	b.times = b.times[:0]
	b.marks = b.marks[:0]
	b.pool.Put(b)
}

// outbox fills one batch for each receiver of an outlet. Before each record it notes the watermark that held when the
// record was emitted, so batching has no effect on event time.
type outbox[R any] struct {
	Outlet
	chain    *Chain
	size     int
	channels []outChannel[R]
	pool     *sync.Pool
	weigh    func(*R) int // nil if rows hold no pointers
}

type outChannel[R any] struct {
	filling      *batch[R]
	sentProgress progress
}

func newOutbox[R any](c *Chain, out Outlet, pool *sync.Pool, weigh func(*R) int) *outbox[R] {
	o := &outbox[R]{Outlet: out, chain: c, size: batchLen[R](c), channels: make([]outChannel[R], out.Receivers), pool: pool, weigh: weigh}
	for i := range o.channels {
		// No chain ever has this progress, so the first real one is always sent.
		o.channels[i].sentProgress = progress{watermark: EndOfTime, idle: true}
	}
	c.flushers = append(c.flushers, o.flush)
	return o
}

// beginRow returns the batch to which the next row for a receiver must be appended. It has already added the row's
// time, and any change of the watermark.
func (o *outbox[R]) beginRow(receiver int) *batch[R] {
	l := &o.channels[receiver]
	if l.filling == nil || o.Timed && l.sentProgress != o.chain.out {
		o.syncProgress(receiver)
	}
	b := l.filling
	if o.Timed {
		b.times = append(b.times, o.chain.time)
	}
	return b
}

// syncProgress makes sure that a channel has a batch, and adds the chain's progress to it if that has changed.
func (o *outbox[R]) syncProgress(receiver int) {
	l := &o.channels[receiver]
	if l.filling == nil {
		l.filling = o.newBatch(receiver)
	}
	if o.Timed && l.sentProgress != o.chain.out {
		l.sentProgress = o.chain.out
		l.filling.marks = append(l.filling.marks, progressMark{len(l.filling.rows), l.sentProgress})
	}
}

func (o *outbox[R]) newBatch(receiver int) *batch[R] {
	b, ok := o.pool.Get().(*batch[R])
	if !ok {
		b = &batch[R]{pool: o.pool}
	}
	b.weight = 0
	b.limit = o.size
	if o.chain.BatchLimit != nil {
		b.limit = min(b.limit, o.chain.BatchLimit(o.Number, receiver))
	}
	b.checkAt = b.limit
	if o.weigh != nil {
		b.checkAt = 1
	}
	return b
}

func (o *outbox[R]) add(receiver int, row R) {
	b := o.beginRow(receiver)
	b.origins = append(b.origins, o.chain.origin)
	if b.rows = append(b.rows, row); len(b.rows) == b.checkAt {
		o.sendIfFull(receiver)
	}
}

// sendIfFull sends a receiver's batch if it is full, by count or by weight. Weighing a row is costly, so it weighs one
// row and counts it for the next few: the lighter the row, the more of them.
func (o *outbox[R]) sendIfFull(receiver int) {
	b := o.channels[receiver].filling
	if o.weigh != nil {
		each := o.weigh(&b.rows[len(b.rows)-1])
		_, rows := o.chain.extrapolate(each)
		rows = min(rows, b.limit-len(b.rows)+1)
		b.weight += each * rows
		b.checkAt = min(len(b.rows)+rows, b.limit)
	}
	if len(b.rows) >= b.limit || b.weight >= o.chain.fullWeight() {
		o.send(receiver)
	}
}

// fullWeight is the number of bytes that the records of a full batch may point to.
func (c *Chain) fullWeight() int { return 4 * c.BatchBytes }

// extrapolate takes the weight of one record. It returns how many records to assume are like it, and their total
// weight.
func (c *Chain) extrapolate(each int) (weight, records int) {
	records = min(max(c.BatchBytes/(each+1), 1), 32)
	return each * records, records
}

// weigherOf returns a function that measures the bytes that a record points to, or nil if the type has no pointers.
func weigherOf[T any](records *codec.Codec[T]) func(*T) int {
	if records.Fixed() {
		return nil
	}
	return records.Footprint
}

func (o *outbox[R]) send(receiver int) {
	b := o.channels[receiver].filling
	o.channels[receiver].filling = nil
	byWeight := float64(b.weight) / float64(max(o.chain.fullWeight(), 1))
	b.length = len(b.rows)
	b.sizeInBatches = int64(byWeight)
	b.fullness = max(byWeight, float64(b.length)/float64(o.size))
	if o.chain.err == nil {
		o.Send(receiver, b)
	}
}

func (o *outbox[R]) flush() {
	for receiver := range o.channels {
		if l := &o.channels[receiver]; l.filling != nil || o.Timed && l.sentProgress != o.chain.out {
			o.syncProgress(receiver)
			o.send(receiver)
		}
	}
}
