package workload

import (
	"context"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/weir-io/weir/jobs"
)

const (
	maxSplits = 4
	// A record's event time is up to disorder before its arrival.
	disorder = 500 * time.Millisecond
)

type record struct {
	Split, Offset, Key int
	Time               jobs.Time
}

// input is splits that grow by a burst of records at a time.
type input struct {
	keys      int
	burstSize int
	period    time.Duration
	splits    []*split
	// ended is when the last burst may have arrived, or zero.
	ended time.Time
}

type split struct {
	firstBurst time.Time
	random     *rand.Rand
	records    []record
}

func newInput(random *rand.Rand) *input {
	in := &input{
		keys:      3 + random.IntN(14),
		burstSize: 1 + random.IntN(4),
		period:    time.Duration(600+random.IntN(900)) * time.Millisecond,
	}
	for range 2 + random.IntN(maxSplits-1) {
		in.splits = append(in.splits, &split{
			firstBurst: time.Now().Add(time.Duration(random.Int64N(int64(in.period)))),
			random:     rand.New(rand.NewPCG(random.Uint64(), 0)),
		})
	}
	return in
}

// arrival returns when a record of a split arrives, unless the input ends before.
func (in *input) arrival(split, offset int) time.Time {
	return in.splits[split].firstBurst.Add(time.Duration(offset/in.burstSize) * in.period)
}

// arrived returns the records that a split has now.
func (in *input) arrived(split int) []record {
	until := in.ended
	if until.IsZero() {
		until = time.Now()
	}
	s := in.splits[split]
	for at := in.arrival(split, len(s.records)); !at.After(until); at = in.arrival(split, len(s.records)) {
		eventTime := at.Add(-time.Duration(s.random.Int64N(int64(disorder))))
		s.records = append(s.records, record{split, len(s.records), s.random.IntN(in.keys), jobs.TimeOf(eventTime)})
	}
	return s.records
}

// source reads the input. A position is the number of records that have been read.
type source struct{ *Workload }

func (s source) Splits(context.Context) (ids []string, more bool, err error) {
	for split := range s.input.splits {
		ids = append(ids, strconv.Itoa(split))
	}
	return ids, false, nil
}

func (s source) Open(context.Context, jobs.Task) (jobs.Reader[record, int], error) {
	return &reader{Workload: s.Workload}, nil
}

type reader struct {
	*Workload
	cursors []*cursor
}

type cursor struct{ split, offset int }

func (r *reader) Add(_ context.Context, s jobs.Split[int]) error {
	split, err := strconv.Atoi(s.ID)
	r.cursors = append(r.cursors, &cursor{split, s.Position})
	return err
}

func (r *reader) Read(ctx context.Context, b *jobs.Batch[record, int]) error {
	if err := r.env.Reach(Reading); err != nil {
		return err
	}
	for {
		wait := r.input.period
		for _, i := range rand.Perm(len(r.cursors)) {
			c := r.cursors[i]
			if unread := r.input.arrived(c.split)[c.offset:]; len(unread) > 0 {
				b.Records = append(b.Records, unread[:min(len(unread), b.Limit, 1+rand.IntN(32))]...)
				c.offset += len(b.Records)
				b.Split = strconv.Itoa(c.split)
				b.Position = c.offset
				return nil
			}
			wait = min(wait, time.Until(r.input.arrival(c.split, c.offset)))
		}
		if len(r.cursors) == 0 || !r.input.ended.IsZero() {
			return io.EOF
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (*reader) Close() error { return nil }
