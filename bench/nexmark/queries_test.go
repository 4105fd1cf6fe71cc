package nexmark_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/weir-io/weir/bench/nexmark"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/jobtest"
)

func generate(count uint64) (events []nexmark.Event) {
	for n := range count {
		events = append(events, nexmark.Generate(n, nexmark.ActivePeople))
	}
	return events
}

// coarse returns events whose time passes 100 times as fast, in steps of half a second, with round prices.
// So a few fill many windows, sessions end, prices tie, and times fall on every kind of bound.
func coarse(count uint64) []nexmark.Event {
	events := generate(count)
	stretch := func(t *jobs.Time) { *t = *t / 5 * 500 }
	for i := range events {
		switch e := &events[i]; {
		case e.Person != nil:
			stretch(&e.Person.Time)
		case e.Auction != nil:
			stretch(&e.Auction.Time)
			stretch(&e.Auction.Expires)
		default:
			stretch(&e.Bid.Time)
			e.Bid.Price = e.Bid.Price/2e6 + 1
		}
	}
	return events
}

func (a answer) hashes() (hashes []uint64) {
	for _, row := range a {
		hashes = append(hashes, nexmark.HashOf(row...))
	}
	slices.Sort(hashes)
	return hashes
}

func start(t *testing.T, q nexmark.Query, parallelism int) (*jobtest.Job, *jobtest.Input[nexmark.Event], *jobtest.Output[uint64]) {
	job := jobtest.Start(t, func(j *jobs.Job) {
		q.Declare(jobs.From(j, "events", files.Read[nexmark.Event]("unused"))).To("rows", files.Write[uint64]("unused"))
	}, jobtest.Parallelism(parallelism))
	return job, jobtest.Source[nexmark.Event](job, "events"), jobtest.Sink[uint64](job, "rows")
}

// expectRows also wants most rows before the end of input, which would hide a query that never fires.
func expectRows(t *testing.T, job *jobtest.Job, out *jobtest.Output[uint64], want []uint64) {
	t.Helper()
	streamed := out.Take()
	job.End()
	if got := slices.Sorted(slices.Values(append(out.Take(), streamed...))); !slices.Equal(got, want) {
		t.Fatalf("the query's %d rows are not the model's %d", len(got), len(want))
	}
	if len(streamed) < len(want)/2 {
		t.Fatalf("only %d of %d rows came before the end", len(streamed), len(want))
	}
}

func TestEachQueryAgreesWithItsModel(t *testing.T) {
	events := coarse(20_000)
	input := tablesOf(events)
	for _, q := range nexmark.Queries {
		want := models[q.Number](input).hashes()
		if len(want) < 40 {
			t.Fatalf("query %d has only %d rows to compare", q.Number, len(want))
		}
		t.Run(fmt.Sprint(q.Number, "/undisturbed"), func(t *testing.T) {
			job, in, out := start(t, q, 1)
			in.Feed(events...)
			expectRows(t, job, out, want)
		})
		t.Run(fmt.Sprint(q.Number, "/rescaled"), func(t *testing.T) {
			job, in, out := start(t, q, 2)
			splits := []*jobtest.Input[nexmark.Event]{in.Split("a"), in.Split("b"), in.Split("c")}
			random := rand.New(rand.NewPCG(1, uint64(q.Number)))
			// One split at a time runs ahead, by more than the watermark's delay, and a rescale finds it there.
			for turn, part := range slices.Collect(slices.Chunk(events, 1500)) {
				for i, s := range random.Perm(len(splits)) {
					for n := s; n < len(part); n += len(splits) {
						splits[s].Feed(part[n])
					}
					if i == turn%len(splits) && turn%4 == 2 {
						job.Restore(job.Snapshot(), jobtest.Parallelism([]int{5, 1, 3}[turn/4]))
					}
				}
			}
			expectRows(t, job, out, want)
		})
	}
}

// The tests of package bench expect these checksums of real processes. They also pin the generator.
func TestTheRecordedChecksumsAreTheModels(t *testing.T) {
	input := tablesOf(generate(120_000))
	want := ""
	for _, q := range nexmark.Queries {
		var checksum uint64
		for _, row := range models[q.Number](input) {
			checksum += splitmix64(nexmark.HashOf(row...))
		}
		want += fmt.Sprintln(q.Number, 120_000, checksum)
	}
	if got, err := os.ReadFile("testdata/checksums"); err != nil || string(got) != want {
		t.Fatalf("testdata/checksums has\n%s(%v), and the models give\n%s", got, err, want)
	}
}

// splitmix64 is what the sink of "weir bench" adds up.
func splitmix64(z uint64) uint64 {
	z = (z + 1) * 0x9E3779B97F4A7C15
	for _, step := range [][2]uint64{{30, 0xBF58476D1CE4E5B9}, {27, 0x94D049BB133111EB}, {31, 1}} {
		z = (z ^ z>>step[0]) * step[1]
	}
	return z
}

func TestQuery4ForgetsTheAuctionsThatAreOver(t *testing.T) {
	q := nexmark.Queries[slices.IndexFunc(nexmark.Queries, func(q nexmark.Query) bool { return q.Number == 4 })]
	job, in, _ := start(t, q, 1)
	in.Feed(coarse(3000)...)
	before := job.Entries("winning-bids")
	in.Watermark(1e6)
	if after := job.Entries("winning-bids"); before == 0 || after > 0 {
		t.Fatalf("%d entries while auctions were open, and %d after", before, after)
	}
}
