package jobtest_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// survives stores a value in each kind of state, and finds it there after restores, under that key alone.
func survives[V any](t *testing.T, value V) {
	trials(t, 4, func(r trial) {
		options := pick(r, nil, []jobs.StateOption{jobs.TTL(time.Hour)})
		last := func(_, next V) V { return next }
		one := jobs.Value[string, V]("value", options...)
		list := jobs.ListOf[string, V]("list", options...)
		table := jobs.MapOf[string, string, V]("map", options...)
		reduced := jobs.Reducing[string]("reduced", last, options...)
		added := jobs.Aggregating[string]("added", last, options...)
		s := new(script)
		s.Job = r.start(s.with(one, list, table, reduced, added))
		s.at("", 0, func(c *say) {
			one.Set(c, value)
			list.Append(c, value)
			table.Put(c, "", value)
			reduced.Add(c, value)
			added.Add(c, value)
		})
		present := func(c jobs.Keyed[string]) (found []string) {
			note := func(v V, ok bool) {
				if ok {
					found = append(found, fmt.Sprintf("%#v", v))
				}
			}
			note(one.Lookup(c))
			note(table.Lookup(c, ""))
			note(table.Lookup(c, "\x00"))
			note(reduced.Lookup(c))
			note(added.Lookup(c))
			for v := range list.All(c) {
				note(v, true)
			}
			return found
		}
		for _, backend := range []jobtest.Option{jobtest.Backend(r.db, 1), jobtest.Backend(nil, 0)} {
			s.Restore(s.Snapshot(), append(r.layout(), backend)...)
			inOrder(r, jobtest.State(s.Job, "op", "", present), slices.Repeat([]string{fmt.Sprintf("%#v", value)}, 5)...)
			inOrder(r, jobtest.State(s.Job, "op", "\x00", present))
		}
	})
}

func TestEmptyValuesStayDistinctFromAbsentOnes(t *testing.T) {
	t.Run("zero", func(t *testing.T) { survives(t, 0) })
	t.Run("empty string", func(t *testing.T) { survives(t, "") })
	t.Run("empty struct", func(t *testing.T) { survives(t, struct{}{}) })
	t.Run("nil pointer", func(t *testing.T) { survives[*int](t, nil) })
	t.Run("nil slice", func(t *testing.T) { survives[[]byte](t, nil) })
	t.Run("empty slice", func(t *testing.T) { survives(t, []int{}) })
	t.Run("empty map", func(t *testing.T) { survives(t, map[string]int{}) })
}

func TestAWindowWithAnEmptyAccumulatorSurvivesARestore(t *testing.T) {
	for _, windows := range []jobs.Windows{jobs.Tumbling(time.Second), jobs.Sessions(time.Second), jobs.Counting(2)} {
		job := jobtest.Start(t, func(j *jobs.Job) {
			nothing := jobs.Aggregator[event, struct{}]{Add: func(*struct{}, event) error { return nil }, Merge: func(*struct{}, struct{}) error { return nil }}
			to(jobs.Aggregate(byKey(timed(j, "in", jobs.Watermarks{})), "windows", windows, nothing, func(c *say, _ jobs.Window, _ struct{}) error {
				c.Emit(c.Key())
				return nil
			}), "out")
		})
		jobtest.Source[event](job, "in").Feed(event{})
		rescale(job, 3)
		job.End()
		inOrder(t, take[string](job, "out"), "")
	}
}

func TestChangingAValueInPlaceHarmsNoSnapshot(t *testing.T) {
	trials(t, 6, func(r trial) {
		seen := jobs.Value[string, map[string]int]("seen")
		s := new(script)
		s.Job = r.start(s.with(seen))
		s.at("a", 0, func(c *say) { seen.Set(c, map[string]int{"n": 0}) })
		var snapshots []*jobtest.Snapshot
		for range 3 {
			snapshots = append(snapshots, s.Snapshot())
			s.at("a", 0, func(c *say) { seen.Get(c)["n"]++ })
		}
		for want, snapshot := range snapshots {
			s.Restore(snapshot, r.layout()...)
			equal(r, "the count", jobtest.State(s.Job, "op", "a", seen.Get)["n"], want)
		}
	})
}

func TestStateSharesNoMemoryWithJobCode(t *testing.T) {
	one := jobs.Value[string, []int]("one")
	other := jobs.Value[string, []int]("other")
	list := jobs.ListOf[string, []int]("list")
	table := jobs.MapOf[string, []byte, []int]("map")
	s := startScript(t, one, other, list, table)
	mine := []int{1}
	for _, key := range []string{"a", "b"} {
		s.at(key, 0, func(c *say) {
			one.Set(c, mine)
			other.Set(c, one.Get(c))
			list.Append(c, mine)
			table.Put(c, []byte("x"), mine)
			table.Put(c, []byte("y"), mine)
		})
	}
	mine[0] = 9
	var entries [][]byte
	s.at("a", 0, func(c *say) {
		one.Get(c)[0] = 2
		for v := range list.All(c) {
			v[0] = 9
		}
		for key, v := range table.All(c) {
			entries = append(entries, key)
			v[0] = 9
		}
		v := table.Get(c, []byte("x"))
		v[0] = 9
	})
	inAnyOrder(t, entries, []byte("x"), []byte("y"))
	read := func(c jobs.Keyed[string]) string {
		x := table.Get(c, []byte("x"))
		return fmt.Sprint(one.Get(c), other.Get(c), slices.Collect(list.All(c)), x)
	}
	equal(t, "key a", jobtest.State(s.Job, "op", "a", read), "[2] [1] [[1]] [1]")
	equal(t, "key b", jobtest.State(s.Job, "op", "b", read), "[1] [1] [[1]] [1]")
}

