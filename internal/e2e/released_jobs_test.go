package e2e

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"time"
	_ "time/tzdata" // as in main, for a time with a named zone

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/kafka"
	"github.com/weir-io/weir/jobs/kinesis"
)

// These jobs wrote testdata/released, so their states and their output must stay as they are. For more, add a job.
// What they write depends on their input alone, and shows all that their states hold.
func init() {
	testJobs["test:released-states"] = releasedStatesJob
	testJobs["test:released-connectors"] = releasedConnectorsJob
}

// forAges is a span of the clock that no test sees the end of.
const forAges = 250 * 365 * 24 * time.Hour

type relic struct {
	N    int64     `json:"n"`
	Time jobs.Time `json:"time"`
}

type relicContext = jobs.Context[int64, string]

func keyedRelics(all jobs.Stream[relic]) jobs.KeyedStream[int64, relic] {
	return jobs.KeyBy(all, func(r relic) int64 { return r.N % 5 })
}

func releasedStatesJob(j *jobs.Job) {
	input := j.Flags.String("input", "", "")
	output := j.Flags.String("output", "", "")
	follow := j.Flags.Bool("follow", false, "")
	j.Parse()
	all := jobs.From(j, "relics", files.Read[relic](*input, files.Follow(*follow))).Parallelism(1).
		WithEventTime(func(r relic) jobs.Time { return r.Time }, jobs.Watermarks{Delay: 2 * time.Second})
	releasedKeyed(all).Union(releasedWindows(all), releasedLists(all), releasedValues(all), releasedKeys(all)).To("output", files.Write[string](*output))
}

func releasedKeyed(all jobs.Stream[relic]) jobs.Stream[string] {
	recent := jobs.EventTimeTTL(22 * time.Second)
	value := jobs.Value[int64, int64]("value")
	living := jobs.Value[int64, int64]("living", jobs.TTL(forAges))
	fading := jobs.Value[int64, int64]("fading", recent)
	list := jobs.ListOf[int64, int64]("list")
	recentList := jobs.ListOf[int64, int64]("recent-list", recent)
	entries := jobs.MapOf[int64, string, int64]("map")
	recentMap := jobs.MapOf[int64, int64, bool]("recent-map", recent)
	sum := jobs.Reducing[int64]("reducing", func(a, b int64) int64 { return a + b })
	digits := jobs.Aggregating[int64]("aggregating", func(a string, n int64) string { return a + strconv.FormatInt(n%7, 10) })
	byEvent := jobs.EventTimers[int64]("by-event")
	byClock := jobs.ProcessingTimers[int64]("by-clock")
	rules := jobs.Broadcast[int64, []int64]("rules")
	return jobs.ProcessWith(keyedRelics(all), "keyed", jobs.Processor[int64, relic, string]{
		Process: func(c *relicContext, r relic) error {
			summed := sum.Get(c)
			spelled := digits.Get(c)
			c.Emit(fmt.Sprintln(r.N, "finds", value.Get(c), living.Get(c), fading.Get(c), slices.Collect(recentList.All(c)), maps.Collect(recentMap.All(c)), summed, spelled))
			value.Set(c, r.N)
			living.Set(c, -r.N)
			if r.N%30 < 5 {
				fading.Set(c, r.N)
			}
			list.Append(c, r.N)
			if r.N%4 == 0 {
				list.DropFirst(c, 1)
			}
			entries.Put(c, fmt.Sprint("n", r.N), r.N)
			if r.N%3 == 0 {
				entries.Delete(c, fmt.Sprint("n", r.N-50))
			}
			recentList.Append(c, r.N)
			recentMap.Put(c, r.N, r.N%2 == 0)
			sum.Add(c, r.N)
			digits.Add(c, r.N)
			byEvent.Set(c, r.Time.Add(17*time.Second))
			if r.N%11 == 0 {
				byClock.Set(c, jobs.EndOfTime-1-jobs.Time(r.N))
			}
			return nil
		},
		OnTimer: func(c *relicContext, timer jobs.Timer) error {
			return say(c, "%d %s %d finds %d", c.Key(), timer.Name, timer.Time, value.Get(c))
		},
		End: func(c *relicContext) error {
			return say(c, "%d ends with %v %v %v", c.Key(), slices.Collect(list.All(c)), maps.Collect(entries.All(c)), rules.Get(c))
		},
	}.Open, value, living, fading, list, recentList, entries, recentMap, sum, digits, byEvent, byClock,
		jobs.UpdatedBy(rules, jobs.Filter(all, func(r relic) bool { return r.N%13 == 0 }), func(seen *[]int64, r relic) error {
			*seen = append(*seen, r.N)
			return nil
		}))
}

