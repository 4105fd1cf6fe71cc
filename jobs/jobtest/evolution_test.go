package jobtest_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	shopv1 "github.com/weir-io/weir/internal/protobuf/testdata/shop/v1"
	shopv2 "github.com/weir-io/weir/internal/protobuf/testdata/shop/v2"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
	"github.com/weir-io/weir/jobs/jobtest"
)

// A carrier is one version of a type that holds a number.
type carrier[V any] struct {
	of      func(n int) V
	number  func(V) int
	declare func(*jobs.Job)
}

func recordsOf[V any](v carrier[V], j *jobs.Job, uid string) jobs.KeyedStream[string, keyedAs[V]] {
	in := jobs.FlatMap(timed(j, uid, jobs.Watermarks{Delay: time.Hour}), func(e *jobs.Emitter[keyedAs[V]], record event) error {
		e.Emit(keyedAs[V]{record.Key, v.of(record.ID)})
		return nil
	})
	return jobs.KeyBy(in, func(r keyedAs[V]) string { return r.Key })
}

type keyedAs[V any] struct {
	Key   string
	Value V
}

func (v carrier[V]) numbers(values ...V) (numbers []int) {
	for _, value := range values {
		numbers = append(numbers, v.number(value))
	}
	return slices.Sorted(slices.Values(numbers))
}

func (v carrier[V]) report(c *say, records ...keyedAs[V]) error {
	var values []V
	for _, r := range records {
		values = append(values, r.Value)
	}
	c.Emit(fmt.Sprint(c.Key(), v.numbers(values...)))
	return nil
}

// places are all the kinds of state. Each job is given the records 1 and 2 of the key "k" at "in", is
// upgraded, is given 3 at "later", and ends. What it then says shows that it has the first two.
var places = []struct{ name, says, blames string }{
	{"value", "k[2]", `key "k"`}, {"list", "k[1 2]", `key "k"`}, {"map", "k[1 2]", `key "k"`}, {"reducing", "k[2]", `key "k"`}, {"expiring", "k[1 2]", `key "k"`},
	{"split list", "[1 2]", "element"}, {"union list", "[1 2]", "element"}, {"broadcast", "k[1 2]", `state "s"`},
	{"tumbling", "k[1 2 3]", `key "k"`}, {"sessions", "k[1 2 3]", `key "k"`}, {"counting", "k[1 2 3]", `key "k"`},
	{"window join", "k[1 3]k[2 3]", `key "k"`}, {"interval join", "k[1 3]k[2 3]", `key "k"`},
}

// jobIn takes some seconds to compile for each type, so most tests use valueJob.
func jobIn[V any](v carrier[V], place string) func(*jobs.Job) {
	return func(j *jobs.Job) {
		if v.declare != nil {
			v.declare(j)
		}
		to(operatorIn(v, j, "op", place), "out")
	}
}

func operatorIn[V any](v carrier[V], j *jobs.Job, uid, place string) jobs.Stream[string] {
	type record = keyedAs[V]
	windows := map[string]jobs.Windows{"tumbling": jobs.Tumbling(time.Hour), "sessions": jobs.Sessions(time.Hour), "counting": jobs.Counting(9)}
	if w, ok := windows[place]; ok {
		both := jobs.FlatMap(timed(j, "in", jobs.Watermarks{}).Union(timed(j, "later", jobs.Watermarks{})), func(e *jobs.Emitter[record], r event) error {
			e.Emit(record{r.Key, v.of(r.ID)})
			return nil
		})
		return jobs.Collect(jobs.KeyBy(both, func(r record) string { return r.Key }), uid, w, func(c *say, _ jobs.Window, all []record) error { return v.report(c, all...) })
	}
	if list, ok := map[string]*jobs.SubtaskList[V]{"split list": jobs.SplitList[V]("s"), "union list": jobs.UnionList[V]("s")}[place]; ok {
		return jobs.StatefulFlatMap(from[event](j, "in").Union(from[event](j, "later")), uid, jobs.FlatMapper[event, string]{FlatMap: func(e *jobs.Emitter[string], r event) error {
			if r.ID == 3 {
				e.Emit(fmt.Sprint(v.numbers(list.Get(e)...)))
			}
			list.Append(e, v.of(r.ID))
			return nil
		}}.Open, list).Parallelism(1)
	}
	if place == "broadcast" {
		all := jobs.Broadcast[string, []V]("s")
		return jobs.Process(recordsOf(v, j, "later"), uid, func(c *say, _ record) error {
			c.Emit(fmt.Sprint(c.Key(), v.numbers(all.Get(c)...)))
			return nil
		}, jobs.UpdatedBy(all, from[event](j, "in"), func(all *[]V, e event) error {
			*all = append(*all, v.of(e.ID))
			return nil
		}))
	}
	return ofTwoInputs(v, recordsOf(v, j, "in"), recordsOf(v, j, "later"), uid, place)
}

