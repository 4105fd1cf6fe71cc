package e2e

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:kinds"] = kindsJob }

// witness is a number in a state. Decoding one gives the cue "decoded-" and its
// holder. In a job that restored nothing, only a state that was evicted does that.
type witness struct {
	Holder string
	N      int64
}

var witnessed sync.Map

func (w witness) String() string { return strconv.FormatInt(w.N, 10) }

func (w witness) MarshalBinary() ([]byte, error) {
	return append(binary.AppendVarint(nil, w.N), w.Holder...), nil
}

func (w *witness) UnmarshalBinary(data []byte) error {
	n, size := binary.Varint(data)
	*w = witness{string(data[size:]), n}
	if _, again := witnessed.LoadOrStore(w.Holder, true); !again {
		giveCue("decoded-"+w.Holder, 1)
	}
	return nil
}

// kindsJob's records go round its keys, one in each millisecond.
const (
	kindKeys  = 400
	kindRound = kindKeys * time.Millisecond
)

func kindsJob(j *jobs.Job) {
	j.Parse()
	draws := jobs.From(j, "draws", rationed(1)).WithEventTime(timeOfDraw, jobs.Watermarks{})
	keyedKinds(draws).Union(windowKinds(draws), subtaskKinds(draws)).To("out", files.Write[string]("out"))
}

func byRound(draws jobs.Stream[draw], holder string, keep func(round int64) bool) jobs.KeyedStream[int64, witness] {
	return jobs.KeyBy(jobs.FlatMap(draws, func(e *jobs.Emitter[witness], d draw) error {
		if keep(d.N / kindKeys) {
			e.Emit(witness{holder, d.N})
		}
		return nil
	}), func(w witness) int64 { return w.N % kindKeys })
}

func everyRound(int64) bool { return true }

// keyedKinds says what each state holds when a record arrives, and then adds the record to it.
func keyedKinds(draws jobs.Stream[draw]) jobs.Stream[string] {
	recent := jobs.EventTimeTTL(kindRound * 5 / 2)
	value := jobs.Value[int64, witness]("value")
	living := jobs.Value[int64, witness]("living-value", jobs.TTL(time.Hour))
	list := jobs.ListOf[int64, witness]("list")
	recentList := jobs.ListOf[int64, witness]("recent-list", recent)
	entries := jobs.MapOf[int64, string, witness]("map")
	recentMap := jobs.MapOf[int64, int64, witness]("recent-map", recent)
	sum := jobs.Reducing[int64]("reducing", func(a, b witness) witness { return witness{a.Holder, a.N + b.N} })
	count := jobs.Aggregating[int64]("aggregating", func(a witness, _ int64) witness { return witness{"aggregating", a.N + 1} })
	byEvent := jobs.EventTimers[int64]("by-event")
	byClock := jobs.ProcessingTimers[int64]("by-clock")
	rules := jobs.Broadcast[int64, []int64]("rules")
	control := jobs.Filter(draws, func(d draw) bool { return d.N%kindKeys == 7 })
	return jobs.ProcessWith(byRound(draws, "", everyRound), "keyed", jobs.Processor[int64, witness, string]{
		Process: func(c *jobs.Context[int64, string], w witness) error {
			c.Emit(fmt.Sprint(w, " finds ", value.Get(c), living.Get(c), slices.Collect(list.All(c)), slices.Collect(recentList.All(c)),
				maps.Collect(entries.All(c)), maps.Collect(recentMap.All(c)), sum.Get(c), count.Get(c)))
			value.Set(c, witness{"value", w.N})
			living.Set(c, witness{"living-value", w.N})
			list.Append(c, witness{"list", w.N})
			recentList.Append(c, witness{"recent-list", w.N})
			entries.Put(c, fmt.Sprint("n", w), witness{"map", w.N})
			recentMap.Put(c, w.N, witness{"recent-map", w.N})
			sum.Add(c, witness{"reducing", w.N})
			count.Add(c, w.N)
			byEvent.Set(c, c.Time().Add(kindRound*5/2))
			byClock.Set(c, jobs.EndOfTime-1-c.Time())
			return nil
		},
		OnTimer: func(c *jobs.Context[int64, string], timer jobs.Timer) error {
			if timer.Name == "by-clock" {
				return say(c, "%d by-clock %d", c.Key(), jobs.EndOfTime-1-timer.Time)
			}
			return say(c, "%d by-event %d finds %v", c.Key(), timer.Time, value.Get(c))
		},
		End: func(c *jobs.Context[int64, string]) error {
			return say(c, "%d has the rules %v", c.Key(), rules.Get(c))
		},
	}.Open, value, living, list, recentList, entries, recentMap, sum, count, byEvent, byClock,
		jobs.UpdatedBy(rules, control, func(all *[]int64, d draw) error { *all = append(*all, d.N); return nil }))
}

