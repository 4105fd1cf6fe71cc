package operator

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Splitter is a Spec that is a source.
type Splitter interface {
	// Splits lists the splits that exist now, and says whether more may appear.
	Splits(ctx context.Context) (ids []string, more bool, err error)
}

// Reader is one subtask's reader of a source, with positions encoded.
type Reader[T any] interface {
	// Add takes a split. Its position is nil unless it is restored.
	Add(ctx context.Context, split string, position []byte) error
	Read(ctx context.Context, limit int, b *SourceBatch[T]) error
	Close() error
}

// SourceBatch is consecutive records of one split, and the position after them.
type SourceBatch[T any] struct {
	Split    string
	Records  []T
	Position []byte
	Skipped  int
}

// Len implements Batch.
func (b *SourceBatch[T]) Len() int { return len(b.Records) }

// Source is an operator that reads splits.
type Source[T any] struct {
	Splitter
	Output *codec.Codec[T]
	Open   func(env *Env) (Reader[T], error)
	Pace   Pace
	spare  sync.Pool
}

// Feed is the reading half of a source's subtask. Once the chain is open, it is
// used from a goroutine of its own, and its batches are given to Chain.Process.
type Feed struct {
	// Records and Skipped count what the chain has processed in this attempt.
	Records, Skipped atomic.Uint64

	id    Identity
	open  func() error
	add   func(split string, position []byte) error
	read  func() (Batch, error)
	close func() error
	added map[string]bool
	done  map[string]Item // the chain's: how far each split has been processed
}

// Feed returns the reading half of the chain's source, or nil if its head is no source.
func (c *Chain) Feed() *Feed { return c.source }

// Build implements Spec.
func (s *Source[T]) Build(c *Chain, id Identity, consumers []Port) Port {
	f := &Feed{id: id, added: map[string]bool{}, done: map[string]Item{}}
	var reader Reader[T]
	f.open = func() (err error) {
		if reader, err = s.Open(&c.Env); err == nil {
			f.close = reader.Close
		}
		return err
	}
	f.add = func(split string, position []byte) error { return reader.Add(c.Context, split, position) }
	limit := s.Pace.limit(batchLen[T](c))
	f.read = func() (Batch, error) {
		b, ok := s.spare.Get().(*SourceBatch[T])
		if !ok {
			b = &SourceBatch[T]{Records: make([]T, 0, limit)}
		}
		*b = SourceBatch[T]{Records: b.Records[:0]}
		if err := reader.Read(c.Context, limit, b); err != nil {
			return nil, err
		}
		if b.Split == "" && len(b.Records) == 0 {
			s.spare.Put(b)
			return nil, nil
		}
		if !f.added[b.Split] {
			return nil, fault.Permanent(fmt.Errorf("its reader returned records of split %q, which it was not given", b.Split))
		}
		return b, s.Pace.wait(c.Context, len(b.Records))
	}
	c.source, c.running = f, &id
	c.head = &sourceHead[T]{Source: s, chain: c, feed: f, next: fanOut(c, id, s.Output, consumers)}
	return nil
}

// Open opens the reader, and gives it the splits that the attempt starts with.
// One that was not restored has a nil Value.
func (f *Feed) Open(splits []Item) error {
	if err := f.guard(f.open); err != nil {
		return err
	}
	for _, split := range splits {
		if split.Value != nil {
			f.done[split.ID] = split
		}
		if err := f.Add(split); err != nil {
			return err
		}
	}
	return nil
}

// Add gives the reader another split.
func (f *Feed) Add(split Item) error {
	f.added[split.ID] = true
	return f.guard(func() error { return f.add(split.ID, split.Value) })
}

// Read returns the next batch. That is nil if there is none just now, or if all
// the splits have ended.
func (f *Feed) Read() (b Batch, ended bool, err error) {
	if len(f.added) == 0 {
		return nil, true, nil
	}
	err = f.guard(func() (err error) {
		b, err = f.read()
		if ended = err == io.EOF; ended { //nolint:errorlint // a wrapped EOF is some broken connection's
			return nil
		}
		return err
	})
	return b, ended, err
}

// Close closes the reader, if it was opened.
func (f *Feed) Close() error {
	if f.close == nil {
		return nil
	}
	return f.guard(f.close)
}

func (f *Feed) guard(run func() error) error {
	if err := Guard(run); err != nil {
		return fmt.Errorf("%s: %w", f.id, err)
	}
	return nil
}

func (f *Feed) positions() Items {
	return Items{UID: f.id.UID, State: SplitsState, Items: slices.Collect(maps.Values(f.done))}
}

type sourceHead[T any] struct {
	*Source[T]
	chain *Chain
	feed  *Feed
	next  func(T)
	batch *SourceBatch[T]
	index int
}

func (h *sourceHead[T]) process(batch Batch) {
	b := batch.(*SourceBatch[T])
	h.batch = b
	for i := range b.Records {
		h.index = i
		if h.next(b.Records[i]); h.chain.err != nil {
			return
		}
	}
	h.batch = nil
	f := h.feed
	f.done[b.Split] = Item{ID: b.Split, Value: b.Position, Records: f.done[b.Split].Records + uint64(len(b.Records))}
	f.Records.Add(uint64(len(b.Records)))
	f.Skipped.Add(uint64(b.Skipped))
	h.spare.Put(b)
}

func (h *sourceHead[T]) place() string {
	if h.batch == nil {
		return ""
	}
	split := h.batch.Split
	return fmt.Sprintf("record %d of split %q of %q", h.feed.done[split].Records+uint64(h.index)+1, split, h.feed.id.UID)
}
