package jobtest_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// keyedKinds is one state of each kind. All but the timers hold text, so that the order of merging shows.
type keyedKinds[K any] struct {
	value       *jobs.ValueState[K, string]
	reducing    *jobs.ReducingState[K, string]
	aggregating *jobs.AggregatingState[K, int, []string]
	list        *jobs.ListState[K, string]
	entries     *jobs.MapState[K, int, string]
	timers      *jobs.Timers[K]
}

func newKeyedKinds[K any](options ...jobs.StateOption) keyedKinds[K] {
	return keyedKinds[K]{
		value:       jobs.Value[K, string]("value", options...),
		reducing:    jobs.Reducing[K]("reducing", func(a, b string) string { return a + "&" + b }, options...),
		aggregating: jobs.Aggregating[K]("aggregating", func(all []string, id int) []string { return append(all, strconv.Itoa(id)) }, options...),
		list:        jobs.ListOf[K, string]("list", options...),
		entries:     jobs.MapOf[K, int, string]("map", options...),
		timers:      jobs.EventTimers[K]("timers"),
	}
}

func plus(sofar, next string) (string, error) { return sofar + "+" + next, nil }

func (k keyedKinds[K]) merges() []jobs.KeyMerge {
	concat := func(sofar, next []string) ([]string, error) { return append(sofar, next...), nil }
	return []jobs.KeyMerge{k.value.MergedBy(plus), k.aggregating.MergedBy(concat), k.entries.MergedBy(plus)}
}

// timerOf is far beyond the times of the events.
func timerOf(e event) int64 { return 1_000_000 + int64(e.ID%5) }

// operator writes each event to every state. An event with a negative ID only reports what its key holds.
func (k keyedKinds[K]) operator(j *jobs.Job, keyOf func(event) K) jobs.Stream[string] {
	out := jobs.ProcessWith(jobs.KeyBy(timed(j, "in", jobs.Watermarks{}), keyOf), "op", jobs.Processor[K, event, string]{
		Process: func(c *jobs.Context[K, string], e event) error {
			if e.ID < 0 {
				c.Emit(k.read(c).String())
				return nil
			}
			id := strconv.Itoa(e.ID)
			k.value.Set(c, id)
			k.reducing.Add(c, id)
			k.aggregating.Add(c, e.ID)
			k.list.Append(c, id)
			k.entries.Put(c, e.ID%400, id)
			k.timers.Set(c, jobs.Time(timerOf(e)))
			return nil
		},
		OnTimer: func(c *jobs.Context[K, string], timer jobs.Timer) error {
			c.Emit(fmt.Sprint(c.Key(), "@", int64(timer.Time)))
			return nil
		},
	}.Open, k.value, k.reducing, k.aggregating, k.list, k.entries, k.timers)
	to(out, "out")
	return out
}

// keyContents is what one key holds of keyedKinds.
type keyContents struct {
	value, reducing   string
	aggregating, list []string
	entries           map[int]string
}

func (c keyContents) String() string {
	return fmt.Sprint(c.value, "|", c.reducing, "|", c.aggregating, c.list, c.entries)
}

func (k keyedKinds[K]) read(c jobs.Keyed[K]) keyContents {
	return keyContents{k.value.Get(c), k.reducing.Get(c), k.aggregating.Get(c), slices.Collect(k.list.All(c)), maps.Collect(k.entries.All(c))}
}

func joined(sofar, separator, next string) string {
	if sofar == "" {
		return next
	}
	return sofar + separator + next
}

// mergeIn adds what an old key with some events holds.
func (c *keyContents) mergeIn(events []event) {
	var ids []string
	entries := map[int]string{}
	for _, e := range events {
		ids = append(ids, strconv.Itoa(e.ID))
		entries[e.ID%400] = strconv.Itoa(e.ID)
	}
	c.value = joined(c.value, "+", ids[len(ids)-1])
	c.reducing = joined(c.reducing, "&", strings.Join(ids, "&"))
	c.aggregating = append(c.aggregating, ids...)
	c.list = append(c.list, ids...)
	for key, id := range entries {
		c.entries[key] = joined(c.entries[key], "+", id)
	}
}

func keyOfEvent(e event) string { return e.Key }

