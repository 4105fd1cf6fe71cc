package operator

import (
	"sync"

	"github.com/weir-io/weir/internal/codec"
)

// row is a record together with its key. The key travels with the record so that the job's key function runs only once,
// and sender and receiver cannot disagree about it.
type row[K, T any] struct {
	key    K
	record T
}

// ByKey routes each record to the subtask that owns its key's group.
type ByKey[K, T any] struct {
	Key     *codec.Key[K]
	KeyOf   func(T) K
	Records *codec.Codec[T]
	pool    sync.Pool
}

// Receiver implements Route. It has nothing to do, since a keyed operator makes itself the chain's head.
func (*ByKey[K, T]) Receiver(*Chain, Port) {}

// Unkeyed routes records that have no key. Normally each sender sends to one receiver, which keeps its records in
// order. If there are more receivers than senders, or Spread is set, it sends batches round-robin instead.
type Unkeyed[T any] struct {
	Records *codec.Codec[T]
	Spread  bool
	pool    sync.Pool
}

// Sender implements Route.
func (r *Unkeyed[T]) Sender(c *Chain, _ Identity, out Outlet) Port {
	o := newOutbox(c, out, &r.pool, weigherOf(r.Records))
	next := c.Subtask % out.Receivers
	if !r.Spread && out.Receivers <= c.Parallelism {
		return emit[T](func(record T) { o.add(next, record) })
	}
	started := false
	return emit[T](func(record T) {
		if started && o.channels[next].filling == nil {
			next = (next + 1) % out.Receivers
		}
		started = true
		o.add(next, record)
	})
}

// Receiver implements Route.
func (*Unkeyed[T]) Receiver(c *Chain, head Port) {
	if head != nil {
		c.head = plainHead[T]{c, head.(emit[T])}
	}
}

type plainHead[T any] struct {
	chain *Chain
	next  emit[T]
}

func (h plainHead[T]) take(_ *Inlet, offered Batch, from, to int) int {
	b := offered.(*batch[T])
	for i := from; i < to && h.chain.err == nil; i++ {
		if len(b.times) > 0 {
			h.chain.time = b.times[i]
		}
		h.chain.origin = b.origins[i]
		h.next(b.rows[i])
	}
	return to
}

func (h plainHead[T]) advance(input progress) bool {
	h.chain.forwardProgress(input)
	return false
}

func (plainHead[T]) hasPendingOutput() bool  { return false }
func (plainHead[T]) describeCurrent() string { return "" }

// ToAll sends every record to every receiver.
type ToAll[T any] struct {
	Records *codec.Codec[T]
	pool    sync.Pool
}

// Sender implements Route.
func (r *ToAll[T]) Sender(c *Chain, receiver Identity, out Outlet) Port {
	o := newOutbox(c, out, &r.pool, weigherOf(r.Records))
	ports := make([]Port, out.Receivers)
	for i := range ports {
		ports[i] = emit[T](func(record T) { o.add(i, record) })
	}
	return emit[T](fanOut(c, receiver, r.Records, ports))
}

// Receiver implements Route. Only a keyed operator takes a broadcast.
func (*ToAll[T]) Receiver(*Chain, Port) {}