func ofTwoInputs[V any](v carrier[V], in, later jobs.KeyedStream[string, keyedAs[V]], uid, place string) jobs.Stream[string] {
	keyed := func(state jobs.State[string], write func(jobs.Keyed[string], V), read func(*say) []V) jobs.Stream[string] {
		return jobs.CoProcess(in, later, uid, jobs.CoProcessor[string, keyedAs[V], keyedAs[V], string]{
			Left:  func(c *say, r keyedAs[V]) error { write(c, r.Value); return nil },
			Right: func(c *say, _ keyedAs[V]) error { c.Emit(fmt.Sprint(c.Key(), v.numbers(read(c)...))); return nil },
		}.Open, state)
	}
	join := func(c *say, left, right keyedAs[V]) error { return v.report(c, left, right) }
	switch place {
	case "value":
		s := jobs.Value[string, V]("s")
		return keyed(s, s.Set, func(c *say) []V { return []V{s.Get(c)} })
	case "reducing":
		s := jobs.Reducing[string]("s", func(_, last V) V { return last })
		return keyed(s, s.Add, func(c *say) []V { return []V{s.Get(c)} })
	case "list", "expiring":
		s := jobs.ListOf[string, V]("s", map[string][]jobs.StateOption{"expiring": {jobs.TTL(time.Hour)}}[place]...)
		return keyed(s, s.Append, func(c *say) []V { return slices.Collect(s.All(c)) })
	case "map":
		s := jobs.MapOf[string, int, V]("s")
		return keyed(s, func(c jobs.Keyed[string], value V) { s.Put(c, s.Len(c), value) }, func(c *say) []V { return slices.Collect(maps.Values(maps.Collect(s.All(c)))) })
	case "window join":
		return jobs.WindowJoin(in, later, uid, jobs.Tumbling(time.Hour), join)
	}
	return jobs.IntervalJoin(in, later, uid, 0, time.Hour, join)
}

func filled[V any](r trial, v carrier[V], place string) *jobtest.Job {
	job := r.start(jobIn(v, place))
	jobtest.Source[event](job, "in").Feed(event{"k", 1, 1}, event{"k", 2, 2})
	return job
}

func mustSay(t testing.TB, job *jobtest.Job, want string) {
	t.Helper()
	jobtest.Source[event](job, "later").Feed(event{"k", 3, 3})
	job.End()
	var got string
	for _, line := range slices.Sorted(slices.Values(take[string](job, "out"))) {
		got += line
	}
	equal(t, "the output", got, want)
}

func inEveryPlace(t *testing.T, name string, run func(r trial, place, says, blames string)) {
	for _, p := range places {
		t.Run(name+" in "+p.name, func(t *testing.T) { trials(t, 4, func(r trial) { run(r, p.name, p.says, p.blames) }) })
	}
}

func upgradesEverywhere[Old, New any](t *testing.T, name string, was carrier[Old], now carrier[New]) {
	inEveryPlace(t, name, func(r trial, place, says, _ string) {
		job := filled(r, was, place)
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(jobIn(now, place)))...)
		job.Restore(job.Snapshot(), r.layout()...) // which must convert nothing again
		mustSay(r, job, says)
	})
}

// valueJob is jobIn for the place "value".
func valueJob[V any](v carrier[V]) func(*jobs.Job) {
	return func(j *jobs.Job) {
		if v.declare != nil {
			v.declare(j)
		}
		s := jobs.Value[string, V]("s")
		to(jobs.Process(byKey(from[event](j, "in").Union(from[event](j, "later"))), "op", func(c *say, e event) error {
			if e.ID == 3 {
				c.Emit(fmt.Sprint(c.Key(), v.numbers(s.Get(c))))
			}
			s.Set(c, v.of(e.ID))
			return nil
		}, s), "out")
	}
}

