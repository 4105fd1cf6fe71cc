package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:empties"] = emptiesJob }

// emptiesJob keeps each value that is easily taken for none in each kind of state.
func emptiesJob(j *jobs.Job) {
	j.Parse()
	visits := readVisits(j, "in", true, 0)
	keepEmpty(visits, "zero", 0).Union(
		keepEmpty(visits, "nil-pointer", (*int)(nil)), keepEmpty(visits, "nil-slice", []int(nil)), keepEmpty(visits, "empty-slice", []int{}),
		keepEmpty(visits, "empty-map", map[int]int{}), keepEmpty(visits, "empty-text", ""), keepEmpty(visits, "no-bytes", struct{}{}),
	).To("out", files.Write[string]("out"))
}

var printedEmpties = map[string]string{
	"zero": "0", "nil-pointer": "(*int)(nil)", "nil-slice": "[]int(nil)", "empty-slice": "[]int{}",
	"empty-map": "map[int]int{}", "empty-text": `""`, "no-bytes": "struct {}{}",
}

// printEach prints values so that nil and empty differ.
func printEach[V any](values ...V) (printed []string) {
	for _, value := range values {
		printed = append(printed, fmt.Sprintf("%#v", value))
	}
	return printed
}

func printIf[V any](value V, present bool) []string {
	if !present {
		return nil
	}
	return printEach(value)
}

// keepEmpty stores a value at a visit in second 0, and says what it has at any other.
func keepEmpty[V any](visits jobs.Stream[visit], uid string, empty V) jobs.Stream[string] {
	value := jobs.Value[string, V]("value")
	living := jobs.Value[string, V]("living", jobs.TTL(time.Hour))
	list := jobs.ListOf[string, V]("list")
	entries := jobs.MapOf[string, string, V]("map")
	reduced := jobs.Reducing[string]("reducing", func(_, next V) V { return next })
	aggregated := jobs.Aggregating[string]("aggregating", func(_, next V) V { return next })
	rules := jobs.Broadcast[string, V]("broadcast")
	timers := jobs.EventTimers[string]("timers")
	stores := jobs.Filter(visits, func(v visit) bool { return v.Second == 0 })
	keyed := jobs.ProcessWith(jobs.KeyBy(visits, keyOfVisit), uid, jobs.Processor[string, visit, string]{
		Process: func(c *jobs.Context[string, string], v visit) error {
			if v.Second > 0 {
				return say(c, "%s %q has %v, %d in all, and the rule %v", uid, c.Key(), [][]string{
					printIf(value.Lookup(c)), printIf(living.Lookup(c)), printEach(slices.Collect(list.All(c))...), printIf(entries.Lookup(c, "")),
					printIf(reduced.Lookup(c)), printIf(aggregated.Lookup(c)),
				}, list.Len(c)+entries.Len(c)+len(maps.Collect(entries.All(c))), printEach(rules.Get(c)))
			}
			value.Set(c, empty)
			living.Set(c, empty)
			list.Append(c, empty)
			entries.Put(c, "", empty)
			reduced.Add(c, empty)
			aggregated.Add(c, empty)
			timers.Set(c, 0)
			return nil
		},
		OnTimer: func(c *jobs.Context[string, string], timer jobs.Timer) error {
			return say(c, "%s %q has a timer at %d", uid, c.Key(), timer.Time)
		},
	}.Open, value, living, list, entries, reduced, aggregated, timers, jobs.UpdatedBy(rules, stores, func(rule *V, _ visit) error { *rule = empty; return nil }))

	windows := jobs.Aggregate(jobs.KeyBy(stores, keyOfVisit), uid+"-windows", jobs.Tumbling(time.Second),
		jobs.Aggregator[visit, V]{Add: func(acc *V, _ visit) error { *acc = empty; return nil }},
		func(c *jobs.Context[string, string], _ jobs.Window, acc V) error {
			return say(c, "%s %q has the window %v", uid, c.Key(), printEach(acc))
		})

	shared := jobs.SplitList[V]("split")
	whole := jobs.UnionList[V]("union")
	lists := jobs.StatefulFlatMap(stores, uid+"-lists", func(context.Context, jobs.Task) (jobs.FlatMapper[visit, string], error) {
		return jobs.FlatMapper[visit, string]{
			FlatMap: func(e *jobs.Emitter[string], _ visit) error {
				shared.Append(e, empty)
				whole.Append(e, empty)
				return nil
			},
			End: func(e *jobs.Emitter[string]) error {
				e.Emit(fmt.Sprintf("%s has the lists %v %v", uid, printEach(shared.Get(e)...), printEach(whole.Get(e)...)))
				return nil
			},
		}, nil
	}, shared, whole).Parallelism(1)
	return keyed.Union(windows, lists)
}

func TestEmptyValuesAndKeysStayDistinctFromAbsentOnes(t *testing.T) {
	t.Parallel()
	var want sentences
	for uid, printed := range printedEmpties {
		want.add(`%s "" has %v, 3 in all, and the rule [%s]`, uid, slices.Repeat([][]string{{printed}}, 6), printed)
		want.add(`%s "absent" has [[] [] [] [] [] []], 0 in all, and the rule [%s]`, uid, printed)
		want.add(`%s "" has a timer at 0`, uid)
		want.add(`%s "" has the window [%s]`, uid, printed)
		want.add(`%s has the lists [%s] [%[2]s]`, uid, printed)
	}
	for _, backend := range backends {
		for _, by := range []string{"checkpoint", "savepoint"} {
			t.Run(backend+" by "+by, func(t *testing.T) {
				u := newParallelUser(t)
				u.visits("in/0.jsonl", "", 0)
				id := u.detach("-p 2 --backend ? --checkpoint-interval 50ms test:empties", backend)
				u.awaitRecords(id, 1)
				if by == "savepoint" {
					id = u.detach("-p 3 --backend ? -s ? test:empties", backend, u.run("stop", id))
				} else {
					u.awaitCheckpoints(id, 2)
					u.killWorker(id)
				}
				u.visits("in/0.jsonl", "", 1)
				u.visits("in/0.jsonl", "absent", 1)
				u.await(id, "just the new records to be read", func(s job.Status) bool { return s.RecordsIn == 2 })
				u.run("stop", "--drain", id)
				u.mustHaveSaid("out", want...)
			})
		}
	}
}
