package operator

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/codec"
)

// SplitEnumerator lists a source's splits. The Spec of every source implements it.
type SplitEnumerator interface {
	// Splits lists the splits that exist now, and says whether more may appear.
	Splits(ctx context.Context) (ids []string, more bool, err error)
	// StartPositions returns the start positions of splits of new topics.
	StartPositions(ctx context.Context, splits []string) (map[string][]byte, error)
	// Track returns a Tracker to use instead of Splits in this attempt, or nil if the source is not tracked.
	Track(ctx context.Context, uid string, saved []Item) (Tracker, error)
}

// Listener is called with the positions that a source's splits have in a completed checkpoint.
type Listener func(ctx context.Context, splits []Item) error

// Reader is one subtask's reader of a source, with positions encoded.
type Reader[T any] interface {
	// Add takes a split. Its position is nil unless it is restored.
	Add(ctx context.Context, split string, position []byte) error
	Read(ctx context.Context, limit int, b *SourceBatch[T]) error
	// Listener returns nil if the reader has none.
	Listener() Listener
	// Lag returns how far behind the reader is, if it knows. unit is a jobs.LagUnit.
	Lag() (behind int64, unit int, known bool)
	Close() error
}

// pauserWrapper is a Reader that wraps a job's reader.
type pauserWrapper interface {
	// Pauser returns the wrapped reader if that is a Pauser, and otherwise nil.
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
	batchHeader
	Split                         string
	Records                       []T
	Rejected                      []Rejected
	Position                      []byte
	Offsets                       []int64
	Finished, Backlog, Checkpoint bool
	Forget, More                  bool
	hint                          pendingHint
	pool                          *sync.Pool
}

func (b *SourceBatch[T]) release() {
	if b.pool != nil {
		b.pool.Put(b)
	}
}

// Watermarks says how a source derives its watermarks. All fields are in milliseconds.
type Watermarks struct {
	Delay int64
	// An Idle of 0 means that splits never go idle, and a MaxAhead of 0 means no limit.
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
	// CheckTime, if set, returns an error for a time that seems to be in a unit other than milliseconds.
	CheckTime func(int64) error
	Watermarks
	// Skip drops rejected records that nothing consumes, instead of failing the job.
	Skip       bool
	AsRejected func(Rejected) R
	pool       sync.Pool
}

// RateLimiter implements RateLimited.
func (s *Source[T, R]) RateLimiter() *RateLimiter { return &s.Rate }

// RateLimited gives access to a source's rate limiter. The Spec of every source implements it.
type RateLimited interface{ RateLimiter() *RateLimiter }

// Build implements Spec.
func (s *Source[T, R]) Build(c *Chain, id Identity, consumers Consumers) Port {
	f := newFeed(c, id, time.Duration(s.Idle)*time.Millisecond)
	var reader Reader[T]
	f.open = func() (err error) {
		if reader, err = s.Open(&c.Env); err == nil {
			f.close = reader.Close
			f.listener = reader.Listener()
			f.Lag = reader.Lag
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
	weigh := weigherOf(s.Output)
	byTime := newReadLimit(c)
	f.read = func() (readResult, error) {
		b, ok := s.pool.Get().(*SourceBatch[T])
		if !ok {
			b = &SourceBatch[T]{Records: make([]T, 0, most)}
		}
		*b = SourceBatch[T]{Records: b.Records[:0], Offsets: b.Offsets[:0]}
		limit := min(byWeight, byTime.records())
		began := time.Now()
		err := reader.Read(c.Context, limit, b)
		took := time.Since(began)
		byTime.noteRead(len(b.Records) >= limit, took)
		b.pool = &s.pool
		if err != nil || b.Split == "" && len(b.Records)+len(b.Rejected) == 0 {
			b.release()
			f.alignment.noteEmptyRead()
			return readResult{}, err
		}
		b.hint = f.alignment.hintFor(len(b.Records)+len(b.Rejected), limit, b.More, took)
		if n := len(b.Records); weigh != nil && n > 0 {
			byWeight = min(max(8*c.ReadBytes/(weigh(&b.Records[0])+weigh(&b.Records[n-1])+1), 1), most)
		}
		return readResult{batch: b.AsBatch(), split: b.Split, records: len(b.Records), finished: b.Finished, backlog: b.Backlog, forget: b.Forget}, nil
	}
	f.rate = &s.Rate
	c.source = f
	c.running = &id
	head := &sourceHead[T, R]{
		Source: s, chain: c, feed: f, limit: byTime, next: fanOut(c, id, s.Output, consumers[Side{}]),
		rejected: output(c, id, consumers, Side{RejectedSide, reflect.TypeFor[R]()}, codecOf[R]()),
	}
	c.head = head
	if len(consumers[Side{}]) == 1 {
		head.consumer, _ = consumers[Side{}][0].(microBatchPort[T])
	}
	return nil
}

// AsBatch returns b as a Batch of length 1. The chain must process it in one step, since its position covers all its
// records and a barrier must not fall between them.
func (b *SourceBatch[T]) AsBatch() Batch {
	b.length = 1
	return b
}
