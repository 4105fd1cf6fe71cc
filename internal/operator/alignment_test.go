package operator_test

import (
	"context"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/keygroups"
)

// pausable is a recital that notes which of its splits are paused.
type pausable struct {
	*scriptedSource
	paused map[string]bool
}

func (p pausable) Open(context.Context, jobs.Task) (jobs.Reader[int64, int], error) { return p, nil }
func (p pausable) Pause(split string, paused bool)                                  { p.paused[split] = paused }

// alignedFeed is an aligned source's subtask with the splits "a" and "b".
type alignedFeed struct {
	*pair
	*operator.Alignment
	feed   *operator.Feed
	input  *scriptedSource
	paused map[string]bool
	wakes  int
}

func startAligned(t *testing.T, canPause bool) *alignedFeed {
	f := &alignedFeed{pair: &pair{T: t}, input: new(scriptedSource), paused: map[string]bool{}}
	var source jobs.Source[int64, int] = f.input
	if canPause {
		source = pausable{f.input, f.paused}
	}
	g, err := graph.Declare("job", graph.Arguments{}, func(j *graph.Job) {
		jobs.From((*jobs.Job)(j), "in", source).WithEventTime(func(n int64) jobs.Time { return jobs.Time(n) }, jobs.Watermarks{})
	})
	f.must(err)
	f.source = g.Layout(1).Vertices[0].Chain(operator.Env{
		Context: t.Context(), Parallelism: 1, Groups: keygroups.NewSpace(4), ReadBytes: 1 << 10, Origins: new(operator.Origins),
		Backlogged: func() bool { return false },
	}, nil, nil)
	f.feed = f.source.Feed()
	f.Alignment = f.feed.Align(func() {}, func() { f.wakes++ })
	f.must(f.feed.Open([]operator.Item{{ID: "a"}, {ID: "b"}}))
	f.must(f.source.Open())
	return f
}

type timedBatch = jobs.Batch[int64, int]

func (f *alignedFeed) offer(b operator.Batch) {
	f.source.Offer(0, b)
	f.work(f.source)
}

// give has the reader return a batch, which the chain then takes.
func (f *alignedFeed) give(b timedBatch) {
	*f.input = append(*f.input, b)
	_, _, err := f.feed.Read(f.offer)
	f.must(err)
}

func (f *alignedFeed) giveWithMore(split string, times ...int64) {
	f.give(timedBatch{Split: split, Records: times, More: true})
}

func (f *alignedFeed) mustBePaused(split string, want bool) {
	f.Helper()
	f.give(timedBatch{}) // the reader hears before its next Read
	if f.paused[split] != want {
		f.Fatalf("split %s is paused: %v, want %v", split, !want, want)
	}
}

func TestASplitWaitsOnlyWhileOneBehindItHasRecords(t *testing.T) {
	for name, next := range map[string]timedBatch{
		"catches up": {Split: "a", Records: []int64{1000}, More: true},
		"runs dry":   {Split: "a", Records: []int64{11}},
		"finishes":   {Split: "a", Finished: true},
		"is gone":    {Split: "a", Forget: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := startAligned(t, true)
			f.giveWithMore("a", 10)
			f.giveWithMore("b", 1000)
			f.mustBePaused("a", false)
			f.mustBePaused("b", true)
			f.give(next)
			f.mustBePaused("b", false)
		})
	}
}

func TestASplitThatPromisesRecordsAndGivesNoneStopsNobody(t *testing.T) {
	f := startAligned(t, true)
	f.giveWithMore("a", 10)
	f.giveWithMore("b", 1000)
	f.mustBePaused("b", true)
	for f.paused["b"] {
		f.giveWithMore("a")
		f.give(timedBatch{})
		time.Sleep(time.Millisecond)
	}
	if reach := f.AllowedWatermark(); reach != 999 {
		t.Fatalf("the reach is %d, want the watermark of b", reach)
	}
}

func TestAPausedSplitDoesNotGoIdle(t *testing.T) {
	f := startAligned(t, true)
	f.giveWithMore("a", 10)
	f.giveWithMore("b", 1000)
	f.SetLimit(500, 0)
	f.mustBePaused("b", true)
	for f.feed.SlowestSplit().Split == "a" {
		var quiet operator.Batch
		f.feed.ReportIdle(time.Nanosecond, func(b operator.Batch) { quiet = b })
		if quiet != nil {
			f.offer(quiet)
		}
	}
	if holder := f.feed.SlowestSplit(); holder.Split != "b" {
		t.Fatalf("the watermark is held by %+v, want b", holder)
	}
}

func TestOneWrongTimeDoesNotPauseASplit(t *testing.T) {
	f := startAligned(t, true)
	f.giveWithMore("a", 10)
	f.giveWithMore("b", 9, 1000, 10)
	f.mustBePaused("b", false)
}

func TestAReaderThatCannotPauseWaitsOnlyWhenAllItsSplitsAreAhead(t *testing.T) {
	f := startAligned(t, false)
	f.SetLimit(100, 50)
	f.giveWithMore("a", 1000)
	if !f.feed.MayRead() {
		t.Fatal("it waits, though it has not begun b")
	}
	f.giveWithMore("b", 200)
	if f.feed.MayRead() {
		t.Fatal("it reads on, though both splits are ahead")
	}
	f.SetLimit(150, 50)
	if f.wakes != 1 || !f.feed.MayRead() {
		t.Fatalf("it was woken %d times once b was within the lead, and may read: %v", f.wakes, f.feed.MayRead())
	}
}

func TestNobodyWaitsForAReaderThatHasNothingToRead(t *testing.T) {
	f := startAligned(t, false)
	f.give(timedBatch{Split: "a", Records: []int64{10}}) // full, since the first limit is 1
	f.give(timedBatch{})
	if reach := f.AllowedWatermark(); reach != operator.EndOfTime {
		t.Fatalf("the reach is %d", reach)
	}
}
