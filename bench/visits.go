package bench

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/weir-io/weir/jobs"
)

// visit is the record of the everyday workloads.
type visit struct {
	User, Page string
	ID, Amount uint64
	Time       jobs.Time
}

const (
	pages      = 200
	firstVisit = jobs.Time(1_700_000_000_000)
)

// newVisit returns event i. It allocates both strings, as a decoder would.
// Its time gives the average user one visit a second, however many users there are.
func newVisit(i uint64, e event, users uint64) visit {
	return visit{User: userName(e.Key), Page: pageName(e.Amount % pages), ID: i, Amount: e.Amount, Time: firstVisit + jobs.Time(i*1000/users)}
}

// userName has the form of a UUID.
func userName(key uint64) string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], splitmix64(key))
	name := []byte("00000000-0000-4000-8000-000000000000")
	hex.Encode(name, id[:4])
	hex.Encode(name[28:], id[4:])
	return string(name)
}

func pageName(page uint64) string {
	name := []byte("/products/000")
	name[10] += byte(page / 100)
	name[11] += byte(page / 10 % 10)
	name[12] += byte(page % 10)
	return string(name)
}

// tail returns the last eight bytes of a name, which stand for it in a checksum.
func tail(name string) uint64 { return binary.BigEndian.Uint64([]byte(name[len(name)-8:])) }

func userOf(v visit) string { return v.User }

// visitEnds is ends for the everyday workloads.
func visitEnds(j *jobs.Job) (jobs.Stream[visit], jobs.Sink[result]) {
	rate := rateFlag(j)
	events, sink := generatorAndSink[visit](j, nil)
	return jobs.From(j, "visits", visitSource{events}, jobs.Rate(*rate)), jobs.ExactlyOnce(sink)
}

// inEventTime delays the watermark by 1 ms, so that a session is still open for a visit that comes exactly one gap later.
func inEventTime(visits jobs.Stream[visit]) jobs.Stream[visit] {
	return visits.WithEventTime(func(v visit) jobs.Time { return v.Time }, jobs.Watermarks{Delay: time.Millisecond})
}

// visitSource divides the events by key, as a topic does: split s has those with key % splits == s.
// So each user's visits arrive in order at any parallelism. A position is the next i to consider.
type visitSource struct{ *generator[visit] }

func (s visitSource) Open(_ context.Context, task jobs.Task) (jobs.Reader[visit, uint64], error) {
	return &visitReader{visitSource: s, clock: newClock(s.results, task, s.events)}, nil
}

type visitReader struct {
	visitSource
	clock      *clock
	unfinished []jobs.Split[uint64]
}

func (r *visitReader) Add(_ context.Context, split jobs.Split[uint64]) error {
	r.unfinished = append(r.unfinished, split)
	return nil
}

func (r *visitReader) Read(_ context.Context, b *jobs.Batch[visit, uint64]) error {
	if len(r.unfinished) == 0 {
		return cmp.Or(r.clock.stop(), io.EOF)
	}
	split := &r.unfinished[0]
	number, err := strconv.ParseUint(split.ID, 10, 64)
	if err != nil {
		return err
	}
	records := slices.Grow(b.Records, b.Limit)
	splits := newModulus(r.splits)
	i := split.Position
	end := min(r.events, i+2*uint64(b.Limit)*r.splits) // returns even if the split has no keys
	for ; i < end && len(records) < b.Limit; i++ {
		e := draw(splitmix64(i), r.keys)
		if splits.of(e.Key) == number {
			records = append(records, newVisit(i, e, r.keys.divisor))
		}
	}
	split.Position = i
	b.Split = split.ID
	b.Records = records
	b.Position = i
	if i >= r.events {
		b.Finished = true
		r.unfinished = r.unfinished[1:]
	}
	return r.clock.count(uint64(len(records)))
}

func (r *visitReader) Close() error { return nil }
