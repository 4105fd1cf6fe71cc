package manual

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/weir-io/weir/jobs"
)

// Countdowns has a split for each of its numbers, and counts down from it to 1.
type Countdowns map[string]int

func (s Countdowns) Splits(context.Context) (ids []string, more bool, err error) {
	return slices.Sorted(maps.Keys(s)), false, nil
}

func (s Countdowns) Open(context.Context, jobs.Task) (jobs.Reader[int, int], error) {
	return &countdownReader{from: s}, nil
}

type countdownReader struct {
	from   Countdowns
	splits []jobs.Split[int] // a position is the next number
}

func (r *countdownReader) Add(_ context.Context, split jobs.Split[int]) error {
	if !split.Restored {
		split.Position = r.from[split.ID]
	}
	r.splits = append(r.splits, split)
	return nil
}

func (r *countdownReader) Read(_ context.Context, b *jobs.Batch[int, int]) error {
	if len(r.splits) == 0 {
		return io.EOF
	}
	s := &r.splits[0]
	for ; s.Position > 0 && len(b.Records) < b.Limit; s.Position-- {
		b.Records = append(b.Records, s.Position)
	}
	if b.Split, b.Position, b.Finished = s.ID, s.Position, s.Position == 0; b.Finished {
		r.splits = r.splits[1:]
	}
	return nil
}

func (*countdownReader) Close() error { return nil }

type printer struct{ *bufio.Writer }

func (p printer) Write(_ context.Context, numbers []int) (err error) {
	for _, n := range numbers {
		_, err = fmt.Fprintln(p.Writer, n) // a bufio.Writer keeps its first error
	}
	return err
}

func (p printer) Flush(context.Context) error { return p.Writer.Flush() }
func (p printer) Close() error                { return nil }

func Launch(j *jobs.Job) {
	sink := jobs.AtLeastOnce(func(context.Context, jobs.Task) (jobs.Writer[int], error) {
		return printer{bufio.NewWriter(os.Stdout)}, nil
	})
	jobs.From(j, "numbers", Countdowns{"short": 3, "long": 5000}).To("output", sink).Parallelism(1)
}

// Parcel is a transaction that holds its own records, so the checkpoint is what makes them durable.
type Parcel struct {
	URL     string
	Numbers []int
}

// Depot is the URL of a folder on a server, which answers HEAD and takes a PUT for each parcel.
type Depot string

func (d Depot) Open(_ context.Context, t jobs.Task) (jobs.Stager[int, Parcel], error) {
	return &packer{prefix: fmt.Sprintf("%s/%s-%d-%s-%d", d, t.JobID, t.Attempt, url.PathEscape(t.UID), t.Subtask)}, nil
}

// CheckDestination rolls back an upgrade to a mistyped URL, which would otherwise pass its probation.
func (d Depot) CheckDestination(ctx context.Context) error {
	return call(ctx, http.MethodHead, string(d), "")
}

// Commit puts the same body at the same URL however often it is called.
func (Depot) Commit(ctx context.Context, p Parcel) error {
	return call(ctx, http.MethodPut, p.URL, fmt.Sprint(p.Numbers))
}

func call(ctx context.Context, method, address, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s", method, address, reply.Status)
	}
	return nil
}

func (Depot) Abort(context.Context, jobs.Start) error { return nil } // nothing is staged at the server

type packer struct {
	prefix  string
	numbers []int
}

func (p *packer) Write(_ context.Context, numbers []int) error {
	p.numbers = append(p.numbers, numbers...)
	return nil
}

func (p *packer) Prepare(_ context.Context, checkpoint uint64) (Parcel, error) {
	parcel := Parcel{fmt.Sprintf("%s-%d", p.prefix, checkpoint), p.numbers}
	p.numbers = nil
	return parcel, nil
}

func (*packer) Close() error { return nil }

func Deliver(j *jobs.Job) {
	depot := j.Flags.String("depot", "", "put parcels under this `URL`")
	j.Parse("depot")
	jobs.From(j, "numbers", Countdowns{"short": 3, "long": 5000}).To("output", jobs.ExactlyOnce(Depot(*depot)))
}