func TestEveryKindOfStateMovesToItsNewKeyAndIsMergedInTheOrderOfTheOldKeys(t *testing.T) {
	oldKeys := append(slices.Clone(keys), "a\x00", "a\x00\x01", "b", "c", "d")
	trials(t, 24, func(r trial) {
		options := pick(r, nil, []jobs.StateOption{jobs.TTL(time.Hour)}, []jobs.StateOption{jobs.EventTimeTTL(time.Hour)})
		job := r.start(func(j *jobs.Job) { newKeyedKinds[string](options...).operator(j, keyOfEvent) })
		newKeys := map[string]int{}
		spread := pick(r, 1, 3, 100)
		for _, key := range oldKeys {
			newKeys[key] = r.IntN(spread) - 1
		}
		byOldKey := map[string][]event{}
		for id := range pick(r, 5, 40, 40, 900) {
			e := event{Key: pick(r, oldKeys...), ID: id}
			byOldKey[e.Key] = append(byOldKey[e.Key], e)
			jobtest.Source[event](job, "in").Feed(e)
			if id%30 == 0 {
				r.disturb(job)
			}
		}
		want := map[int]*keyContents{}
		timers := map[string]bool{}
		for _, old := range slices.Sorted(maps.Keys(byOldKey)) {
			if want[newKeys[old]] == nil {
				want[newKeys[old]] = &keyContents{entries: map[int]string{}}
			}
			want[newKeys[old]].mergeIn(byOldKey[old])
			for _, e := range byOldKey[old] {
				timers[fmt.Sprint(newKeys[old], "@", timerOf(e))] = true
			}
		}

		now := newKeyedKinds[int](options...)
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(func(j *jobs.Job) {
			out := now.operator(j, func(e event) int { return newKeys[e.Key] })
			jobs.MigrateKey(out, 1, func(old string) (int, error) { return newKeys[old], nil }, now.merges()...)
		}))...)
		for range 2 {
			for key, contents := range want {
				equal(r, fmt.Sprint("key ", key), jobtest.State(job, "op", key, func(c jobs.Keyed[int]) string { return now.read(c).String() }), contents.String())
			}
			equal(r, "values", job.Entries("op", "value"), len(want))
			job.Restore(job.Snapshot(), r.layout()...)
		}
		job.End()
		inAnyOrder(r, take[string](job, "out"), slices.Collect(maps.Keys(timers))...)
	})
}

var halvingKinds = newKeyedKinds[int]()

// halving is a job that has been through some key migrations, each of which halves the keys. It declares those from first on.
func halving(first, last int) func(*jobs.Job) {
	return func(j *jobs.Job) {
		out := halvingKinds.operator(j, func(e event) int { return e.ID >> last })
		for version := first; version <= last; version++ {
			jobs.MigrateKey(out, version, func(old int) (int, error) { return old / 2, nil }, halvingKinds.merges()...)
		}
	}
}

func valuesOf(job *jobtest.Job) (values []string) {
	for key := range 8 {
		if value := jobtest.State(job, "op", key, halvingKinds.value.Get); value != "" {
			values = append(values, fmt.Sprint(key, "=", value))
		}
	}
	return values
}

func TestAKeyMigrationIsAppliedOnceThoughItStaysInTheCode(t *testing.T) {
	job := jobtest.Start(t, halving(1, 0))
	jobtest.Source[event](job, "in").Feed(event{ID: 1}, event{ID: 4}, event{ID: 5}, event{ID: 7})
	original := job.Snapshot()

	job.Restore(original, jobtest.Upgrade(halving(1, 1)))
	rescale(job, 3)
	job.Restore(job.Snapshot().Loaded())
	inOrder(t, valuesOf(job), "0=1", "2=4+5", "3=7")
	halved := job.Snapshot()

	for _, c := range []struct {
		from  *jobtest.Snapshot
		first int
	}{{original, 1}, {halved, 1}, {halved, 2}} {
		job.Restore(c.from, jobtest.Upgrade(halving(c.first, 2)))
		rescale(job, 2)
		inOrder(t, valuesOf(job), "0=1", "1=4+5+7")
	}

	refused := func(from *jobtest.Snapshot, entry func(*jobs.Job)) error {
		return job.Try(func() { job.Restore(from, jobtest.Upgrade(entry)) })
	}
	mentions(t, refused(original, halving(2, 2)), "version 0", "lacks key migration 1")
	mentions(t, refused(halved, halving(1, 0)), "through key migration 1, which the job lacks")
}

