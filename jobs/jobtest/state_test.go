package jobtest_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// kinds is one keyed state of each kind.
type kinds struct {
	value *jobs.ValueState[string, []int]
	list  *jobs.ListState[string, int]
	table *jobs.MapState[string, string, int]
	sum   *jobs.ReducingState[string, int]
	trail *jobs.AggregatingState[string, int, string]
}

func newKinds(options ...jobs.StateOption) kinds {
	return kinds{
		jobs.Value[string, []int]("value", options...), jobs.ListOf[string, int]("list", options...), jobs.MapOf[string, string, int]("map", options...),
		jobs.Reducing[string]("sum", func(a, b int) int { return 2*a + b }, options...),
		jobs.Aggregating[string]("trail", func(trail string, n int) string { return fmt.Sprint(trail, "+", n) }, options...),
	}
}

func (k kinds) states() []jobs.State[string] {
	return []jobs.State[string]{k.value, k.list, k.table, k.sum, k.trail}
}

func (k kinds) writeAll(c *say) {
	k.value.Set(c, []int{1})
	k.list.Append(c, 1)
	k.table.Put(c, "m", 1)
	k.sum.Add(c, 1)
	k.trail.Add(c, 1)
}

func (k kinds) describe(c jobs.Keyed[string]) string {
	var entries []string
	for m, n := range k.table.All(c) {
		entries = append(entries, fmt.Sprintf("%q=%d", m, n))
	}
	slices.Sort(entries)
	return fmt.Sprintln(fmt.Sprint(k.value.Lookup(c)), slices.Collect(k.list.All(c)), k.list.Len(c), entries, k.table.Len(c),
		fmt.Sprint(k.sum.Lookup(c)), fmt.Sprint(k.trail.Lookup(c)))
}

// aged is a value, and when it was written.
type aged[V any] struct {
	value V
	at    int64
}

// keyModel is one key's states. Those of a single value have one element or none.
type keyModel struct {
	value []aged[[]int]
	list  []aged[int]
	table map[string]aged[int]
	sum   []aged[int]
	trail []aged[string]
}

func only[V any](list []aged[V]) (value V, ok bool) {
	if len(list) > 0 {
		value = list[0].value
	}
	return value, len(list) > 0
}

func after[V any](list []aged[V], dead int64) []aged[V] {
	return slices.DeleteFunc(list, func(a aged[V]) bool { return a.at <= dead })
}

func (m *keyModel) expire(dead int64) {
	m.value = after(m.value, dead)
	m.list = after(m.list, dead)
	m.sum = after(m.sum, dead)
	m.trail = after(m.trail, dead)
	maps.DeleteFunc(m.table, func(_ string, a aged[int]) bool { return a.at <= dead })
}

func (m *keyModel) describe() string {
	var list []int
	var entries []string
	for _, a := range m.list {
		list = append(list, a.value)
	}
	for key, a := range m.table {
		entries = append(entries, fmt.Sprintf("%q=%d", key, a.value))
	}
	slices.Sort(entries)
	return fmt.Sprintln(fmt.Sprint(only(m.value)), list, len(list), entries, len(entries), fmt.Sprint(only(m.sum)), fmt.Sprint(only(m.trail)))
}

// change does one random thing to the states and to their model.
func (k kinds) change(r trial, c *say, m *keyModel, now int64) {
	n := r.IntN(5)
	entry := pick(r, keys...)
	switch r.IntN(20) {
	case 0:
		k.value.Set(c, []int{n})
		m.value = []aged[[]int]{{[]int{n}, now}}
	case 1:
		if value, ok := k.value.Lookup(c); ok && len(m.value) > 0 { // which does not renew it
			value[0]++
			m.value[0].value[0]++
		}
	case 2, 3, 4, 5:
		k.list.Append(c, n)
		m.list = append(m.list, aged[int]{n, now})
	case 6:
		k.list.DropFirst(c, n-1)
		m.list = m.list[min(max(n-1, 0), len(m.list)):]
	case 7, 8, 9, 10, 11:
		k.table.Put(c, entry, n)
		m.table[entry] = aged[int]{n, now}
	case 12, 13:
		k.table.Delete(c, entry)
		delete(m.table, entry)
	case 14:
		got, ok := k.table.Lookup(c, entry)
		if want, has := m.table[entry]; got != want.value || ok != has {
			r.Errorf("entry %q is %d, %t; want %d, %t", entry, got, ok, want.value, has)
		}
	case 15:
		for key, value := range k.table.All(c) {
			k.table.Delete(c, key)
			if value > n {
				k.table.Put(c, key, value-1)
			}
		}
		for key, a := range maps.Clone(m.table) {
			delete(m.table, key)
			if a.value > n {
				m.table[key] = aged[int]{a.value - 1, now}
			}
		}
	case 16:
		sum, _ := only(m.sum)
		k.sum.Add(c, n)
		m.sum = []aged[int]{{2*sum + n, now}}
	case 17:
		trail, _ := only(m.trail)
		k.trail.Add(c, n)
		m.trail = []aged[string]{{fmt.Sprint(trail, "+", n), now}}
	default:
		[]func(){
			func() { k.value.Clear(c); m.value = nil }, func() { k.list.Clear(c); m.list = nil }, func() { k.table.Clear(c); clear(m.table) },
			func() { k.sum.Clear(c); m.sum = nil }, func() { k.trail.Clear(c); m.trail = nil },
		}[n]()
	}
}

