package operator_test

import (
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/keygroups"
)

// These tests take the steps that jobtest cannot: they use a source's reader, and stop while work is unfinished.

// scriptedSource is a source that gives the batches it holds. Each record is its own time.
type scriptedSource []jobs.Batch[int64, int]

func (*scriptedSource) Splits(context.Context) ([]string, bool, error) { return nil, false, nil }
func (r *scriptedSource) Open(context.Context, jobs.Task) (jobs.Reader[int64, int], error) {
	return r, nil
}
func (*scriptedSource) Add(context.Context, jobs.Split[int]) error { return nil }
func (*scriptedSource) Close() error                               { return nil }

func (r *scriptedSource) Read(_ context.Context, b *jobs.Batch[int64, int]) error {
	if len(*r) == 0 {
		return io.EOF
	}
	*b = (*r)[0]
	*r = (*r)[1:]
	return nil
}

// pair is a source of the splits "a" and "b", and the one chain that it feeds.
type pair struct {
	*testing.T
	source, next *operator.Chain
	sent         []operator.Batch
	woken        chan struct{}
	backlogged   bool
	now          int64 // by the clock
	logged       []string
}

func startPair(t *testing.T, input scriptedSource, declare func(jobs.Stream[int64])) *pair {
	return startPairOf(t, 1<<10, input, declare)
}

func startPairOf(t *testing.T, batchBytes int, input scriptedSource, declare func(jobs.Stream[int64]), options ...jobs.SourceOption) *pair {
	p := &pair{T: t, woken: make(chan struct{}, 100)}
	g, err := graph.Declare("job", graph.Arguments{}, func(j *graph.Job) {
		declare(jobs.From((*jobs.Job)(j), "in", &input, options...).WithEventTime(func(n int64) jobs.Time { return jobs.Time(n) }, jobs.Watermarks{}))
	})
	p.must(err)
	env := operator.Env{
		Context: t.Context(), Parallelism: 1, Groups: keygroups.NewSpace(4), BatchBytes: batchBytes, ReadBytes: batchBytes, Origins: new(operator.Origins),
		Warn: func(text string) { p.logged = append(p.logged, text) },
		Now:  func() int64 { return p.now }, Backlogged: func() bool { return p.backlogged }, Wake: func() { p.woken <- struct{}{} },
	}
	open := func(v *graph.Vertex) *operator.Chain {
		c := v.Chain(env, func(_, _ int, b operator.Batch) { p.sent = append(p.sent, b) }, func(*graph.Vertex, int) (bool, bool) { return false, false })
		t.Cleanup(func() { p.must(c.Close()) })
		p.must(c.Open())
		return c
	}
	p.source = open(g.Layout(1).Vertices[0])
	p.next = open(g.Layout(1).Vertices[1])
	p.must(p.source.Feed().Open([]operator.Item{{ID: "a"}, {ID: "b"}}))
	return p
}

func (p *pair) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) work(c *operator.Chain) bool {
	ready, err := c.Work()
	p.must(err)
	return ready
}

// read passes the source's next batch to the other chain, and reports whether that is then ready.
func (p *pair) read() bool {
	_, _, err := p.source.Feed().Read(func(b operator.Batch) { p.source.Offer(0, b) })
	p.must(err)
	p.work(p.source)
	p.must(p.source.Flush())
	for ; len(p.sent) > 0; p.sent = p.sent[1:] {
		p.next.Offer(0, p.sent[0])
		if !p.work(p.next) {
			return false
		}
	}
	return true
}

func byValue(in jobs.Stream[int64]) jobs.KeyedStream[int64, int64] {
	return jobs.KeyBy(in, func(n int64) int64 { return n })
}

func TestAFinishedSplitHoldsTheWatermarkNoLonger(t *testing.T) {
	p := startPair(t, scriptedSource{
		{Split: "a", Records: []int64{51}}, {Split: "b", Records: []int64{11}}, {Split: "b", Records: []int64{21}, Finished: true}, {Split: "a", Records: []int64{61}},
	}, func(in jobs.Stream[int64]) {
		jobs.Process(byValue(in), "op", func(*jobs.Context[int64, int], int64) error { return nil })
	})
	for _, want := range []int64{operator.StartOfTime, 10, 50, 60} {
		p.read()
		snapshot, err := p.next.Snapshot(1, true)
		p.must(err)
		snapshot.Keyed.Close()
		if snapshot.Watermark != want {
			t.Errorf("the watermark is %d, want %d", snapshot.Watermark, want)
		}
	}
}

