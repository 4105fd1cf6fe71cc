package operator

import (
	"context"

	"github.com/weir-io/weir/keygroups"
)

// This file is what jobtest needs to stand in for a job's sources and sinks, and to look at its state.

// AdvanceWatermark moves a split's watermark as a record would. It is for the chain's goroutine.
func (f *Feed) AdvanceWatermark(split string, watermark int64) {
	f.move(f.hold(split), progress{watermark: watermark})
}

// MarkIdle makes a split idle. It is for the chain's goroutine.
func (f *Feed) MarkIdle(split string) { f.markIdle(split) }

// Diverter is a Spec that is a sink.
type Diverter interface {
	// Divert returns a sink of the same type that only gives its records to keep.
	Divert(keep func(record any)) Spec
}

// Divert implements Diverter.
func (s *Sink[T]) Divert(keep func(record any)) Spec {
	writer := Writer[T]{
		Write: func(_ context.Context, records []T) error {
			for _, record := range records {
				keep(record)
			}
			return nil
		},
		Prepare: func(context.Context, uint64) ([]byte, error) { return nil, nil },
	}
	return &Sink[T]{Input: s.Input, Open: func(*Env, string) (Writer[T], error) { return writer, nil }}
}

// Waiting reports whether the chain owes output for records that it has taken. If so it will call Wake.
func (c *Chain) Waiting() bool { return c.head.waiting() }

// KeyedBy is the head of a chain whose keys have type K.
type KeyedBy[K any] interface {
	// At calls use with the argument that the job's functions take, open at a key, if this subtask owns the key.
	At(key K, use func(context any)) error
}

// HeadKeyedBy returns the chain's head, if it has keys of type K.
func HeadKeyedBy[K any](c *Chain) (KeyedBy[K], bool) {
	h, ok := c.head.(KeyedBy[K])
	return h, ok
}

func (h *keyedHead[C, K, In]) At(key K, use func(context any)) error {
	return h.chain.step(func() {
		canonical := h.scope.codec.Bytes(&h.canonical, &key)
		hash := keygroups.Hash(canonical)
		if !h.owned.Contains(h.chain.Groups.Group(hash)) {
			return
		}
		h.store.Select(hash, canonical)
		h.atKey = true
		h.chain.untimed()
		use(h.funcs.Context)
		h.store.FinishKey()
		h.rest()
	})
}
