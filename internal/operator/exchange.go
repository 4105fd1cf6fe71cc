package operator

import (
	"reflect"
	"sync"

	"github.com/weir-io/weir/internal/codec"
)

// Outlet is the channels from one subtask to all the subtasks of the next chain.
type Outlet struct {
	// Number is its place among the chain's outlets.
	Number    int
	Receivers int
	// Timed says that the records have event time.
	Timed bool
	// Send hands over a batch. It may wait until there is room for it.
	Send func(receiver int, b Batch)
}

// Route is how records cross from one chain to another, with their type hidden.
type Route interface {
	// Sender adds the sending end to a chain, and returns the port that feeds it.
	Sender(c *Chain, receiver Identity, out Outlet) Port
	// Receiver makes a chain take this route's batches, given what Build returned for its head.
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

// batch is rows of type R on one channel.
type batch[R any] struct {
	envelope
	rows   []R
	hashes []uint64 // of their keys, if they have any
	weight int      // an estimate of the memory that the rows point at
	limit  int      // the most rows that it may have
	review int      // the length at which to see whether the batch is full
	spare  *sync.Pool
	_      apart
}

func (b *batch[R]) release() {
	if b.weight > 0 {
		clear(b.rows) // so that a spare batch keeps nothing alive
	}
	b.rows = b.rows[:0]
	b.hashes = b.hashes[:0]
	b.origins = b.origins[:0]
	b.times = b.times[:0]
	b.marks = b.marks[:0]
	b.spare.Put(b)
}

// outbox fills a batch for each receiver of an outlet. Each record follows the
// watermark that held when it was emitted, so batching changes nothing about time.
type outbox[R any] struct {
	Outlet
	chain *Chain
	size  int
	lanes []lane[R]
	spare *sync.Pool
	weigh func(*R) int // nil if rows point at nothing
}

type lane[R any] struct {
	filling *batch[R]
	told    progress
}

func newOutbox[R any](c *Chain, out Outlet, spare *sync.Pool, weigh func(*R) int) *outbox[R] {
	o := &outbox[R]{Outlet: out, chain: c, size: batchLen[R](c), lanes: make([]lane[R], out.Receivers), spare: spare, weigh: weigh}
	for i := range o.lanes {
		o.lanes[i].told = progress{watermark: EndOfTime, idle: true} // which no chain ever passes on, so the first progress is always told
	}
	c.flushers = append(c.flushers, o.flush)
	return o
}

// stamp returns the batch that the next row for a receiver goes in, with that row's time added.
func (o *outbox[R]) stamp(receiver int) *batch[R] {
	l := &o.lanes[receiver]
	if l.filling == nil || o.Timed && l.told != o.chain.out {
		o.tell(receiver)
	}
	b := l.filling
	if o.Timed {
		b.times = append(b.times, o.chain.time)
	}
	return b
}

// tell makes sure that a lane has a batch, and that this knows the chain's progress.
func (o *outbox[R]) tell(receiver int) {
	l := &o.lanes[receiver]
	if l.filling == nil {
		l.filling = o.newBatch(receiver)
	}
	if o.Timed && l.told != o.chain.out {
		l.told = o.chain.out
		l.filling.marks = append(l.filling.marks, mark{len(l.filling.rows), l.told})
	}
}

func (o *outbox[R]) newBatch(receiver int) *batch[R] {
	b, ok := o.spare.Get().(*batch[R])
	if !ok {
		b = &batch[R]{spare: o.spare}
	}
	b.weight = 0
	b.limit = o.size
	if o.chain.BatchLimit != nil {
		b.limit = min(b.limit, o.chain.BatchLimit(o.Number, receiver))
	}
	b.review = b.limit
	if o.weigh != nil {
		b.review = 1
	}
	return b
}

func (o *outbox[R]) add(receiver int, row R) {
	b := o.stamp(receiver)
	b.origins = append(b.origins, o.chain.origin)
	if b.rows = append(b.rows, row); len(b.rows) == b.review {
		o.review(receiver)
	}
}

// review sends a batch that is full. Rows that point at memory are weighed now
// and then: more seldom the lighter they are.
func (o *outbox[R]) review(receiver int) {
	b := o.lanes[receiver].filling
	if o.weigh != nil {
		each := o.weigh(&b.rows[len(b.rows)-1])
		_, rows := o.chain.sample(each)
		rows = min(rows, b.limit-len(b.rows)+1)
		b.weight += each * rows
		b.review = min(len(b.rows)+rows, b.limit)
	}
	if len(b.rows) >= b.limit || b.weight >= o.chain.fullWeight() {
		o.send(receiver)
	}
}

// fullWeight is how much the records of a full batch point at.
func (c *Chain) fullWeight() int { return 4 * c.BatchBytes }

// sample says how many records one of some weight may stand for, and what they then weigh.
func (c *Chain) sample(each int) (weight, records int) {
	records = min(max(c.BatchBytes/(each+1), 1), 32)
	return each * records, records
}

// scale returns the function that weighs what a record points at, or nil if that is nothing.
func scale[T any](records *codec.Codec[T]) func(*T) int {
	if records.Fixed() {
		return nil
	}
	return records.Footprint
}

func (o *outbox[R]) send(receiver int) {
	b := o.lanes[receiver].filling
	o.lanes[receiver].filling = nil
	byWeight := float64(b.weight) / float64(max(o.chain.fullWeight(), 1))
	b.length = len(b.rows)
	b.bulk = int64(byWeight)
	b.fullness = max(byWeight, float64(b.length)/float64(o.size))
	if o.chain.err == nil {
		o.Send(receiver, b)
	}
}

func (o *outbox[R]) flush() {
	for receiver := range o.lanes {
		if l := &o.lanes[receiver]; l.filling != nil || o.Timed && l.told != o.chain.out {
			o.tell(receiver)
			o.send(receiver)
		}
	}
}
