package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weir-io/weir/jobs"
)

// account is the state of a key in the rescale workload, and widerAccount what its migration makes of that.
type (
	account struct {
		Count   uint64
		Payload payload
	}
	widerAccount struct {
		Count, Added uint64
		Payload      payload
	}
)

// switching stores an account for each key as fast as it can, and then counts events of random keys at an even rate.
func switching(j *jobs.Job) {
	perSecond := j.Flags.Float64("due", 0, "have `N` events fall due in a second, once each key has had one; 0 for whenever they are read")
	wider := j.Flags.Bool("wider", false, "add a field to the state")
	source, sink := generatorAndSink(j, fillEveryKeyFirst)
	byKey := jobs.KeyBy(jobs.From(j, "events", paced{source, *perSecond}), func(e event) uint64 { return e.Key })
	var results jobs.Stream[result]
	if *wider {
		results = countIn(byKey, func(a *widerAccount) (*uint64, *payload) { return &a.Count, &a.Payload })
	} else {
		results = countIn(byKey, func(a *account) (*uint64, *payload) { return &a.Count, &a.Payload })
	}
	results.To("checksum", jobs.ExactlyOnce(arrivalSink{sink}))
}

const accountState = "account"

func countIn[A account | widerAccount](byKey jobs.KeyedStream[uint64, event], fields func(*A) (*uint64, *payload)) jobs.Stream[result] {
	accounts := jobs.Value[uint64, A](accountState)
	return jobs.Process(byKey, "accounts", func(c *jobs.Context[uint64, result], e event) error {
		a := accounts.Get(c)
		count, content := fields(&a)
		*count++
		*content = payloadOf(e.Key, *count)
		accounts.Set(c, a)
		c.Emit(result{e.Key, *count})
		return nil
	}, accounts)
}

// fillEveryKeyFirst visits every key once, and then draws them at random.
func fillEveryKeyFirst(records []event, next, step uint64, keys keySpace) {
	for i := range records {
		records[i] = event{Key: next}
		if keys.of(next) != next {
			records[i] = draw(splitmix64(next), keys)
		}
		next += step
	}
}

// paced keeps the events that come after each key's first to a rate. It does not make up for time that was lost.
type paced struct {
	*generator[event]
	perSecond float64
}

func (p paced) Open(ctx context.Context, task jobs.Task) (jobs.Reader[event, uint64], error) {
	reader, err := p.generator.Open(ctx, task)
	return &pacedReader{Reader: reader, paced: p, readers: min(float64(task.Parallelism), float64(p.splits))}, err
}

type pacedReader struct {
	jobs.Reader[event, uint64]
	paced   paced
	readers float64
	due     time.Time
}

func (r *pacedReader) Read(ctx context.Context, b *jobs.Batch[event, uint64]) error {
	const batchTime, mostCatchingUp = 2 * time.Millisecond, 20 * time.Millisecond
	perSecond := r.paced.perSecond / r.readers
	if !r.due.IsZero() {
		b.Limit = min(b.Limit, int(perSecond*batchTime.Seconds())+1)
		time.Sleep(time.Until(r.due))
	}
	err := r.Reader.Read(ctx, b)
	if perSecond > 0 && r.paced.keys.of(b.Position) != b.Position {
		if earliest := time.Now().Add(-mostCatchingUp); r.due.Before(earliest) {
			r.due = earliest
		}
		r.due = r.due.Add(time.Duration(float64(len(b.Records)) / perSecond * float64(time.Second)))
	}
	return err
}

// arrivalSink is a checksumSink that also notes when results reach it, to within arrivalStep. It writes that down at
// once, since its worker may be killed.
type arrivalSink struct{ checksumSink }

const arrivalStep = time.Millisecond

func (s arrivalSink) Open(_ context.Context, task jobs.Task) (jobs.Stager[result, partialSum], error) {
	a, err := s.newAdder(task)
	if err != nil {
		return nil, err
	}
	file, err := os.Create(s.results.file(fmt.Sprint(arrivalsPrefix, task.Attempt, "-", task.Subtask)))
	return &arrivals{adder: a, file: file}, err
}

type arrivals struct {
	*adder
	file  *os.File
	noted time.Time
}

func (a *arrivals) Write(ctx context.Context, records []result) error {
	if now := time.Now(); now.Sub(a.noted) >= arrivalStep {
		a.noted = now
		if err := binary.Write(a.file, binary.LittleEndian, now.UnixNano()); err != nil {
			return err
		}
	}
	return a.adder.Write(ctx, records)
}

func (a *arrivals) Close() error { return errors.Join(a.file.Close(), a.adder.Close()) }
