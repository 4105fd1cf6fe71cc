package operator

import (
	"fmt"
	"sync"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
)

// row carries a record's key with it, so that the job's key function runs once
// and the two ends cannot disagree about it.
type row[K, T any] struct {
	key    K
	record T
}

// ByKey routes each record to the subtask that owns its key's group.
type ByKey[K, T any] struct {
	Key     *codec.Key[K]
	KeyOf   func(T) K
	Records *codec.Codec[T]
	spare   sync.Pool
}

type keySender[K, T any] struct {
	*outbox[row[K, T]]
	codec    *codec.Key[K]
	receiver Identity
	key      K
	scratch  []byte
}

// Sender implements Route.
func (r *ByKey[K, T]) Sender(c *Chain, receiver Identity, out Outlet) Port {
	var weigh func(*row[K, T]) int
	if weighRecord := scale(r.Records); weighRecord != nil {
		weigh = func(r *row[K, T]) int { return weighRecord(&r.record) }
	}
	s := &keySender[K, T]{outbox: newOutbox(c, out, &r.spare, weigh), codec: r.Key, receiver: receiver}
	groups, isWord := c.Groups, r.Key.IsWord()
	owners := make([]uint16, groups.Count())
	for group := range owners {
		owners[group] = uint16(groups.Owner(group, out.Receivers))
	}
	return emit[T](func(record T) {
		var hash uint64
		if s.key = r.KeyOf(record); isWord {
			hash = keygroups.HashWord(s.codec.Word(&s.key))
		} else {
			hash = s.hash()
		}
		receiver := int(owners[groups.Group(hash)])
		b := s.lanes[receiver].filling
		if b == nil || s.Timed {
			b = s.stamp(receiver)
		}
		b.hashes, b.origins, b.rows = append(b.hashes, hash), append(b.origins, c.origin), append(b.rows, row[K, T]{s.key, record})
		if len(b.rows) == b.review {
			s.review(receiver)
		}
	})
}

func (s *keySender[K, T]) hash() uint64 {
	if !s.codec.Plain() {
		s.codec.Detach(&s.key)
	}
	canonical := s.codec.Bytes(&s.scratch, &s.key)
	if len(canonical) > codec.MaxKeyBytes {
		s.chain.fail(s.receiver, fault.Permanent(fmt.Errorf(
			"key %s takes %d bytes, and the limit is %d; key by a hash of it", printKey(s.key), len(canonical), codec.MaxKeyBytes)))
	}
	return keygroups.Hash(canonical)
}

// Receiver implements Route. A keyed operator is a head already.
func (*ByKey[K, T]) Receiver(*Chain, Port) {}

// Unkeyed routes records that have no key. It keeps those of one sender together,
// and so in order, unless that would leave receivers without work or Spread is set.
// Then it deals batches to the receivers in turn.
type Unkeyed[T any] struct {
	Records *codec.Codec[T]
	Spread  bool
	spare   sync.Pool
}

// Sender implements Route.
func (r *Unkeyed[T]) Sender(c *Chain, _ Identity, out Outlet) Port {
	o, next := newOutbox(c, out, &r.spare, scale(r.Records)), c.Subtask%out.Receivers
	if !r.Spread && out.Receivers <= c.Parallelism {
		return emit[T](func(record T) { o.add(next, record) })
	}
	started := false
	return emit[T](func(record T) {
		if started && o.lanes[next].filling == nil {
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
	h.chain.pass(input)
	return false
}

func (plainHead[T]) waiting() bool { return false }
func (plainHead[T]) place() string { return "" }

// ToAll sends every record to every receiver.
type ToAll[T any] struct {
	Records *codec.Codec[T]
	spare   sync.Pool
}

// Sender implements Route.
func (r *ToAll[T]) Sender(c *Chain, receiver Identity, out Outlet) Port {
	o, ports := newOutbox(c, out, &r.spare, scale(r.Records)), make([]Port, out.Receivers)
	for i := range ports {
		ports[i] = emit[T](func(record T) { o.add(i, record) })
	}
	return emit[T](fanOut(c, receiver, r.Records, ports))
}

// Receiver implements Route. Only a keyed operator takes a broadcast.
func (*ToAll[T]) Receiver(*Chain, Port) {}