func TestEmittedRecordsShareNoMemoryWithStateOrAnotherConsumer(t *testing.T) {
	type counts = map[string]int
	kept := jobs.Value[string, counts]("kept")
	side := jobs.Side[counts]("side")
	spoil := func(m counts) bool { m["spoilt"]++; return true }
	job := jobtest.Start(t, func(j *jobs.Job) {
		out := jobs.Process(byKey(from[event](j, "in")), "op", func(c *jobs.Context[string, counts], _ event) error {
			if _, ok := kept.Lookup(c); !ok {
				kept.Set(c, counts{})
			}
			kept.Get(c)["n"]++
			c.Emit(kept.Get(c))
			side.Emit(c, kept.Get(c))
			return nil
		}, kept)
		to(jobs.Filter(out, spoil), "fused")
		to(jobs.Filter(out.Rebalance(), spoil), "apart")
		to(jobs.Filter(jobs.SideOf(out, side), spoil), "side")
		to(jobs.Filter(out, spoil), "last")
	})
	jobtest.Source[event](job, "in").Feed(event{}, event{})
	for _, sink := range []string{"fused", "apart", "side", "last"} {
		inOrder(t, take[counts](job, sink), counts{"n": 1, "spoilt": 1}, counts{"n": 2, "spoilt": 1})
	}
	if got := jobtest.State(job, "op", "", kept.Get); !maps.Equal(got, counts{"n": 2}) {
		t.Errorf("the state is %v", got)
	}
}

// watched counts how often values of its type are encoded or decoded, as they are to be copied, weighed, evicted or fetched.
type watched struct{ n *int }

var touches atomic.Int64

func watch(n int) watched { return watched{&n} }

func (w watched) MarshalText() ([]byte, error) {
	touches.Add(1)
	if w.n == nil {
		return nil, nil
	}
	return strconv.AppendInt(nil, int64(*w.n), 10), nil
}

func (w *watched) UnmarshalText(text []byte) error {
	touches.Add(1)
	n, _ := strconv.Atoi(string(text))
	*w = watch(n)
	return nil
}

func TestTouchingACollectionCostsNoMoreAsItGrows(t *testing.T) {
	db := openBadger(t)
	list := jobs.ListOf[string, watched]("list", jobs.TTL(time.Hour))
	table := jobs.MapOf[string, int, watched]("map", jobs.TTL(time.Hour))
	// With a budget of one byte the chunk of each entry that is touched has to be fetched.
	for name, backend := range map[string]jobtest.Option{"memory": jobtest.Backend(nil, 0), "badger": jobtest.Backend(db, 1)} {
		cost := func(size int) int64 {
			s := new(script)
			s.Job = jobtest.Start(t, s.with(list, table), backend)
			s.at("a", 0, func(c *say) {
				for n := range size {
					list.Append(c, watch(n))
					table.Put(c, n, watch(n))
				}
			})
			s.Snapshot()
			touches.Store(0)
			for n := range 10 {
				s.at("a", 0, func(c *say) {
					list.Append(c, watch(n))
					list.DropFirst(c, 1)
					table.Put(c, -1-n, watch(n))
					table.Delete(c, n)
					if v := table.Get(c, 20+n); *v.n != 20+n || table.Len(c) != size || list.Len(c) != size {
						t.Errorf("%s: entry %d is %d, of %d; the list has %d", name, 20+n, *v.n, table.Len(c), list.Len(c))
					}
				})
			}
			return touches.Load()
		}
		if small, large := cost(1000), cost(8000); small == 0 || large > 2*small {
			t.Errorf("%s: the same steps touch values %d times among 1000 entries, and %d times among 8000", name, small, large)
		}
	}
}

func TestAMapKeyPastTheLimitFailsTheJob(t *testing.T) {
	table := jobs.MapOf[string, string, int]("map", jobs.TTL(time.Hour))
	s := new(script)
	s.Job = jobtest.Start(t, s.with(table), jobtest.Backend(openBadger(t), 1))
	s.at("a", 0, func(c *say) { table.Put(c, strings.Repeat("x", 63_999), 1) })
	s.Advance(time.Hour)
	equal(t, "entries", s.Entries("op"), 0)
	err := s.Try(func() { s.at("a", 0, func(c *say) { table.Put(c, strings.Repeat("x", 70_000), 1) }) })
	mentions(t, err, `state "map"`, "the limit is 64000")
	equal(t, "permanent", jobtest.IsPermanent(err), true)
}
