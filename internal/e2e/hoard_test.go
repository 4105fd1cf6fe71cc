package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:hoard"] = hoardJob }

// swollen is large in memory and takes a few bytes on the disk, which keeps the test quick.
type swollen struct{ Text string }

func swell(n int64, size int) swollen { return swollen{strings.Repeat(fmt.Sprintf("%8d", n), size/8)} }

func (s swollen) MarshalBinary() ([]byte, error) {
	return strconv.AppendInt([]byte(s.Text[:8]), int64(len(s.Text)), 10), nil
}

func (s *swollen) UnmarshalBinary(data []byte) error {
	size, err := strconv.Atoi(string(data[8:]))
	s.Text = strings.Repeat(string(data[:8]), size/8)
	return err
}

// hoardJob keeps an element for each record: in one key's list or map, or each in the value
// of a key of its own. At the end it emits the numbers of those that are intact.
func hoardJob(j *jobs.Job) {
	in := j.Flags.String("in", "", "")
	size := j.Flags.Int("size", 0, "")
	j.Parse()
	list := jobs.ListOf[int64, swollen]("list")
	entries := jobs.MapOf[int64, int64, swollen]("map")
	value := jobs.Value[int64, swollen]("value")
	keyed := jobs.KeyBy(jobs.From(j, "draws", rationed(1)), func(d draw) int64 {
		if *in == "value" {
			return d.N
		}
		return 0
	})
	jobs.ProcessWith(keyed, "hoard", jobs.Processor[int64, draw, int64]{
		Process: func(c *jobs.Context[int64, int64], d draw) error {
			element := swell(d.N, *size)
			switch *in {
			case "list":
				list.Append(c, element)
			case "map":
				entries.Put(c, d.N, element)
			case "value":
				value.Set(c, element)
			}
			return nil
		},
		End: func(c *jobs.Context[int64, int64]) error {
			check := func(n int64, element swollen) {
				if element == swell(n, *size) {
					c.Emit(n)
				}
			}
			var place int64
			for element := range list.All(c) {
				check(place, element)
				place++
			}
			for n, element := range entries.All(c) {
				check(n, element)
			}
			check(c.Key(), value.Get(c))
			list.Clear(c)
			entries.Clear(c)
			value.Clear(c)
			return nil
		},
	}.Open, list, entries, value).To("out", files.Write[int64]("out"))
}

func TestOneCollectionOrAFewLargeValuesMayOutgrowMemory(t *testing.T) {
	t.Parallel()
	for _, hoard := range []struct {
		in   string
		size int64
	}{{"list", 16 << 10}, {"map", 16 << 10}, {"list", 4 << 20}, {"value", 4 << 20}} {
		j := fmt.Sprintf("--state-memory 16m test:hoard --in %s --size %d", hoard.in, hoard.size)
		t.Run(fmt.Sprint(hoard.in, " of ", hoard.size), func(t *testing.T) {
			u := newParallelUser(t)
			elements := scaled(400<<20) / hoard.size
			u.allow(elements - 2)
			id := u.detach("-p 1 " + j)
			mustHaveStayedUnder := u.watchMemory(id)
			savepoint := u.stopAfter(id, uint64(elements-2), "--format", "native")
			mustHaveStayedUnder(200)
			u.allow(elements)
			id = u.detach("-p 2 -s ? "+j, savepoint)
			mustHaveStayedUnder = u.watchMemory(id)
			if entries := u.entriesIn(u.stopAfter(id, 2, "--drain")); entries["hoard/"+hoard.in] > 0 || u.awaitState(id, job.Finished).Restarts > 0 {
				t.Fatalf("the job ended as %+v, with %v", u.newestJob(), entries)
			}
			mustHaveStayedUnder(200)
			u.mustHaveEachNumberOnce(elements)
		})
	}
}
