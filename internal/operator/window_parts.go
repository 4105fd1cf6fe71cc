package operator

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// A window that collects its records spills them to a part when they reach either limit.
const (
	partRecords = 256
	partBytes   = 1 << 20
)

// encodedParts holds the records that large windows have spilled, so that they can be evicted from memory. A part is an
// encoded value of the windows' state, and its order identifies its window. A nil *encodedParts has no parts.
type encodedParts struct {
	local *Local
	parts *store.Collection[string]
}

func newEncodedParts(l *Local, state *store.State) *encodedParts {
	return &encodedParts{l, store.NewCollection(l.core.store, state, store.Shape{Kind: store.Parts, Slot: 1, Encoded: true}, codecOf[string]())}
}

// add stores a part. err is the error from encoding it, and if it is set the chain fails instead.
func (e *encodedParts) add(order int64, part []byte, err error) {
	if err == nil && len(part) > store.MaxValueBytes {
		err = fmt.Errorf("%d of its records take %d bytes, and the limit is %d", partRecords, len(part), store.MaxValueBytes)
	}
	if err != nil {
		e.local.fail(fault.Permanent(fmt.Errorf("state %q: %w", e.parts.Name(), err)))
		return
	}
	e.parts.Insert(order, string(part), 0)
}

// load adds a part of a snapshot.
func (e *encodedParts) load(order int64, part []byte) error {
	if e == nil {
		return errors.New("it holds collected records, and the window no longer collects them")
	}
	e.add(order, part, nil)
	return nil
}

// hasAny reports whether there are parts with orders from first to last.
func (e *encodedParts) hasAny(first, last int64) bool {
	if e == nil {
		return false
	}
	_, parts := e.parts.From(first)
	return len(parts) > 0 && parts[0].Order <= last
}

func (e *encodedParts) each(first, last int64, visit func([]byte) error) error {
	for p, parts := e.parts.From(first); len(parts) > 0 && parts[0].Order <= last; p, parts = e.parts.Next(p) {
		for i := 0; i < len(parts) && parts[i].Order <= last; i++ {
			if err := visit([]byte(parts[i].Value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropThrough removes the parts whose order is at most the given one.
func (e *encodedParts) dropThrough(order int64) {
	if e != nil {
		e.parts.DeleteThrough(order)
	}
}

// enableSpilling sets up the parts of windows that collect their records. accOf finds the records in a value of their
// state.
func enableSpilling[In, Acc, P any](w *windowing[In, Acc], state *store.State, values *codec.Codec[P], accOf func(*P) *Acc) {
	if !w.Collects {
		return
	}
	w.parts = newEncodedParts(w.local, state)
	w.mergePart = func(into *Acc, encoded []byte) error {
		var part P
		if err := values.Decode(encoded, &part); err != nil {
			return fault.Permanent(err)
		}
		return w.Merge(into, *accOf(&part))
	}
}

// isFull reports whether a window should spill its records. It assumes that all are as large as the last one added.
func (w *windowing[In, Acc]) isFull(acc *Acc, last In) bool {
	count := w.Len(acc)
	w.lastRecord = last
	return count >= partRecords || count*w.records.Footprint(&w.lastRecord) >= partBytes
}

// spill stores part, which holds the records of acc, and then empties acc.
func spill[Acc, P any](parts *encodedParts, order int64, values *codec.Codec[P], part P, acc *Acc) {
	encoded, err := values.Append(nil, &part)
	parts.add(order, encoded, err)
	var none Acc
	*acc = none
}

// withParts returns the records of the parts with orders from first to last, followed by those of acc.
func (w *windowing[In, Acc]) withParts(acc *Acc, first, last int64) (*Acc, error) {
	if !w.parts.hasAny(first, last) {
		return acc, nil
	}
	all := new(Acc)
	if err := w.parts.each(first, last, func(part []byte) error { return w.mergePart(all, part) }); err != nil {
		return acc, err
	}
	return all, w.Merge(all, *acc)
}