func TestASnapshotHoldsTheRealWatermarkOnlyOnceItIsDrained(t *testing.T) {
	for _, c := range []struct {
		beforeOtherSources, drain bool
		want                      int64
	}{{false, true, 50}, {true, true, 50}, {true, false, operator.EndOfTime}} {
		fired := 0
		p := startPair(t, scriptedSource{{Split: "a", Records: []int64{51}, Finished: true}, {Split: "b", Records: []int64{11}, Finished: true}}, func(in jobs.Stream[int64]) {
			jobs.Collect(byValue(in), "op", jobs.Tumbling(time.Hour), func(*jobs.Context[int64, int], jobs.Window, []int64) error { fired++; return nil })
		})
		p.source.Feed().NoMoreSplits()
		if c.beforeOtherSources {
			p.next.AllowEarlyEnd()
		}
		p.read()
		p.read()
		p.next.ExpectBarrier(c.drain)
		p.work(p.next)
		snapshot, err := p.next.Snapshot(1, true)
		p.must(err)
		snapshot.Keyed.Close()
		if fired != 2 || snapshot.Watermark != c.want {
			t.Errorf("%+v: %d windows fired, and the watermark is %d", c, fired, snapshot.Watermark)
		}
	}
}

func TestOutstandingAsyncCallsShrinkToWhatTheNextOperatorCanProcess(t *testing.T) {
	answers := make(chan struct{}, 1)
	p := startPair(t, scriptedSource{{Split: "a", Records: []int64{1}}, {Split: "a", Records: make([]int64, 8)}}, func(in jobs.Stream[int64]) {
		results := jobs.AsyncMap(in, jobs.Async{Timeout: time.Hour}, func(ctx context.Context, n int64) (int64, error) {
			select {
			case <-answers:
			case <-ctx.Done():
			}
			return n, nil
		})
		jobs.Filter(results, func(int64) bool { time.Sleep(600 * time.Millisecond); return true }) // the slow step
	})
	p.read()
	answers <- struct{}{}
	<-p.woken
	p.work(p.next)
	if p.read() {
		t.Error("the chain has taken 8 records, which its next step will need 5 s for")
	}
}

func TestABarrierWaitsForAsyncCalls(t *testing.T) {
	for _, drain := range []bool{false, true} {
		answer := make(chan struct{})
		var got []int64
		p := startPair(t, scriptedSource{{Split: "a", Records: []int64{1, 2, 3}}}, func(in jobs.Stream[int64]) {
			answers := jobs.AsyncMap(in, jobs.Async{Timeout: time.Hour}, func(_ context.Context, n int64) (int64, error) { <-answer; return n, nil })
			jobs.Filter(answers, func(n int64) bool { got = append(got, n); return true })
		})
		if !p.read() {
			t.Fatal("the chain takes no more input, although it is below its limit")
		}
		p.next.ExpectBarrier(drain)
		if p.work(p.next) {
			t.Fatal("the chain is ready for a snapshot with calls outstanding")
		}
		for close(answer); !p.work(p.next); {
			<-p.woken
		}
		if !slices.Equal(got, []int64{1, 2, 3}) {
			t.Errorf("the barrier follows %v", got)
		}
	}
}

func TestAFloodOfWindowsWaitsForItsConsumer(t *testing.T) {
	const windows = 5000
	var p *pair
	fired := 0
	p = startPair(t, scriptedSource{{Split: "a", Records: []int64{0}, Finished: true}, {Split: "b", Records: []int64{1 << 40}}}, func(in jobs.Stream[int64]) {
		jobs.Collect(byValue(in), "op", jobs.Sliding(windows*time.Millisecond, time.Millisecond), func(*jobs.Context[int64, int], jobs.Window, []int64) error {
			fired++
			p.backlogged = true
			return nil
		})
	})
	p.read()
	for ready, before := p.read(), 0; !ready; ready = p.work(p.next) {
		if fired-before > 100 {
			t.Fatalf("%d windows fired into a backlog", fired-before)
		}
		before = fired
		p.backlogged = false
	}
	if fired != windows {
		t.Errorf("%d windows fired, want %d", fired, windows)
	}
}