// oneKey is a job that gives every old key the new key "all".
func oneKey(options ...jobs.StateOption) func(*jobs.Job) {
	return func(j *jobs.Job) {
		k := newKeyedKinds[string](options...)
		jobs.MigrateKey(k.operator(j, func(event) string { return "all" }), 1, func(string) (string, error) { return "all", nil }, k.merges()...)
	}
}

func contentsAt(job *jobtest.Job, time int64) string {
	jobtest.Source[event](job, "in").Feed(event{ID: -1, Time: time})
	return take[string](job, "out")[0]
}

func TestMergedEntriesKeepTheirWriteTimes(t *testing.T) {
	ttl := jobs.EventTimeTTL(100 * ms)
	job := jobtest.Start(t, func(j *jobs.Job) { newKeyedKinds[string](ttl).operator(j, keyOfEvent) }, jobtest.Parallelism(2))
	jobtest.Source[event](job, "in").Feed(event{"b", 1, 10}, event{"a", 2, 20}, event{"b", 3, 30}, event{"a", 401, 40}, event{"c", 5, 45})
	job.Restore(job.Snapshot(), jobtest.Upgrade(oneKey(ttl)), jobtest.Parallelism(3))

	const merged = "401+3+5|2&401&1&3&5|[2 401 1 3 5] "
	equal(t, "at 109", contentsAt(job, 109), merged+"[1 2 3 401 5] map[1:401+1 2:2 3:3 5:5]")
	equal(t, "at 125", contentsAt(job, 125), merged+"[3 401 5] map[1:401+1 3:3 5:5]")
	equal(t, "at 144", contentsAt(job, 144), merged+"[5] map[5:5]")
	equal(t, "at 146", contentsAt(job, 146), "||[] [] map[]")
	equal(t, "entries besides timers", job.Entries("op", "value", "reducing", "aggregating", "list", "map"), 0)
}

func TestAnEntryWhoseLifeIsOverIsNotMerged(t *testing.T) {
	ttl := jobs.TTL(100 * ms)
	job := jobtest.Start(t, func(j *jobs.Job) { newKeyedKinds[string](ttl).operator(j, keyOfEvent) }, jobtest.Clock(0))
	in := jobtest.Source[event](job, "in")
	in.Feed(event{Key: "a", ID: 1}, event{Key: "c", ID: 2})
	job.Advance(50 * ms)
	in.Feed(event{Key: "b", ID: 401})
	job.Restore(job.Snapshot(), jobtest.Upgrade(oneKey(ttl)), jobtest.Clock(100))
	equal(t, "after the restore", contentsAt(job, 0), "401|401|[401] [401] map[1:401]")
	job.Advance(50 * ms)
	equal(t, "later", contentsAt(job, 0), "||[] [] map[]")
}

func TestKeysAndValuesAndNamesChangeInOneRestore(t *testing.T) {
	type narrow struct{ N int32 }
	type wide struct{ N int64 }
	type account struct {
		Region string
		Number int64
	}
	was := jobs.Value[string, narrow]("was")
	job := jobtest.Start(t, func(j *jobs.Job) {
		jobs.Process(byKey(from[event](j, "in")), "old", func(c *say, e event) error { was.Set(c, narrow{int32(e.ID)}); return nil }, was)
	})
	jobtest.Source[event](job, "in").Feed(event{Key: "07", ID: 1}, event{Key: "7", ID: 2})
	now := jobs.Value[account, wide]("now", jobs.Formerly("was"), jobs.TTL(time.Second))
	job.Restore(job.Snapshot(), jobtest.Upgrade(func(j *jobs.Job) {
		keyed := jobs.KeyBy(from[event](j, "in"), func(event) account { return account{} })
		out := jobs.Process(keyed, "new", func(*jobs.Context[account, int], event) error { return nil }, now).Formerly("old")
		jobs.MigrateKey(out, 1, func(old string) (account, error) {
			number, err := strconv.ParseInt(old, 10, 64)
			return account{"eu", number}, err
		}, now.MergedBy(func(a, b wide) (wide, error) { return wide{10*a.N + b.N}, nil }))
	}))
	job.Advance(999 * ms)
	equal(t, "the value", jobtest.State(job, "new", account{"eu", 7}, now.Get), wide{12})
	job.Advance(ms)
	equal(t, "entries", job.Entries("new"), 0)
}