func wantOfKeyedKinds(rounds int64) (want sentences) {
	var rules []int64
	for round := range rounds {
		rules = append(rules, round*kindKeys+7)
	}
	for key := range int64(kindKeys) {
		var last, sum int64
		list := []int64{}
		entries := map[string]int64{}
		for n := key; n < rounds*kindKeys; n += kindKeys {
			recentList := list[max(len(list)-2, 0):]
			recentMap := map[int64]int64{}
			for _, recent := range recentList {
				recentMap[recent] = recent
			}
			want = append(want, fmt.Sprint(n, " finds ", last, last, list, recentList, entries, recentMap, sum, len(list)))
			last, sum, list, entries[fmt.Sprint("n", n)] = n, sum+n, append(list, n), n
			want.add("%d by-clock %d", key, n)
			want.add("%d by-event %d finds %d", key, n+kindKeys*5/2, min(n+2*kindKeys, key+(rounds-1)*kindKeys))
		}
		want.add("%d has the rules %v", key, rules)
	}
	return want
}

func windowKinds(draws jobs.Stream[draw]) jobs.Stream[string] {
	collect := func(uid string, windows jobs.Windows) jobs.Stream[string] {
		return jobs.Collect(byRound(draws, uid, everyRound), uid, windows, func(c *jobs.Context[int64, string], _ jobs.Window, all []witness) error {
			return say(c, "%s %v", uid, all)
		})
	}
	pair := func(uid string) func(*jobs.Context[int64, string], witness, witness) error {
		return func(c *jobs.Context[int64, string], left, right witness) error {
			return say(c, "%s %v %v", uid, left, right)
		}
	}
	even, odd := func(round int64) bool { return round%2 == 0 }, func(round int64) bool { return round%2 == 1 }
	return collect("sliding", jobs.Sliding(4*kindRound, 2*kindRound)).Union(
		collect("sessions", jobs.Sessions(2*kindRound)), collect("counting", jobs.Counting(3)),
		jobs.WindowJoin(byRound(draws, "window-join", even), byRound(draws, "window-join", odd), "window-join", jobs.Tumbling(4*kindRound), pair("window-join")),
		jobs.IntervalJoin(byRound(draws, "interval-join", even), byRound(draws, "interval-join", odd), "interval-join", -kindRound, 3*kindRound, pair("interval-join")))
}

func wantOfWindowKinds(rounds int64) (want sentences) {
	for key := range int64(kindKeys) {
		between := func(from, to int64) (all []int64) {
			for round := max(from, 0); round < min(to, rounds); round++ {
				all = append(all, round*kindKeys+key)
			}
			return all
		}
		want.add("sessions %v", between(0, rounds))
		for from := int64(-2); from < rounds; from += 2 {
			want.add("sliding %v", between(from, from+4))
		}
		for from := int64(0); from < rounds; from += 3 {
			want.add("counting %v", between(from, from+3))
		}
		for left := int64(0); left < rounds; left += 2 {
			for right := int64(1); right < rounds; right += 2 {
				if left/4 == right/4 {
					want.add("window-join %d %d", left*kindKeys+key, right*kindKeys+key)
				}
				if left-1 <= right && right <= left+3 {
					want.add("interval-join %d %d", left*kindKeys+key, right*kindKeys+key)
				}
			}
		}
	}
	return want
}

