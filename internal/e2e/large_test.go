package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:large"] = largeJob }

type parcel struct {
	N    int64
	Text string
}

const parcelBytes = 2 << 20

var parcels = scaled(300)

func parcelOf(n int64) parcel { return parcel{n, strings.Repeat("x", parcelBytes)} }

// parcelSource is a rationed source that minds the limit of a batch, and nothing else.
type parcelSource struct{ rationed }

type parcelReader struct{ rationedReader }

func (parcelSource) Open(context.Context, jobs.Task) (jobs.Reader[parcel, int64], error) {
	return new(parcelReader), nil
}

func (r *parcelReader) Read(ctx context.Context, b *jobs.Batch[parcel, int64]) error {
	draws := jobs.Batch[draw, int64]{Limit: b.Limit}
	err := r.rationedReader.Read(ctx, &draws)
	for _, d := range draws.Records {
		b.Records = append(b.Records, parcelOf(d.N))
	}
	b.Split = draws.Split
	b.Position = draws.Position
	return err
}

// parcelsFrom makes large records in one of the places where a job can.
func parcelsFrom(j *jobs.Job, maker string) jobs.Stream[parcel] {
	if maker == "source" {
		return jobs.From(j, "draws", parcelSource{1})
	}
	draws := jobs.From(j, "draws", rationed(1)).WithEventTime(timeOfDraw, jobs.Watermarks{})
	switch maker {
	case "flat-map":
		return jobs.FlatMap(draws, func(e *jobs.Emitter[parcel], d draw) error {
			for n := int64(0); d.N == 0 && n < parcels; n++ {
				e.Emit(parcelOf(n))
			}
			return nil
		})
	case "windows":
		return jobs.Collect(jobs.KeyBy(draws, func(d draw) int64 { return d.N }), "windows", jobs.Tumbling(time.Hour),
			func(c *jobs.Context[int64, parcel], _ jobs.Window, _ []draw) error {
				c.Emit(parcelOf(c.Key()))
				return nil
			})
	}
	return jobs.Map(draws, func(_ context.Context, d draw) (parcel, error) { return parcelOf(d.N), nil })
}

// largeJob sends its records to a sink in the same chain, and on to a slow operator in another.
func largeJob(j *jobs.Job) {
	maker := j.Flags.String("maker", "", "")
	j.Parse()
	large := parcelsFrom(j, *maker)
	large.To("near", tap[parcel]{write: func(context.Context, []parcel) error { return nil }}.sink())
	jobs.Process(jobs.KeyBy(large, func(p parcel) int64 { return p.N }), "far", func(c *jobs.Context[int64, int64], p parcel) error {
		time.Sleep(10 * time.Millisecond)
		if len(p.Text) == parcelBytes {
			c.Emit(p.N)
		}
		return nil
	}).To("out", files.Write[int64]("out"))
}

// They take 600 MiB together.
func TestLargeRecordsDoNotPileUp(t *testing.T) {
	allAtOnce(t, []string{"source", "map", "flat-map", "windows"}, func(u *user, maker string) {
		u.allow(0)
		id := u.detach("-p 2 --backend memory --checkpoint-interval 100ms test:large --maker ?", maker)
		mustHaveStayedUnder := u.watchMemory(id)
		u.allow(parcels)
		u.stopAfter(id, uint64(parcels), "--drain")
		mustHaveStayedUnder(160)
		u.mustHaveEachNumberOnce(parcels)
	})
}