// byParity has keys of odd length collide, and those of even length.
func byParity(key string) string { return strconv.Itoa(len(key) % 2) }

// rekeyed is a source whose events have their keys changed by byParity.
func rekeyed(in jobs.Stream[event]) jobs.Stream[event] {
	return jobs.FlatMap(in, func(out *jobs.Emitter[event], e event) error {
		e.Key = byParity(e.Key)
		out.Emit(e)
		return nil
	})
}

func migratedByParity[Out any](out jobs.Stream[Out]) jobs.Stream[Out] {
	return jobs.MigrateKey(out, 1, func(old string) (string, error) { return byParity(old), nil })
}

func (m *windowModel) migrateByParity() {
	for _, w := range drain(&m.live) {
		w.Key = byParity(w.Key)
		w = m.merge(w, func(other firing) bool {
			return other.Start == w.Start || m.slide == 0 && other.Start <= w.End && w.Start <= other.End
		})
		m.live = append(m.live, w)
	}
}

func TestMergedWindowsAgreeWithAModel(t *testing.T) {
	trials(t, 60, func(r trial) {
		g := generations{randomWindows(r)}
		g[0].lateness = pick(r, 0, r.Int64N(30))
		delay := pick(r, 0, r.Int64N(40))
		window := pick(r, collected, aggregated)
		migrated := false
		job := r.start(func(j *jobs.Job) {
			in := timed(j, "in", jobs.Watermarks{Delay: time.Duration(delay) * ms})
			if migrated {
				report(migratedByParity(window(rekeyed(in), "windows", g.present().windows())))
			} else {
				report(window(in, "windows", g.present().windows()))
			}
		})
		input := arrivals{trial: r}
		for step := range 80 {
			e := input.next()
			jobtest.Source[event](job, "in").Feed(e)
			if migrated {
				e.Key = byParity(e.Key)
			}
			g.add(e)
			g.advance(e.Time - delay - 1)
			g.compare(r, job)
			if step != 37 && step != 40 {
				continue
			}
			snapshot := job.Snapshot()
			if r.IntN(3) == 0 {
				g = append(g, g.present().resized(r))
			}
			migrated = step == 40
			for i := 0; migrated && i < len(g); i++ {
				g[i].migrateByParity()
			}
			job.Restore(snapshot, r.layout()...)
		}
		g.advance(math.MaxInt64)
		job.End()
		g.compare(r, job)
		equal(r, "entries left", job.Entries("windows"), 0)
	})
}

func TestLargeMergedWindowsKeepEachOldKeysOrderWhateverTheLayout(t *testing.T) {
	for _, windows := range []jobs.Windows{jobs.Tumbling(time.Hour), jobs.Sessions(time.Hour)} {
		collect := func(in jobs.Stream[event]) jobs.Stream[[]int] {
			return jobs.Collect(byKey(in), "op", windows, func(c *jobs.Context[string, []int], _ jobs.Window, all []event) error {
				c.Emit(idsAsTheyCame(all, func(e event) int { return e.ID }))
				return nil
			})
		}
		// Three keys have enough records for parts, and many have one.
		keyOf := func(id int) string {
			if id%4 == 0 {
				return fmt.Sprintf("%04d", id)
			}
			return fmt.Sprint("k", id%4)
		}
		job := jobtest.Start(t, func(j *jobs.Job) { to(collect(timed(j, "in", jobs.Watermarks{})), "out") })
		const records = 2800
		for id := range records {
			jobtest.Source[event](job, "in").Feed(event{keyOf(id), id, int64(id)})
		}
		snapshot := job.Snapshot()
		var first []int
		trials(t, 4, func(r trial) {
			job := r.start(func(j *jobs.Job) { to(migratedByParity(collect(rekeyed(timed(j, "in", jobs.Watermarks{})))), "out") })
			job.Restore(snapshot)
			job.Restore(job.Snapshot().Loaded(), r.layout()...)
			job.End()
			got := take[[]int](job, "out")
			equal(r, "windows", len(got), 1)
			equal(r, "records", len(got[0]), records)
			latest := map[string]int{}
			for _, id := range got[0] {
				if before, seen := latest[keyOf(id)]; seen && before >= id {
					r.Fatalf("record %d follows %d", id, before)
				}
				latest[keyOf(id)] = id
			}
			if first == nil {
				first = got[0]
			}
			inOrder(r, got[0], first...)
		})
	}
}