// lifetimes are the two kinds of TTL, each with the way to move its time from one moment to another.
var lifetimes = []struct {
	name string
	ttl  func(time.Duration) jobs.StateOption
	move func(s *script, from, to int64)
}{
	{"by the clock", jobs.TTL, func(s *script, from, to int64) { s.Advance(time.Duration(to-from) * ms) }},
	{"in event time", jobs.EventTimeTTL, func(s *script, _, to int64) { s.in().Watermark(jobs.Time(to)) }},
}

func TestKeyedStateAgreesWithAModel(t *testing.T) {
	trials(t, 30, func(r trial) {
		life := lifetimes[r.IntN(2)]
		ttl := pick(r, 0, 5+r.Int64N(40), 5+r.Int64N(40))
		k := newKinds()
		if ttl > 0 {
			k = newKinds(life.ttl(time.Duration(ttl) * ms))
		}
		s := new(script)
		models := map[string]*keyModel{}
		now := int64(0)
		s.Job = r.start(s.with(k.states()...))
		for _, key := range keys {
			models[key] = &keyModel{table: map[string]aged[int]{}}
		}
		for range 80 {
			key := pick(r, keys...)
			s.at(key, now, func(c *say) {
				for range 1 + r.IntN(8) {
					k.change(r, c, models[key], now)
				}
			})
			r.disturb(s.Job)
			step := pick[int64](r, 0, 1, 1, 4)
			life.move(s, now, now+step)
			now += step
			if ttl > 0 {
				for _, m := range models {
					m.expire(now - ttl)
				}
			}
			key = pick(r, keys...)
			equal(r, fmt.Sprintf("key %q at %d", key, now), jobtest.State(s.Job, "op", key, k.describe), models[key].describe())
		}
		if ttl > 0 {
			life.move(s, now, now+ttl)
			equal(r, "entries left", s.Entries("op"), 0)
			equal(r, "write times left", s.Entries("op", "value/written", "list/written", "map/written", "sum/written", "trail/written"), 0)
		}
	})
}

func TestARestoreDoesNotChangeWhatExpiresWhenRecordsAreOutOfOrder(t *testing.T) {
	trials(t, 10, func(r trial) {
		k := newKinds(jobs.EventTimeTTL(20 * ms))
		calm := new(script)
		disturbed := new(script)
		calm.Job = jobtest.Start(r.T, calm.with(k.states()...))
		disturbed.Job = r.start(disturbed.with(k.states()...))
		for now := range int64(100) {
			key := pick(r, keys[:3]...)
			at := now + r.Int64N(40) - 5
			drop := r.IntN(8)
			for _, s := range []*script{calm, disturbed} {
				s.at(key, at, func(c *say) {
					k.list.DropFirst(c, 2-drop)
					k.writeAll(c)
				})
				s.in().Watermark(jobs.Time(now))
			}
			r.disturb(disturbed.Job)
			key = pick(r, keys[:3]...)
			equal(r, key, jobtest.State(disturbed.Job, "op", key, k.describe), jobtest.State(calm.Job, "op", key, k.describe))
		}
	})
}

func TestAListElementExpiresOnceThoseBeforeItHave(t *testing.T) {
	list := jobs.ListOf[string, int]("list", jobs.EventTimeTTL(10*ms))
	s := startScript(t, list)
	for _, at := range []int64{8, 0, 9} {
		s.at("a", at, func(c *say) { list.Append(c, int(at)) })
	}
	for _, c := range [][2]int{{17, 3}, {18, 1}, {19, 0}} {
		s.in().Watermark(jobs.Time(c[0]))
		rescale(s.Job, 2)
		equal(t, fmt.Sprint("length at ", c[0]), jobtest.State(s.Job, "op", "a", list.Len), c[1])
	}
}