// withValue runs trials on a job whose value has been given the records 1 and 2.
func withValue(t *testing.T, name string, entry func(*jobs.Job), run func(r trial, job *jobtest.Job)) {
	t.Run(name, func(t *testing.T) {
		trials(t, 4, func(r trial) {
			job := r.start(entry)
			jobtest.Source[event](job, "in").Feed(event{"k", 1, 1}, event{"k", 2, 2})
			run(r, job)
		})
	})
}

func upgrades[Old, New any](t *testing.T, name string, was carrier[Old], now carrier[New]) {
	withValue(t, name, valueJob(was), func(r trial, job *jobtest.Job) {
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(valueJob(now)))...)
		job.Restore(job.Snapshot(), r.layout()...)
		mustSay(r, job, "k[2]")
	})
}

type (
	narrow struct {
		Note string
		N    int8
	}
	wide struct {
		_      struct{} `weir:"removed=Note"`
		Number int      `weir:"was=N"`
		Added  bool     `weir:"new"`
	}
	spelled struct{ Digits string }
	doubled struct{ Twice int }
)

var (
	asNarrow  = carrier[narrow]{of: func(n int) narrow { return narrow{"note", int8(n)} }, number: func(v narrow) int { return int(v.N) }}
	asSpelled = carrier[spelled]{of: func(n int) spelled { return spelled{strconv.Itoa(n)} }, number: func(v spelled) int { n, _ := strconv.Atoi(v.Digits); return n }}
	asFirstPB = carrier[*shopv1.Totals]{
		of: func(n int) *shopv1.Totals {
			return &shopv1.Totals{Count: int32(n), Coupon: "c", Lines: map[string]*shopv1.Totals_Line{"a": {Cents: -1}, "b": {}, "c": {Note: "n"}}}
		},
		number: func(m *shopv1.Totals) int { return int(m.Count) },
	}
)

func asDoubled(declare func(*jobs.Job)) carrier[doubled] {
	return carrier[doubled]{func(n int) doubled { return doubled{2 * n} }, func(v doubled) int { return v.Twice / 2 }, declare}
}

type firstAvro struct {
	N    int32
	Tier string
}

func (firstAvro) AvroSchema() string {
	return `{"type": "record", "name": "R", "fields": [{"name": "N", "type": "int"}, {"name": "Tier", "type": {"type": "enum", "name": "T", "symbols": ["A"]}}]}`
}

type secondAvro struct {
	Factor int
	Number *int
}

func (secondAvro) AvroSchema() string {
	return `{"type": "record", "name": "R", "weir.removed": ["Tier"], "fields": [
		{"name": "Factor", "type": "long", "default": 1, "weir": "new"}, {"name": "Number", "type": ["null", "long"], "aliases": ["N"]}]}`
}

// A counter is stored in decimal.
type counter int

func (c counter) MarshalBinary() ([]byte, error) { return fmt.Append(nil, int(c)), nil }

func (c *counter) UnmarshalBinary(data []byte) (err error) {
	*(*int)(c), err = strconv.Atoi(string(data))
	return err
}

// secondCounter is counter a version later, when it is stored as one byte.
type secondCounter struct{ n int }

func (c secondCounter) MarshalBinary() ([]byte, error)     { return []byte{byte(c.n)}, nil }
func (c *secondCounter) UnmarshalBinary(data []byte) error { c.n = int(data[0]); return nil }
func (secondCounter) Versions() (oldest, current int)      { return 0, 1 }

func (c *secondCounter) UnmarshalVersion(_ int, data []byte) error {
	return (*counter)(&c.n).UnmarshalBinary(data)
}

var _ jobs.Versioned = (*secondCounter)(nil)

