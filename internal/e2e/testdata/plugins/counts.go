// The tests build each version of this job by editing it.
package main

import (
	"fmt"
	"slices"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

type Event struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

type Tally struct{ Count int64 }

func (t *Tally) add(e Event) { t.Count++ }

var tallies = jobs.Value[string, Tally]("tallies")

func Job(j *jobs.Job) {
	output := j.Flags.String("output", "out", "")
	step := j.Flags.Bool("step", false, "add a stateless step")
	j.Parse()
	events := jobs.From(j, "events", files.Read[Event]("events", files.Follow(true)))
	if *step {
		events = jobs.Filter(events.Rebalance(), func(Event) bool { return true })
	}
	jobs.Process(jobs.KeyBy(events, func(e Event) string { return e.User }), "counts", func(c *jobs.Context[string, string], e Event) error {
		t := tallies.Get(c)
		t.add(e)
		tallies.Set(c, t)
		c.Emit(fmt.Sprint(e.User, t))
		return nil
	}, tallies).To("output", files.Write[string](*output))
}

type Nothings struct {
	Zero    int
	Pointer *int
	Nil     []int
	Empty   []int
}

// Empties stores values that are easily taken for none at an amount of 1, and at any other says what it has.
func Empties(j *jobs.Job) {
	j.Parse()
	value := jobs.Value[string, Nothings]("value")
	list := jobs.ListOf[string, Nothings]("list")
	entries := jobs.MapOf[string, string, Nothings]("map")
	reduced := jobs.Reducing[string]("reducing", func(_, next Nothings) Nothings { return next })
	aggregated := jobs.Aggregating[string]("aggregating", func(_, next Nothings) Nothings { return next })
	events := jobs.From(j, "events", files.Read[Event]("events", files.Follow(true)))
	jobs.Process(jobs.KeyBy(events, func(e Event) string { return e.User }), "empties", func(c *jobs.Context[string, string], e Event) error {
		n := Nothings{Empty: []int{}}
		if e.Amount == 1 {
			value.Set(c, n)
			list.Append(c, n)
			entries.Put(c, "", n)
			reduced.Add(c, n)
			aggregated.Add(c, n)
			return nil
		}
		all := slices.Collect(list.All(c))
		note := func(n Nothings, present bool) {
			if present {
				all = append(all, n)
			}
		}
		note(value.Lookup(c))
		note(entries.Lookup(c, ""))
		note(reduced.Lookup(c))
		note(aggregated.Lookup(c))
		whole := slices.DeleteFunc(slices.Clone(all), func(n Nothings) bool { return n.Zero != 0 || n.Pointer != nil || n.Nil != nil || n.Empty == nil })
		c.Emit(fmt.Sprintf("<%s> has %d, of which %d are as they were", e.User, len(all), len(whole)))
		return nil
	}, value, list, entries, reduced, aggregated).To("output", files.Write[string]("out"))
}

func main() {}