func TestATimeToLiveMayBeAddedChangedAndRemoved(t *testing.T) {
	for _, life := range lifetimes {
		t.Run(life.name, func(t *testing.T) {
			k := newKinds()
			s := startScript(t, k.states()...)
			upgrade := func(options ...jobs.StateOption) {
				k = newKinds(options...)
				s.Restore(s.Snapshot(), jobtest.Upgrade(s.with(k.states()...)), jobtest.Parallelism(2))
			}
			entriesAt := func(from, to int64, want int) {
				t.Helper()
				life.move(s, from, to)
				equal(t, fmt.Sprint("entries at ", to), s.Entries("op"), want)
			}
			s.at("a", 0, k.writeAll)
			entriesAt(0, 100, 5)
			upgrade(life.ttl(50 * ms)) // which counts from now
			entriesAt(100, 110, 5)
			s.at("b", 110, k.writeAll)
			upgrade(life.ttl(20 * ms))
			entriesAt(110, 119, 10)
			entriesAt(119, 120, 5)
			upgrade()
			entriesAt(120, 1000, 5)
		})
	}
}

func TestTimeToLiveCountsWhileTheJobIsStopped(t *testing.T) {
	k := newKinds(jobs.TTL(time.Hour))
	s := startScript(t, k.states()...)
	s.at("a", 0, k.writeAll)
	s.Restore(s.Snapshot(), jobtest.Clock(s.Now().Add(time.Hour)))
	equal(t, "entries", s.Entries("op"), 0)
}

func TestEndVisitsTheKeysThatHaveLiveState(t *testing.T) {
	trials(t, 6, func(r trial) {
		k := newKinds(jobs.TTL(10 * ms))
		job := r.start(func(j *jobs.Job) {
			to(jobs.ProcessWith(byKey(from[event](j, "in")), "op", jobs.Processor[string, event, string]{
				Process: func(c *say, e event) error {
					k.table.Put(c, "m", 1)
					if e.ID < 0 {
						k.table.Clear(c)
					}
					return nil
				},
				End: func(c *say) error { c.Emit(c.Key()); return nil },
			}.Open, k.states()...), "out")
		})
		in := jobtest.Source[event](job, "in")
		in.Feed(event{Key: "expired"})
		job.Advance(5 * ms)
		in.Feed(event{Key: ""}, event{Key: "cleared", ID: -1}, event{Key: keys[5]})
		job.Restore(job.Snapshot(), r.layout()...)
		job.Advance(5 * ms)
		job.End()
		inAnyOrder(r, take[string](job, "out"), "", keys[5])
	})
}

func TestVisitingAListDoesNotReachWhatIsAppendedMeanwhile(t *testing.T) {
	list := jobs.ListOf[string, int]("list")
	for name, meanwhile := range map[string]struct {
		do   func(*say)
		want []int
	}{
		"append":           {func(*say) {}, []int{0, 1, 2}},
		"rotate":           {func(c *say) { list.DropFirst(c, 1) }, []int{0, 1, 2}},
		"drop two":         {func(c *say) { list.DropFirst(c, 2) }, []int{0, 2}},
		"clear and refill": {func(c *say) { list.Clear(c); list.Append(c, 8) }, []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []int
			startScript(t, list).at("a", 0, func(c *say) {
				for n := range 3 {
					list.Append(c, n)
				}
				for n := range list.All(c) {
					got = append(got, n)
					meanwhile.do(c)
					list.Append(c, 9)
				}
			})
			inOrder(t, got, meanwhile.want...)
		})
	}
}

func TestCollectionsAndTimersOutgrowMemory(t *testing.T) {
	const size = 1500
	k := newKinds(jobs.EventTimeTTL(time.Hour))
	db := openBadger(t)
	fired := []int(nil)
	s := &script{onTimer: func(_ *say, due jobs.Timer) { fired = append(fired, int(due.Time)) }}
	s.Job = jobtest.Start(t, s.with(k.list, k.table, byEvent), jobtest.Backend(db, 16<<10))
	var odd []int
	s.at(keys[5], 0, func(c *say) {
		for n := range size {
			k.list.Append(c, n)
			k.table.Put(c, fmt.Sprint(n), n)
			byEvent.Set(c, jobs.Time(n))
			if n%2 == 1 {
				odd = append(odd, n)
			}
		}
	})
	rescale(s.Job, 3)
	s.at(keys[5], 0, func(c *say) {
		for n := range k.list.All(c) {
			k.list.DropFirst(c, 1)
			if n%2 == 1 {
				k.list.Append(c, n)
			}
		}
		for key, n := range k.table.All(c) {
			byEvent.Delete(c, jobs.Time(n))
			if n%2 == 0 {
				k.table.Delete(c, key)
			} else {
				byEvent.Set(c, jobs.Time(n))
			}
		}
	})
	s.in().Watermark(size / 2)
	rescale(s.Job, 2)
	s.at(keys[5], 0, func(c *say) {
		inOrder(t, slices.Collect(k.list.All(c)), odd...)
		inOrder(t, slices.Sorted(maps.Values(maps.Collect(k.table.All(c)))), odd...)
	})
	s.in().Watermark(jobs.Time(0).Add(time.Hour))
	inOrder(t, fired, odd...)
	equal(t, "entries left", s.Entries("op")+s.Entries("op", "list/written", "map/written"), 0)
}