// subtaskKinds keeps every record in two lists. It says how long they are at each start, and all that they hold at the end.
func subtaskKinds(draws jobs.Stream[draw]) jobs.Stream[string] {
	shared := jobs.SplitList[int64]("split")
	whole := jobs.UnionList[int64]("union")
	return jobs.StatefulFlatMap(draws.Rebalance(), "lists", func(_ context.Context, task jobs.Task) (jobs.FlatMapper[draw, string], error) {
		return jobs.FlatMapper[draw, string]{
			Start: func(e *jobs.Emitter[string]) error {
				e.Emit(fmt.Sprintf("%d/%d starts with %d and %d", task.Subtask, task.Parallelism, len(shared.Get(e)), len(whole.Get(e))))
				whole.Set(e, slices.DeleteFunc(whole.Get(e), func(n int64) bool { return int(n)%task.Parallelism != task.Subtask }))
				return nil
			},
			FlatMap: func(e *jobs.Emitter[string], d draw) error {
				shared.Append(e, d.N)
				whole.Append(e, d.N)
				return nil
			},
			End: func(e *jobs.Emitter[string]) error {
				for name, list := range map[string][]int64{"split": shared.Get(e), "union": whole.Get(e)} {
					for _, n := range list {
						e.Emit(fmt.Sprint(name, " ", n))
					}
				}
				return nil
			},
		}, nil
	}, shared, whole)
}

func TestEveryKindOfStateSurvivesEvictionAndARescaleUpAndDown(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"canonical", "native"} {
		t.Run(format, func(t *testing.T) {
			eachBackend(t, func(u *user, backend string) { u.rescaleEveryKind(backend, format) })
		})
	}
}

func (u *user) rescaleEveryKind(backend, format string) {
	const rounds = 5
	want := append(wantOfKeyedKinds(rounds), wantOfWindowKinds(rounds)...)
	for n := range rounds * kindKeys {
		want.add("split %d", n)
		want.add("union %d", n)
	}
	var restore string
	var read int
	for _, leg := range []struct{ parallelism, until int }{{2, kindKeys * 5 / 2}, {5, kindKeys * 15 / 4}, {1, rounds * kindKeys}} {
		for subtask := range leg.parallelism {
			want.add("%d/%d starts with %d and %d", subtask, leg.parallelism, read/leg.parallelism, read)
		}
		u.allow(int64(leg.until))
		id := u.detach(restore+" -p ? --backend ? --key-groups 8 --state-memory 128k --checkpoint-interval 500ms test:kinds", strconv.Itoa(leg.parallelism), backend)
		restore = "-s " + u.stopAfter(id, uint64(leg.until-read), "--format", format, "--drain="+strconv.FormatBool(leg.until == rounds*kindKeys))
		if job := u.newestJob(); job.Restarts+job.CheckpointsFailed > 0 || job.RecordsLate > 0 {
			u.t.Fatalf("the job ended as %+v", job)
		}
		if read == 0 {
			u.mustHaveEvicted(backend == "badger", "value", "living-value", "list", "recent-list", "map", "recent-map", "reducing", "aggregating",
				"sliding", "sessions", "counting", "window-join", "interval-join")
		}
		read = leg.until
	}
	u.mustHaveSaid("out", want...)
}

func (u *user) mustHaveEvicted(want bool, holders ...string) {
	u.t.Helper()
	for _, holder := range holders {
		if got := hasCue(u.path("decoded-" + holder)); got != want {
			u.t.Errorf("that %s was read back from the disk is %t, want %t", holder, got, want)
		}
	}
}
