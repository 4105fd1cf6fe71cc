package operator

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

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

// Rejected is a record that a source could not use. jobs.Rejected has the same fields.
type Rejected struct {
	Split, Position string
	Bytes           []byte
	Cause           string
}

// SourceBatch is consecutive records of one split, and the position after them.
type SourceBatch[T any] struct {
	envelope
	Split             string
	Records           []T
	Rejected          []Rejected
	Position          []byte
	Finished, Backlog bool
	spare             *sync.Pool
}

func (b *SourceBatch[T]) release() {
	if b.spare != nil {
		b.spare.Put(b)
	}
}

// Watermarks is how a source derives event time. All are milliseconds.
type Watermarks struct {
	Delay int64
	// Idle and MaxAhead are 0 for never and for no limit.
	Idle, MaxAhead int64
}

// Source is an operator that reads splits. R is the job's type for a Rejected.
type Source[T, R any] struct {
	Splitter
	Output *codec.Codec[T]
	Open   func(env *Env) (Reader[T], error)
	Pace   Pace
	// TimeOf is nil unless the records have event time.
	TimeOf func(T) int64
	Watermarks
	// Skip lets rejected records pass even if nothing consumes them.
	Skip       bool
	AsRejected func(Rejected) R
	spare      sync.Pool
}

// Build implements Spec.
func (s *Source[T, R]) Build(c *Chain, id Identity, consumers Consumers) Port {
	f := newFeed(c, id, time.Duration(s.Idle)*time.Millisecond)
	var reader Reader[T]
	f.open = func() (err error) {
		if reader, err = s.Open(&c.Env); err == nil {
			f.close = reader.Close
		}
		return err
	}
	f.add = func(split string, position []byte) error { return reader.Add(c.Context, split, position) }
	most := s.Pace.limit(batchLen[T](c))
	limit, weigh := most, scale(s.Output)
	if weigh != nil {
		limit = min(most, 16) // until it is known how heavy the records are
	}
	f.read = func() (reading, error) {
		b, ok := s.spare.Get().(*SourceBatch[T])
		if !ok {
			b = &SourceBatch[T]{Records: make([]T, 0, most)}
		}
		*b = SourceBatch[T]{Records: b.Records[:0]}
		err := reader.Read(c.Context, limit, b)
		if b.spare = &s.spare; err != nil || b.Split == "" && len(b.Records)+len(b.Rejected) == 0 {
			b.release()
			return reading{}, err
		}
		if n := len(b.Records); weigh != nil && n > 0 {
			limit = min(max(8*c.BatchBytes/(weigh(&b.Records[0])+weigh(&b.Records[n-1])+1), 1), most)
		}
		return reading{batch: b.Sealed(), split: b.Split, records: len(b.Records), finished: b.Finished, backlog: b.Backlog}, nil
	}
	f.pace = &s.Pace
	c.source, c.running = f, &id
	c.head = &sourceHead[T, R]{
		Source: s, chain: c, feed: f, next: fanOut(c, id, s.Output, consumers[Side{}]),
		rejected: output(c, id, consumers, Side{RejectedSide, reflect.TypeFor[R]()}, codecOf[R]()),
	}
	return nil
}

// Sealed returns the batch as a chain takes it: in one piece, since a position covers all of it.
func (b *SourceBatch[T]) Sealed() Batch {
	b.length = 1
	return b
}

type sourceHead[T, R any] struct {
	*Source[T, R]
	chain    *Chain
	feed     *Feed
	next     func(T)
	rejected func(R)

	split *split // in hand
	index int
}

func (h *sourceHead[T, R]) take(_ *Inlet, offered Batch, _, to int) int {
	if quiet, ok := offered.(*quietSplits); ok {
		h.feed.markIdle(quiet.ids...)
		return to
	}
	b, c := offered.(*SourceBatch[T]), h.chain
	s := h.feed.hold(b.Split)
	if h.split = s; h.TimeOf != nil {
		h.takeTimed(b.Records)
	} else {
		for h.index = 0; h.index < len(b.Records); h.index++ {
			if h.next(b.Records[h.index]); c.err != nil {
				return to
			}
		}
	}
	h.split = nil
	for _, r := range b.Rejected {
		r.Split = b.Split
		h.reject(r)
	}
	s.position, s.records = b.Position, s.records+uint64(len(b.Records))
	if c.Counts.Read.Add(uint64(len(b.Records))); b.Finished {
		h.feed.markIdle(b.Split)
	}
	return to
}

// takeTimed moves the watermark after each record, so that the record itself is judged by the one before.
func (h *sourceHead[T, R]) takeTimed(records []T) {
	c, s, horizon := h.chain, h.split, int64(EndOfTime)
	if h.MaxAhead > 0 {
		horizon = Later(c.Now(), h.MaxAhead)
	}
	for h.index = 0; h.index < len(records) && c.err == nil; h.index++ {
		t := h.TimeOf(records[h.index])
		if t > horizon {
			h.rejectAhead(records[h.index], t)
			continue
		}
		c.time = t
		h.next(records[h.index])
		if watermark := Later(t, -h.Delay-1); watermark > s.input.watermark {
			h.feed.move(s, progress{watermark: watermark})
		}
	}
}

func (h *sourceHead[T, R]) rejectAhead(record T, t int64) {
	h.reject(Rejected{
		Split: h.split.id, Position: fmt.Sprintf("%s: record %d", h.split.id, h.ordinal()), Bytes: fmt.Appendf(nil, "%+v", record),
		Cause: fmt.Sprintf("its time, %s, is more than %s ahead of the clock, and would make the records after it late",
			time.UnixMilli(t).UTC().Format(time.RFC3339), time.Duration(h.MaxAhead)*time.Millisecond),
	})
}

func (h *sourceHead[T, R]) reject(r Rejected) {
	switch h.chain.Counts.Rejected.Add(1); {
	case h.rejected != nil:
		h.chain.untimed()
		h.rejected(h.AsRejected(r))
	case !h.Skip:
		h.chain.failAnywhere(h.feed.id, fault.Permanent(fmt.Errorf("%s: %s; mend or remove the record", r.Position, r.Cause)))
	}
}

func (h *sourceHead[T, R]) ordinal() uint64 { return h.split.records + uint64(h.index) + 1 }

func (h *sourceHead[T, R]) place() string {
	if h.split == nil {
		return ""
	}
	return fmt.Sprintf("record %d of split %q of %q", h.ordinal(), h.split.id, h.feed.id.UID)
}

func (*sourceHead[T, R]) advance(progress) bool { return false }
func (*sourceHead[T, R]) waiting() bool         { return false }