func releasedWindows(all jobs.Stream[relic]) jobs.Stream[string] {
	numbers := jobs.Aggregator[relic, []int64]{
		Add:   func(acc *[]int64, r relic) error { *acc = append(*acc, r.N); return nil },
		Merge: func(acc *[]int64, later []int64) error { *acc = append(*acc, later...); return nil },
	}
	gather := func(uid string, windows jobs.Windows) jobs.Stream[string] {
		return jobs.Aggregate(keyedRelics(all), uid, windows, numbers, func(c *relicContext, w jobs.Window, acc []int64) error {
			if uid == "clock-sessions" {
				w = jobs.Window{} // it tells when the job ran
			}
			return say(c, "%s %d-%d %v", uid, w.Start, w.End, acc)
		})
	}
	// The joins get no relic that is out of order, since how two inputs interleave decides what is late.
	some := func(round int64) jobs.KeyedStream[int64, relic] {
		return keyedRelics(jobs.Filter(all, func(r relic) bool { return r.N/5%2 == round && r.N%7 != 0 }))
	}
	pair := func(uid string) func(*relicContext, relic, relic) error {
		return func(c *relicContext, left, right relic) error { return say(c, "%s %d %d", uid, left.N, right.N) }
	}
	return gather("tumbling", jobs.Tumbling(15*time.Second).AllowLateness(20*time.Second)).Union(
		gather("sliding", jobs.Sliding(time.Minute, 20*time.Second).Offset(1500*time.Millisecond)),
		gather("sessions", jobs.Sessions(7*time.Second).AllowLateness(20*time.Second)),
		gather("counting", jobs.Counting(7)),
		gather("clock-tumbling", jobs.Tumbling(forAges).InProcessingTime()),
		gather("clock-sessions", jobs.Sessions(forAges).InProcessingTime()),
		jobs.WindowJoin(some(0), some(1), "window-join", jobs.Tumbling(25*time.Second), pair("window-join")),
		jobs.IntervalJoin(some(0), some(1), "interval-join", -6*time.Second, 16*time.Second, pair("interval-join")))
}

