package operator

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/codec"
)

// SplitEnumerator is a Spec that is a source.
type SplitEnumerator interface {
	// Splits lists the splits that exist now, and says whether more may appear.
	Splits(ctx context.Context) (ids []string, more bool, err error)
	// StartPositions returns the start positions of splits of new topics.
	StartPositions(ctx context.Context, splits []string) (map[string][]byte, error)
	// Track returns what takes the place of Splits in this attempt, or nil if the source is not tracked.
	Track(ctx context.Context, uid string, saved []Item) (Tracker, error)
}

// Listener hears the positions of a source's splits in a completed checkpoint.
type Listener func(ctx context.Context, splits []Item) error

// Reader is one subtask's reader of a source, with positions encoded.
type Reader[T any] interface {
	// Add takes a split. Its position is nil unless it is restored.
	Add(ctx context.Context, split string, position []byte) error
	Read(ctx context.Context, limit int, b *SourceBatch[T]) error
	// Listener returns nil if the reader has none.
	Listener() Listener
	// Lag returns how far it is behind, and in what jobs.LagUnit, if it knows.
	Lag() (behind int64, unit int, known bool)
	Close() error
}

// pauserWrapper is a Reader around a job's own, which may be a Pauser.
type pauserWrapper interface {
	// Pauser returns nil if it is not.
	Pauser() Pauser
}

// Rejected is a record that a source could not use. jobs.Rejected has the same fields.
type Rejected struct {
	Split, Position string
	Bytes           []byte
	Cause, ID       string
}

// SourceBatch is consecutive records of one split, and the position after them.
type SourceBatch[T any] struct {
	envelope
	Split                         string
	Records                       []T
	Rejected                      []Rejected
	Position                      []byte
	Offsets                       []int64
	Finished, Backlog, Checkpoint bool
	Forget, More                  bool
	outlook                       outlook
	spare                         *sync.Pool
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
	SplitEnumerator
	Output *codec.Codec[T]
	Open   func(env *Env) (Reader[T], error)
	Rate   RateLimiter
	// TimeOf is nil unless the records have event time.
	TimeOf func(T) int64
	// CheckTime, if set, says why a time seems to be in another unit than milliseconds.
	CheckTime func(int64) error
	Watermarks
	// Skip lets rejected records pass even if nothing consumes them.
	Skip       bool
	AsRejected func(Rejected) R
	spare      sync.Pool
}

// RateLimiter returns the pace of a source.
func (s *Source[T, R]) RateLimiter() *RateLimiter { return &s.Rate }

// RateLimited is a Spec that is a source.
type RateLimited interface{ RateLimiter() *RateLimiter }

// Build implements Spec.
func (s *Source[T, R]) Build(c *Chain, id Identity, consumers Consumers) Port {
	f := newFeed(c, id, time.Duration(s.Idle)*time.Millisecond)
	var reader Reader[T]
	f.open = func() (err error) {
		if reader, err = s.Open(&c.Env); err == nil {
			f.close, f.listener, f.Lag = reader.Close, reader.Listener(), reader.Lag
			f.locator, _ = reader.(Locator)
			if wrapper, ok := reader.(pauserWrapper); ok {
				f.pauser = wrapper.Pauser()
			}
		}
		return err
	}
	f.add = func(split string, position []byte) error { return reader.Add(c.Context, split, position) }
	most := s.Rate.limit(lengthFor[T](c.ReadBytes))
	byWeight := most
	weigh := scale(s.Output)
	byTime := newReadLimit(c)
	f.read = func() (reading, error) {
		b, ok := s.spare.Get().(*SourceBatch[T])
		if !ok {
			b = &SourceBatch[T]{Records: make([]T, 0, most)}
		}
		*b = SourceBatch[T]{Records: b.Records[:0], Offsets: b.Offsets[:0]}
		limit := min(byWeight, byTime.records())
		began := time.Now()
		err := reader.Read(c.Context, limit, b)
		took := time.Since(began)
		byTime.noteRead(len(b.Records) >= limit, took)
		b.spare = &s.spare
		if err != nil || b.Split == "" && len(b.Records)+len(b.Rejected) == 0 {
			b.release()
			f.alignment.noteEmptyRead()
			return reading{}, err
		}
		b.outlook = f.alignment.outlookOf(len(b.Records)+len(b.Rejected), limit, b.More, took)
		if n := len(b.Records); weigh != nil && n > 0 {
			byWeight = min(max(8*c.ReadBytes/(weigh(&b.Records[0])+weigh(&b.Records[n-1])+1), 1), most)
		}
		return reading{batch: b.Sealed(), split: b.Split, records: len(b.Records), finished: b.Finished, backlog: b.Backlog, forget: b.Forget}, nil
	}
	f.pace = &s.Rate
	c.source = f
	c.running = &id
	head := &sourceHead[T, R]{
		Source: s, chain: c, feed: f, limit: byTime, next: fanOut(c, id, s.Output, consumers[Side{}]),
		rejected: output(c, id, consumers, Side{RejectedSide, reflect.TypeFor[R]()}, codecOf[R]()),
	}
	c.head = head
	if len(consumers[Side{}]) == 1 {
		head.runs, _ = consumers[Side{}][0].(runPort[T])
	}
	return nil
}

// Sealed returns the batch as a chain takes it: in one piece, since a position covers all of it.
func (b *SourceBatch[T]) Sealed() Batch {
	b.length = 1
	return b
}
