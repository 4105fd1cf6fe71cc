package operator

import (
	"cmp"
	"context"

	"github.com/weir-io/weir/keygroups"
)

// This file has what jobtest needs to replace a job's sources and sinks, and to inspect its state.

// AdvanceWatermark moves a split's watermark as a record would. It is for the chain's goroutine.
func (f *Feed) AdvanceWatermark(split string, watermark int64) {
	f.move(f.activate(split), progress{watermark: watermark})
}

// MarkIdle makes a split idle. It is for the chain's goroutine.
func (f *Feed) MarkIdle(split string) { f.markIdle(split) }

// Diverter replaces a sink's destination. The Spec of every sink implements it.
type Diverter interface {
	// Divert returns a sink for the same record type that passes each record to keep and writes nothing.
	Divert(keep func(record any)) Spec
}

// Divert implements Diverter.
func (s *Sink[T]) Divert(keep func(record any)) Spec {
	return s.writingTo(func(record *T) error {
		keep(*record)
		return nil
	})
}

// writingTo returns a sink for the same record type whose destination is a function.
func (s *Sink[T]) writingTo(write func(*T) error) Spec {
	writer := Writer[T]{
		Write: func(_ context.Context, records []T) error {
			for i := range records {
				if err := write(&records[i]); err != nil {
					return err
				}
			}
			return nil
		},
		Prepare: func(context.Context, uint64) ([]byte, error) { return nil, nil },
	}
	return &Sink[T]{Input: s.Input, Open: func(*Env, string) (Writer[T], error) { return writer, nil }}
}

// Delivery is a batch, and the input channel on which it came.
type Delivery struct {
	Channel int
	Batch   Batch
}

// RunUntilIdle processes an inbox, waits for the chain's asynchronous calls, and sends its output on. It is for a caller
// that drives all of a job's chains on one goroutine. Env.Wake must signal woken.
func (c *Chain) RunUntilIdle(inbox []Delivery, woken <-chan struct{}) error {
	for {
		switch ready, err := c.Work(); {
		case err != nil:
			return err
		case ready && len(inbox) > 0:
			c.Offer(inbox[0].Channel, inbox[0].Batch)
			inbox = inbox[1:]
		case ready && !c.head.hasPendingOutput():
			_, err := c.Maintain()
			return cmp.Or(err, c.Flush())
		default:
			<-woken
			if _, err := c.Maintain(); err != nil {
				return err
			}
		}
	}
}

// KeyedBy is the head of a chain whose keys have type K.
type KeyedBy[K any] interface {
	// At selects a key, and calls use with the context that the job's functions receive. It does nothing if another
	// subtask owns the key.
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
		h.chain.clearTime()
		use(h.funcs.Context)
		h.store.FinishKey()
		h.betweenKeys()
	})
}