func releasedLists(all jobs.Stream[relic]) jobs.Stream[string] {
	shared := jobs.SplitList[int64]("split")
	whole := jobs.UnionList[int64]("union")
	tenths := jobs.Filter(all, func(r relic) bool { return r.N%10 == 1 })
	return jobs.StatefulFlatMap(tenths.Rebalance(), "lists", func(_ context.Context, task jobs.Task) (jobs.FlatMapper[relic, string], error) {
		return jobs.FlatMapper[relic, string]{
			Start: func(e *jobs.Emitter[string]) error {
				whole.Set(e, slices.DeleteFunc(whole.Get(e), func(n int64) bool { return int(n)%task.Parallelism != task.Subtask }))
				return nil
			},
			FlatMap: func(e *jobs.Emitter[string], r relic) error {
				shared.Append(e, r.N)
				whole.Append(e, r.N)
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

// specimen has a field in each encoding. reflect.DeepEqual can judge those of Plain.
type specimen struct {
	Plain                    plainSpecimen
	NaN                      float64
	UTC, Fixed, Named, Local time.Time
	Message                  *structpb.Value
	Record                   avro.Record[relicRecord]
}

type plainSpecimen struct {
	Bool              bool
	Int8              int8
	Int16             int16
	Int32             int32
	Int               int
	Uint8             uint8
	Uint16            uint16
	Uint32            uint32
	Uint64            uint64
	Float32           float32
	Complex64         complex64
	Complex128        complex128
	String            string
	Bytes, None       []byte
	Array             [2]int16
	Slice, Empty, Nil []string
	Map               map[int32][]bool
	Binary            netip.Addr
	Text              *big.Int
	Versioned         edition
	Next              *plainSpecimen
}

type relicRecord struct {
	Name  string  `avro:"name"`
	Score *int64  `avro:"score"`
	Marks []int32 `avro:"marks"`
}

func (relicRecord) AvroSchema() string {
	return `{"type": "record", "name": "Relic", "fields": [{"name": "name", "type": "string"},
		{"name": "score", "type": ["null", "long"]}, {"name": "marks", "type": {"type": "array", "items": "int"}}]}`
}

type edition struct{ text string }

func (edition) Versions() (oldest, current int)   { return 3, 3 }
func (e edition) MarshalBinary() ([]byte, error)  { return []byte(e.text), nil }
func (e *edition) UnmarshalBinary(b []byte) error { e.text = string(b); return nil }
func (*edition) UnmarshalVersion(v int, _ []byte) error {
	return fmt.Errorf("there never was a version %d", v)
}

func specimenOf(n int64) specimen {
	at := time.Unix(1_720_000_000+n, 123_456_789)
	newYork, _ := time.LoadLocation("America/New_York")
	return specimen{
		Plain: plainSpecimen{
			Bool: true, Int8: -int8(n % 100), Int16: math.MinInt16, Int32: math.MaxInt32, Int: math.MinInt64 + int(n),
			Uint8: 200, Uint16: 300, Uint32: math.MaxUint32, Uint64: math.MaxUint64 - uint64(n),
			Float32: 0.1, Complex64: 1 - 2i, Complex128: complex(math.Inf(-1), math.Pi), String: "é\x00\xff",
			Bytes: []byte{0, byte(n)}, Array: [2]int16{-1, 1}, Slice: []string{"", "a"}, Empty: []string{}, Map: map[int32][]bool{-7: {true}, 7: nil},
			Binary: netip.MustParseAddr("2001:db8::1"), Text: new(big.Int).Lsh(big.NewInt(n+1), 100), Versioned: edition{fmt.Sprint(n)},
			Next: &plainSpecimen{Int: int(n)},
		},
		NaN: math.Float64frombits(0x7ff8_0000_0000_0123),
		UTC: at.UTC(), Fixed: at.In(time.FixedZone("XYZ", -12_345)), Named: at.In(newYork), Local: at,
		Message: structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{structpb.NewNumberValue(float64(n)), structpb.NewStringValue("é")}}),
		Record:  avro.Record[relicRecord]{Value: relicRecord{"relic", &n, []int32{1, -2}}},
	}
}

func (s specimen) equal(o specimen) bool {
	zoned := func(s specimen) string { return fmt.Sprint(s.UTC, s.Fixed, s.Named, s.Named.Location()) }
	return reflect.DeepEqual(s.Plain, o.Plain) && math.Float64bits(s.NaN) == math.Float64bits(o.NaN) && zoned(s) == zoned(o) &&
		s.Local.Equal(o.Local) && proto.Equal(s.Message, o.Message) && reflect.DeepEqual(s.Record.Value, o.Record.Value)
}

func releasedValues(all jobs.Stream[relic]) jobs.Stream[string] {
	last := jobs.Value[int64, specimen]("last")
	return jobs.Process(keyedRelics(all), "values", func(c *relicContext, r relic) error {
		if found := last.Get(c); r.N >= 5 && !found.equal(specimenOf(r.N-5)) {
			return jobs.Permanent(fmt.Errorf("the state holds %+v, want %+v", found, specimenOf(r.N-5)))
		}
		last.Set(c, specimenOf(r.N))
		return nil
	}, last)
}

// releasedKeys shows that a key still finds its state, by each way in which keys are routed.
func releasedKeys(all jobs.Stream[relic]) jobs.Stream[string] {
	type compound struct {
		Flag  bool
		Small int8
		Pair  [2]uint16
		Name  string
		Bytes []byte
		Time  time.Time
	}
	return countByKey(all, "string", func(n int64) string { return fmt.Sprintf("%0*d", n*5, n) }).Union(
		countByKey(all, "bytes", func(n int64) []byte { return []byte{0, byte(n), 0xff} }),
		countByKey(all, "int16", func(n int64) int16 { return int16(n - 3) }),
		countByKey(all, "uint64", func(n int64) uint64 { return math.MaxUint64 - uint64(n) }),
		countByKey(all, "time", func(n int64) time.Time { return time.Unix(n-3, 5).UTC() }),
		countByKey(all, "struct", func(n int64) compound {
			return compound{n%2 == 0, int8(-n), [2]uint16{1, 256}, "a\x00b", []byte{0}, time.Unix(n, 0).UTC()}
		}))
}

func countByKey[K any](all jobs.Stream[relic], kind string, key func(int64) K) jobs.Stream[string] {
	count := jobs.Value[K, int64]("count")
	return jobs.ProcessWith(jobs.KeyBy(all, func(r relic) K { return key(r.N % 7) }), kind+"-keys", jobs.Processor[K, relic, string]{
		Process: func(c *jobs.Context[K, string], _ relic) error { count.Set(c, count.Get(c)+1); return nil },
		End: func(c *jobs.Context[K, string]) error {
			c.Emit(fmt.Sprintf("the %s %#q came %d times", kind, fmt.Sprint(c.Key()), count.Get(c)))
			return nil
		},
	}.Open, count)
}

// releasedConnectorsJob copies each kind of source to each kind of sink.
func releasedConnectorsJob(j *jobs.Job) {
	input := j.Flags.String("input", "", "")
	output := j.Flags.String("output", "", "")
	follow := j.Flags.Bool("follow", false, "")
	j.Parse()
	cluster := kafka.Cluster{Brokers: []string{releasedBroker}}
	spell := func(_ context.Context, r relic) (string, error) { return fmt.Sprint("csv ", r.N), nil }
	all := jobs.From(j, "text", files.Lines(*input+"/relics.txt", files.Follow(*follow))).Union(
		jobs.Map(jobs.From(j, "csv", files.Read[relic](*input+"/relics.csv", files.Follow(*follow))), spell),
		jobs.From(j, "kafka", kafka.Read(cluster, []string{"events"}, func(r kafka.Record) (string, error) { return string(r.Value), nil }, kafka.Follow(*follow))),
		jobs.From(j, "kinesis", kinesis.Read("events", func(r kinesis.Record) (string, error) { return string(r.Data), nil }, kinesis.Follow(*follow))))
	all.To("output", files.Write[string](*output))
	all.To("topic", kafka.Write(cluster, "out", kafka.ToJSON[string]))
}
