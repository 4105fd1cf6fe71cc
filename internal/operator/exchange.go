package operator

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
)

// Outlet is the channels from one subtask to all the subtasks of the next chain.
type Outlet struct {
	Receivers int
	// Send hands over a batch. It never blocks.
	Send func(receiver int, b Batch)
}

// Route is how records cross from one chain to another, with their type hidden.
type Route interface {
	// Sender adds the sending end to a chain, and returns the port that feeds it.
	Sender(c *Chain, receiver Identity, out Outlet) Port
	// Receiver makes a chain take this route's batches, given what Build returned for its head.
	Receiver(c *Chain, head Port)
}

// batchLen is the number of elements of type E in a full batch.
func batchLen[E any](c *Chain) int {
	return min(max(c.BatchBytes/(int(reflect.TypeFor[E]().Size())+8), 4), 4096)
}

type row[K, T any] struct {
	key    K
	record T
}

// keyedBatch carries each record's key and hash, so that the job's key function
// runs once and the two ends cannot disagree about it.
type keyedBatch[K, T any] struct {
	hashes []uint64
	rows   []row[K, T]
	route  *ByKey[K, T]
}

func (b *keyedBatch[K, T]) Len() int { return len(b.rows) }

func (b *keyedBatch[K, T]) release() {
	b.hashes, b.rows = b.hashes[:0], b.rows[:0]
	b.route.spare.Put(b)
}

// ByKey routes each record to the subtask that owns its key's group.
type ByKey[K, T any] struct {
	Key   *codec.Key[K]
	KeyOf func(T) K
	spare sync.Pool
}

type keySender[K, T any] struct {
	*ByKey[K, T]
	chain    *Chain
	receiver Identity
	out      Outlet
	owners   []uint16 // by key group
	filling  []*keyedBatch[K, T]
	size     int
	key      K
	scratch  []byte
}

// Sender implements Route.
func (r *ByKey[K, T]) Sender(c *Chain, receiver Identity, out Outlet) Port {
	s := &keySender[K, T]{
		ByKey: r, chain: c, receiver: receiver, out: out, size: batchLen[row[K, T]](c),
		owners: make([]uint16, c.Groups.Count()), filling: make([]*keyedBatch[K, T], out.Receivers),
	}
	for group := range s.owners {
		s.owners[group] = uint16(c.Groups.Owner(group, out.Receivers))
	}
	c.flushers = append(c.flushers, func() {
		for receiver, b := range s.filling {
			if b != nil {
				s.send(receiver)
			}
		}
	})
	groups, isWord := c.Groups, r.Key.IsWord()
	return emit[T](func(record T) {
		var hash uint64
		if s.key = r.KeyOf(record); isWord {
			hash = keygroups.HashWord(r.Key.Word(&s.key))
		} else {
			hash = s.hash()
		}
		receiver := int(s.owners[groups.Group(hash)])
		b := s.filling[receiver]
		if b == nil {
			b = s.begin(receiver)
		}
		b.hashes, b.rows = append(b.hashes, hash), append(b.rows, row[K, T]{s.key, record})
		if len(b.rows) == s.size {
			s.send(receiver)
		}
	})
}

func (s *keySender[K, T]) hash() uint64 {
	if !s.Key.Plain() {
		s.Key.Detach(&s.key)
	}
	canonical := s.Key.Bytes(&s.scratch, &s.key)
	if len(canonical) > codec.MaxKeyBytes {
		s.chain.fail(s.receiver, fault.Permanent(fmt.Errorf(
			"key %s takes %d bytes, and the limit is %d; key by a hash of it", printKey(s.key), len(canonical), codec.MaxKeyBytes)))
	}
	return keygroups.Hash(canonical)
}

func (s *keySender[K, T]) begin(receiver int) *keyedBatch[K, T] {
	b, ok := s.spare.Get().(*keyedBatch[K, T])
	if !ok {
		b = &keyedBatch[K, T]{route: s.ByKey, hashes: make([]uint64, 0, s.size), rows: make([]row[K, T], 0, s.size)}
	}
	s.filling[receiver] = b
	return b
}

func (s *keySender[K, T]) send(receiver int) {
	if s.chain.err == nil {
		s.out.Send(receiver, s.filling[receiver])
	}
	s.filling[receiver] = nil
}

// Receiver implements Route. A keyed operator is a head already.
func (*ByKey[K, T]) Receiver(*Chain, Port) {}

// RoundRobin deals whole batches to the receivers in turn.
type RoundRobin[T any] struct{}

type plainBatch[T any] []T

func (b plainBatch[T]) Len() int { return len(b) }

// Sender implements Route.
func (RoundRobin[T]) Sender(c *Chain, _ Identity, out Outlet) Port {
	var filling plainBatch[T]
	size, next := batchLen[T](c), c.Subtask
	send := func() {
		if len(filling) > 0 {
			out.Send(next%out.Receivers, filling)
			filling, next = make(plainBatch[T], 0, len(filling)), next+1
		}
	}
	c.flushers = append(c.flushers, send)
	return emit[T](func(record T) {
		if filling = append(filling, record); len(filling) == size {
			send()
		}
	})
}

// Receiver implements Route.
func (RoundRobin[T]) Receiver(c *Chain, head Port) {
	c.head = plainHead[T]{c, head.(emit[T])}
}

type plainHead[T any] struct {
	chain *Chain
	next  emit[T]
}

func (h plainHead[T]) process(b Batch) {
	for _, record := range b.(plainBatch[T]) {
		if h.next(record); h.chain.err != nil {
			return
		}
	}
}

func (plainHead[T]) place() string { return "" }