func TestEveryKindOfStateEvolves(t *testing.T) {
	upgradesEverywhere(t, "a struct", asNarrow, carrier[wide]{of: func(n int) wide { return wide{Number: n} }, number: func(v wide) int { return v.Number }})
	upgradesEverywhere(t, "a chain of migrations", asSpelled, asDoubled(func(j *jobs.Job) {
		jobs.Migrate(j, func(v spelled) (narrow, error) { return asNarrow.of(asSpelled.number(v)), nil })
		jobs.Migrate(j, func(v narrow) (doubled, error) { return doubled{2 * int(v.N)}, nil })
	}))
	// In a job the two versions would have one name. Here a migration allows for the other.
	upgrades(t, "a marshaler", carrier[counter]{of: func(n int) counter { return counter(n) }, number: func(c counter) int { return int(c) }},
		asDoubled(func(j *jobs.Job) {
			jobs.Migrate(j, func(c secondCounter) (doubled, error) { return doubled{2 * c.n}, nil })
		}))

	asSecondPB := carrier[*shopv2.Totals]{
		of: func(n int) *shopv2.Totals {
			return &shopv2.Totals{Orders: int64(n), Lines: map[string]*shopv2.Totals_Line{"a": {Cents: -1}}}
		},
		number: func(m *shopv2.Totals) int {
			return int(-m.Orders*m.Lines["a"].Cents) + 100*len(m.ProtoReflect().GetUnknown())
		},
	}
	upgrades(t, "a message", asFirstPB, asSecondPB)
	asSecondPB.number = func(m *shopv2.Totals) int { return int(m.Orders) - len(m.Region) }
	asSecondPB.declare = func(j *jobs.Job) {
		jobs.Migrate(j, func(m *shopv1.Totals) (*shopv2.Totals, error) {
			return &shopv2.Totals{Orders: int64(m.Count) + int64(len(m.Coupon)), Region: "r"}, nil
		})
	}
	upgrades(t, "a migrated message", asFirstPB, asSecondPB)

	type first = avro.Record[firstAvro]
	type second = avro.Record[secondAvro]
	upgrades(t, "an Avro record",
		carrier[first]{of: func(n int) first { return first{Value: firstAvro{int32(n), "A"}} }, number: func(r first) int { return int(r.Value.N) }},
		carrier[second]{of: func(n int) second { return second{Value: secondAvro{1, &n}} }, number: func(r second) int { return r.Value.Factor * *r.Value.Number }})
}

func TestARefusedUpgradeLeavesTheSnapshotAsItWas(t *testing.T) {
	failing := asDoubled(func(j *jobs.Job) {
		jobs.Migrate(j, func(v narrow) (doubled, error) {
			return doubled{}, map[int8]error{2: errors.New("two is unlucky")}[v.N]
		})
	})
	inEveryPlace(t, "a failure", func(r trial, place, says, blames string) {
		job := filled(r, asNarrow, place)
		snapshot := job.Snapshot()
		upgrade := func(next func(*jobs.Job), words ...string) {
			err := job.Try(func() { job.Restore(snapshot, append(r.layout(), jobtest.Upgrade(next))...) })
			mentions(r, err, append(words, `operator "op"`)...)
			equal(r, "permanent", jobtest.IsPermanent(err), true)
		}
		upgrade(jobIn(asSpelled, place), "Note is gone", "Digits is new, which looks like a rename")
		upgrade(jobIn(asFirstPB, place), "and is now protobuf(shop.v1.Totals)")
		upgrade(jobIn(failing, place), blames, "the migration from jobtest_test.narrow to jobtest_test.doubled failed: two is unlucky")
		job.Restore(snapshot, jobtest.Upgrade(jobIn(asNarrow, place)))
		mustSay(r, job, says)
	})
}

func TestAFormatsRefusalNamesTheWholePath(t *testing.T) {
	job := jobtest.Start(t, holds(jobs.Value[string, keyedAs[[]*shopv2.Totals]]("s")).job)
	err := job.Try(func() {
		job.Restore(job.Snapshot(), jobtest.Upgrade(holds(jobs.Value[string, keyedAs[[]*shopv1.Totals]]("s")).job))
	})
	mentions(t, err, `state "s" of operator "op" (0 entries): field Value[].gift.cents was sint64 and is now int32; add a migration, or keep the type`)
}

func TestAMigrationThatASnapshotCouldNotShowRefusesTheJob(t *testing.T) {
	type again struct{ Digits string }
	mentions(t, jobtest.Check(valueJob(asDoubled(func(j *jobs.Job) {
		jobs.Migrate(j, func(spelled) (doubled, error) { return doubled{}, nil })
		jobs.Migrate(j, func(doubled) (again, error) { return again{}, nil })
	}))), "the migration from jobtest_test.doubled to jobtest_test.again: a snapshot could not show which end of the chain")
}
