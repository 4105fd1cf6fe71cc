package operator

import (
	"context"
	"reflect"
	"strconv"

	"github.com/weir-io/weir/internal/codec"
)

// This file has what a comparison needs to read a job's sources apart from their chains, and to keep what its sinks are given.

// Detachable is a source that can be read apart from its chain. The Spec of every source implements it.
type Detachable interface {
	// OpenDetached opens a reader for all of the source's splits.
	OpenDetached(env Env) (*DetachedReader, error)
}

// DetachedReader is a Reader with its type hidden. It never calls the reader's Listener.
type DetachedReader struct {
	// Add takes a split, whose position is nil unless it is restored. Locate must come before it, if the split has an address.
	Add    func(ctx context.Context, split string, position []byte) error
	Locate func(split string, address []byte) error
	// Read keeps to the source's rate.
	Read  func(ctx context.Context, limit int) (DetachedBatch, error)
	Close func() error
	// Pauser and Compared are nil if the reader has no use for them.
	Pauser   Pauser
	Compared Listener
}

// comparisonWrapper is a Reader that wraps a job's reader.
type comparisonWrapper interface {
	// ComparisonListener returns nil if the wrapped reader has none.
	ComparisonListener() Listener
}

// DetachedBatch is what one Read has returned. Its Split is "" if there was nothing to read.
type DetachedBatch struct {
	Split    string
	Records  []DetachedRecord
	Position []byte
	Finished bool
}

// DetachedRecord is one record, which may be malformed, as a batch for the source's chain.
type DetachedRecord struct {
	Batch Batch
	// Bytes estimates the memory that it holds.
	Bytes int
}

// OpenDetached implements Detachable.
func (s *Source[T, R]) OpenDetached(env Env) (*DetachedReader, error) {
	env.aligned = true // so that the reader expects its splits to be paused
	reader, err := s.Open(&env)
	if err != nil {
		return nil, err
	}
	d := &DetachedReader{Add: reader.Add, Close: reader.Close}
	if locator, ok := reader.(Locator); ok {
		d.Locate = locator.Locate
	}
	if wrapper, ok := reader.(pauserWrapper); ok {
		d.Pauser = wrapper.Pauser()
	}
	if wrapper, ok := reader.(comparisonWrapper); ok {
		d.Compared = wrapper.ComparisonListener()
	}
	d.Read = func(ctx context.Context, limit int) (DetachedBatch, error) {
		var b SourceBatch[T]
		if err := reader.Read(ctx, s.Rate.limit(limit), &b); err != nil {
			return DetachedBatch{}, err
		}
		read := DetachedBatch{Split: b.Split, Records: s.separate(&b), Position: b.Position, Finished: b.Finished}
		return read, s.Rate.wait(ctx, len(b.Records))
	}
	return d, nil
}

// separate returns a batch's records one by one. A malformed one takes its place among them by its ID, so that the order
// does not depend on where the reader has ended its batches. If the ID does not tell, it comes last.
func (s *Source[T, R]) separate(b *SourceBatch[T]) (records []DetachedRecord) {
	overhead := int(reflect.TypeFor[SourceBatch[T]]().Size() + reflect.TypeFor[T]().Size())
	rejected := b.Rejected
	takeRejected := func() {
		one := &SourceBatch[T]{Split: b.Split, Rejected: rejected[:1]}
		records = append(records, DetachedRecord{one.AsBatch(), overhead + len(rejected[0].Bytes) + len(rejected[0].Cause)})
		rejected = rejected[1:]
	}
	for i := range b.Records {
		one := &SourceBatch[T]{Split: b.Split, Records: b.Records[i : i+1]}
		if len(b.Offsets) > 0 {
			one.Offsets = b.Offsets[i : i+1]
			for len(rejected) > 0 && rejected[0].precedes(b.Offsets[i]) {
				takeRejected()
			}
		}
		records = append(records, DetachedRecord{one.AsBatch(), overhead + s.Output.Footprint(&b.Records[i])})
	}
	for len(rejected) > 0 {
		takeRejected()
	}
	return records
}

func (r Rejected) precedes(offset int64) bool {
	own, err := strconv.ParseInt(r.ID, 10, 64)
	return err == nil && own < offset
}

// Capturable is a sink whose records can be kept in the place of being written. The Spec of every sink implements it.
type Capturable interface {
	// Capture returns a sink that opens no destination, and passes the encoding of each record to keep.
	Capture(keep func(encoded []byte) error) Spec
	// Records returns the type of its records, and their schema.
	Records() (reflect.Type, *codec.Schema)
}

// Capture implements Capturable.
func (s *Sink[T]) Capture(keep func(encoded []byte) error) Spec {
	var encoded []byte
	return s.writingTo(func(record *T) (err error) {
		if encoded, err = s.Input.Append(encoded[:0], record); err != nil {
			return err
		}
		return keep(encoded)
	})
}

// Records implements Capturable.
func (s *Sink[T]) Records() (reflect.Type, *codec.Schema) {
	return reflect.TypeFor[T](), s.Input.Schema()
}

// AppendTimerKey appends the key whose timer or window the chain is firing just now. It reports false if there is none.
func (c *Chain) AppendTimerKey(dst []byte) ([]byte, bool) {
	k := c.keyed
	if k == nil || !k.eventTime.firing && !k.processingTime.firing {
		return dst, false
	}
	return k.store.AppendKey(dst), true
}

// HasProgress reports whether a batch between two chains moves the watermark of its channel.
func HasProgress(b Batch) bool { return len(b.header().marks) > 0 }