func TestAJoinsRecordsMeetThoseThatArriveUnderTheirNewKey(t *testing.T) {
	join := func(j *jobs.Job, change func(jobs.Stream[event]) jobs.Stream[event]) jobs.Stream[[2]int] {
		left, right := change(timed(j, "left", jobs.Watermarks{})), change(timed(j, "right", jobs.Watermarks{}))
		out := jobs.IntervalJoin(byKey(left), byKey(right), "op", -500*ms, 500*ms, func(c *jobs.Context[string, [2]int], l, r event) error {
			c.Emit([2]int{l.ID, r.ID})
			return nil
		})
		to(out, "out")
		return out
	}
	trials(t, 4, func(r trial) {
		job := r.start(func(j *jobs.Job) { join(j, func(in jobs.Stream[event]) jobs.Stream[event] { return in }) })
		left, right := jobtest.Source[event](job, "left"), jobtest.Source[event](job, "right")
		var want [][2]int
		right.Feed(event{"other", -1, 0})
		for id := range 1500 {
			left.Feed(event{pick(r, "a", "b", "c"), id, int64(id)})
			if 200 <= id && id <= 1200 {
				want = append(want, [2]int{id, -2})
			}
		}
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(func(j *jobs.Job) { migratedByParity(join(j, rekeyed)) }))...)
		job.Restore(job.Snapshot().Loaded(), r.layout()...)
		right.Feed(event{"z", -2, 700})
		inOrder(r, take[[2]int](job, "out"), want...)
		left.Watermark(3000)
		right.Watermark(3000)
		equal(r, "entries left", job.Entries("op"), 0)
	})
}

func TestAJoinWithAnotherIntervalJudgesItsRecordsByThat(t *testing.T) {
	job := jobtest.Start(t, intervalJob(0, 10))
	left, right := jobtest.Source[event](job, "left"), jobtest.Source[event](job, "right")
	left.Feed(event{"a", 1, 100})
	snapshot := job.Snapshot()
	for upper, pairs := range map[int64]int{5: 0, 15: 2} {
		job.Restore(snapshot, jobtest.Upgrade(intervalJob(0, upper)))
		left.Watermark(114)
		right.Feed(event{"a", 2, 108}, event{"a", 3, 115}, event{"a", 4, 120})
		equal(t, fmt.Sprint("pairs within ", upper), len(take[pair](job, "pairs")), pairs)
	}
}

