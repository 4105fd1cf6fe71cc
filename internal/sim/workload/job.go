package workload

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/weir-io/weir/jobs"
)

// The versions of the job's code, which differ in their state.
const (
	Plain = "plain"
	// Wider adds a field, so Plain can follow it only by a rollback.
	Wider = "wider"
	// Lean has no tally, so it needs consent to drop that.
	Lean = "lean"
	// Retyped changes a field's type, so it cannot restore what the others store.
	Retyped = "retyped"
)

// TallyState is the state that may be dropped, as --drop names it.
const TallyState = "accounts/tally"

// Defect is what is wrong with a release.
type Defect string

// The defects. All but FailsToOpen show after a few records.
const (
	NoDefect         Defect = ""
	FailsToOpen      Defect = "open"
	Panics           Defect = "panic"
	Fails            Defect = "error"
	FailsPermanently Defect = "permanent"
)

// Release is the job's arguments.
type Release struct {
	// Number is in every row, and tells what one command has deployed from what another has.
	Number int
	Defect Defect
	// Destination is a Destination's Number.
	Destination, Table int
}

// Args returns the release as a command line, in sorted order.
func (r Release) Args() []string {
	return []string{
		"--defect=" + string(r.Defect), "--destination=" + strconv.Itoa(r.Destination),
		"--release=" + strconv.Itoa(r.Number), "--table=" + strconv.Itoa(r.Table),
	}
}

const (
	windowSize = 3 * time.Second
	// The windows count the records of so many groups of keys.
	windowGroups = 3
	// A key's items come from the splits and from the windows, each in its own order. The end of input gives the last.
	windowStream = maxSplits
	endStream    = maxSplits + 1
)

// item is a record, or the result of a window.
type item struct {
	Key, Stream int
	// Index is the record's offset, or the number of the window since the epoch.
	Index int
	// Count is the window's.
	Count int
}

// rowID is unique among all the rows that any worker computes. Later rows have higher ones, and none is 0.
type rowID uint64

// progress is what a key has taken in.
type progress struct {
	// Next is one more than the index of the last item of each stream.
	Next [endStream]int
	// Counted is the sum of the windows' counts.
	Counted int
}

func (p progress) after(it item) progress {
	if it.Stream != endStream {
		p.Next[it.Stream] = it.Index + 1
		p.Counted += it.Count
	}
	return p
}

type account[Extra any] struct {
	LastRow  rowID
	Progress progress
	Extra    Extra
}

// tally counts a key's rows since it was created, or last dropped.
type tally struct {
	Created time.Time
	Rows    int
}

// row is what the job writes for an item: its key's state just after.
type row struct {
	ID, Previous rowID
	Computed     time.Time
	Item         item
	Progress     progress
	// Tally is zero if the code has none.
	Tally tally
}

// Entries returns the entry function of each version of the code.
func (w *Workload) Entries() map[string]func(*jobs.Job) {
	return map[string]func(*jobs.Job){
		Plain:   func(j *jobs.Job) { declare[struct{ A int }](w, j, true) },
		Wider:   func(j *jobs.Job) { declare[struct{ A, B int }](w, j, true) },
		Lean:    func(j *jobs.Job) { declare[struct{ A, B int }](w, j, false) },
		Retyped: func(j *jobs.Job) { declare[struct{ A string }](w, j, true) },
	}
}

// declare builds this graph, in which every arrow but the last is a shuffle:
//
//	source ─▶ windows ─▶ accounts ─▶ sink
//	   └─────────────────▲
func declare[Extra any](w *Workload, j *jobs.Job, hasTally bool) {
	var release Release
	j.Flags.IntVar(&release.Number, "release", 0, "")
	j.Flags.StringVar((*string)(&release.Defect), "defect", "", "")
	j.Flags.IntVar(&release.Destination, "destination", 0, "")
	j.Flags.IntVar(&release.Table, "table", 0, "")
	j.Parse()

	records := jobs.From(j, "input", source{w}).
		WithEventTime(func(r record) jobs.Time { return r.Time }, jobs.Watermarks{Delay: disorder, Milliseconds: true})
	recordItems := jobs.Map(records, func(_ context.Context, r record) (item, error) {
		return item{Key: r.Key, Stream: r.Split, Index: r.Offset}, nil
	})
	items := jobs.KeyBy(recordItems.Union(countWindows(w, records)), func(it item) int { return it.Key })

	a := accounts[Extra]{Workload: w, defect: release.Defect, balances: jobs.Value[int, account[Extra]]("balances")}
	states := []jobs.State[int]{a.balances}
	if hasTally {
		a.tallies = jobs.Value[int, tally]("tally")
		states = append(states, a.tallies)
	}
	jobs.ProcessWith(items, "accounts", a.open, states...).
		To("output", jobs.ExactlyOnce(sink{w.destinations[release.Destination], release}))
}

func windowOf(t jobs.Time) int { return int(int64(t) / windowSize.Milliseconds()) }

func countWindows(w *Workload, records jobs.Stream[record]) jobs.Stream[item] {
	groups := jobs.KeyBy(records, func(r record) int { return r.Key % windowGroups })
	counter := jobs.Aggregator[record, int]{Add: func(count *int, _ record) error {
		*count++
		return w.env.Reach(Computing)
	}}
	return jobs.Aggregate(groups, "windows", jobs.Tumbling(windowSize), counter, func(c *jobs.Context[int, item], window jobs.Window, count int) error {
		c.Emit(item{Key: c.Key(), Stream: windowStream, Index: windowOf(window.Start), Count: count})
		return nil
	})
}

// accounts is the operator that writes a row for each item.
type accounts[Extra any] struct {
	*Workload
	defect   Defect
	balances *jobs.ValueState[int, account[Extra]]
	tallies  *jobs.ValueState[int, tally] // or nil
}

var errDefect = errors.New("this release has a defect")

func (a accounts[Extra]) open(context.Context, jobs.Task) (jobs.Processor[int, item, row], error) {
	if a.defect == FailsToOpen {
		return jobs.Processor[int, item, row]{}, errDefect
	}
	taken := 0
	return jobs.Processor[int, item, row]{
		Process: func(c *jobs.Context[int, row], it item) error {
			a.take(c, it)
			taken++
			if taken < 3 {
				return nil
			}
			return a.defect.show()
		},
		End: func(c *jobs.Context[int, row]) error {
			a.take(c, item{Key: c.Key(), Stream: endStream})
			return nil
		},
	}, nil
}

func (d Defect) show() error {
	switch d {
	case Panics:
		panic(errDefect)
	case Fails:
		return errDefect
	case FailsPermanently:
		return jobs.Permanent(errDefect)
	}
	return nil
}

func (a accounts[Extra]) take(c *jobs.Context[int, row], it item) {
	a.lastRow++
	balance := a.balances.Get(c)
	r := row{ID: a.lastRow, Previous: balance.LastRow, Computed: time.Now().UTC(), Item: it, Progress: balance.Progress.after(it)}
	balance.LastRow = r.ID
	balance.Progress = r.Progress
	a.balances.Set(c, balance)
	if a.tallies != nil {
		r.Tally = a.tallies.Get(c)
		if r.Tally.Rows == 0 {
			r.Tally.Created = r.Computed
		}
		r.Tally.Rows++
		a.tallies.Set(c, r.Tally)
	}
	c.Emit(r)
}