func TestAKeyMigrationThatFailsRefusesTheRestoreAndNamesTheKeys(t *testing.T) {
	value := jobs.Value[string, string]("s")
	values := func(in jobs.Stream[event]) jobs.Stream[string] {
		return jobs.Process(byKey(in), "op", func(c *say, _ event) error { value.Set(c, "v"); return nil }, value)
	}
	same := func(string) (string, error) { return "same", nil }
	converting := func(migrate func(string) (string, error), merges ...jobs.KeyMerge) [2]version {
		return [2]version{func(in jobs.Stream[event]) { values(in) }, func(in jobs.Stream[event]) { jobs.MigrateKey(values(in), 1, migrate, merges...) }}
	}
	counting := func(windows jobs.Windows) [2]version {
		count := func(in jobs.Stream[event]) jobs.Stream[string] {
			add := func(n *int, _ event) error { *n++; return nil }
			return jobs.Aggregate(byKey(in), "op", windows, jobs.Aggregator[event, int]{Add: add}, func(*say, jobs.Window, int) error { return nil })
		}
		return [2]version{func(in jobs.Stream[event]) { count(in) }, func(in jobs.Stream[event]) { jobs.MigrateKey(count(in), 1, same) }}
	}
	const collision = `the old keys "a" and "b" both become "same": `
	for want, versions := range map[string][2]version{
		collision + "the state has no merge function": converting(same),
		collision + "no way":                          converting(same, value.MergedBy(func(_, _ string) (string, error) { return "", errors.New("no way") })),
		collision + "panic: in a merge":               converting(same, value.MergedBy(func(_, _ string) (string, error) { panic("in a merge") })),
		collision + "their windows overlap":           counting(jobs.Tumbling(time.Second)),
		collision + "each has an open count window":   counting(jobs.Counting(5)),
		`state "s", old key "b": key migration 1 failed: unknown`: converting(func(old string) (string, error) {
			return old, map[string]error{"b": errors.New("unknown")}[old]
		}),
		"key migration 1 failed: panic: in a migration": converting(func(string) (string, error) { panic("in a migration") }),
		"takes 60001 bytes, and the limit is 60000":     converting(func(old string) (string, error) { return strings.Repeat(old, 60_001), nil }),
		"does not take the stored type of key": {converting(same)[0], func(in jobs.Stream[event]) {
			jobs.MigrateKey(values(in), 1, func(int) (string, error) { return "", nil })
		}},
	} {
		job := jobtest.Start(t, versions[0].job, jobtest.Parallelism(2))
		jobtest.Source[event](job, "in").Feed(event{Key: "b"}, event{Key: "a"})
		err := job.Try(func() { job.Restore(job.Snapshot(), jobtest.Upgrade(versions[1].job)) })
		mentions(t, err, `operator "op"`, want)
		equal(t, "permanent", jobtest.IsPermanent(err), true)
	}
}

func TestAKeyMigrationThatDoesNotFitItsOperatorIsRefused(t *testing.T) {
	value, other := jobs.Value[string, string]("s"), jobs.Value[string, string]("other")
	same := func(key string) (string, error) { return key, nil }
	length := func(key string) (int, error) { return len(key), nil }
	for want, declare := range map[string]func(in jobs.Stream[event], out jobs.Stream[string]){
		"has no keys":             func(in jobs.Stream[event], _ jobs.Stream[string]) { jobs.MigrateKey(in, 1, same) },
		"not a union":             func(_ jobs.Stream[event], out jobs.Stream[string]) { jobs.MigrateKey(out.Union(out), 1, same) },
		"keys begin in version 0": func(_ jobs.Stream[event], out jobs.Stream[string]) { jobs.MigrateKey(out, 0, same) },
		"its function is nil":     func(_ jobs.Stream[event], out jobs.Stream[string]) { jobs.MigrateKey[string, string](out, 1, nil) },
		"merge functions is nil": func(_ jobs.Stream[event], out jobs.Stream[string]) {
			jobs.MigrateKey(out, 1, same, value.MergedBy(nil))
		},
		"does not declare": func(_ jobs.Stream[event], out jobs.Stream[string]) {
			jobs.MigrateKey(out, 1, same, other.MergedBy(plus))
		},
		"the operator's are": func(_ jobs.Stream[event], out jobs.Stream[string]) { jobs.MigrateKey(out, 1, length) },
		"in order, with no gaps": func(_ jobs.Stream[event], out jobs.Stream[string]) {
			jobs.MigrateKey(jobs.MigrateKey(out, 1, same), 3, same)
		},
		"key migration 1 returns ": func(_ jobs.Stream[event], out jobs.Stream[string]) {
			jobs.MigrateKey(jobs.MigrateKey(out, 1, length), 2, same)
		},
		"two merge functions": func(_ jobs.Stream[event], out jobs.Stream[string]) {
			jobs.MigrateKey(out, 1, same, value.MergedBy(plus), value.MergedBy(plus))
		},
		"cannot be a key": func(_ jobs.Stream[event], out jobs.Stream[string]) {
			jobs.MigrateKey(out, 1, func(float64) (string, error) { return "", nil })
		},
	} {
		mentions(t, jobtest.Check(func(j *jobs.Job) {
			in := from[event](j, "in")
			declare(in, jobs.Process(byKey(in), "op", func(*say, event) error { return nil }, value))
		}), want)
	}
}
