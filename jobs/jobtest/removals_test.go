package jobtest_test

import (
	"regexp"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
	"github.com/weir-io/weir/jobs/jobtest"
)

var dropHint = regexp.MustCompile(`--drop '?([^'\s]+)`)

// needsConsent checks that an upgrade is refused, and that the flags which the refusal suggests let it through.
func needsConsent[Old, New any](t *testing.T, name string, was carrier[Old], now carrier[New], words ...string) {
	withValue(t, name, valueJob(was), refusedUntilDropped(valueJob(now), "k[2]", words...))
}

func refusedUntilDropped(entry func(*jobs.Job), says string, words ...string) func(trial, *jobtest.Job) {
	return func(r trial, job *jobtest.Job) {
		snapshot := job.Snapshot()
		upgrade := jobtest.Upgrade(entry)
		err := job.Try(func() { job.Restore(snapshot, upgrade) })
		mentions(r, err, words...)
		var names []string
		for _, hint := range dropHint.FindAllStringSubmatch(err.Error(), -1) {
			names = append(names, hint[1])
		}
		job.Restore(snapshot, upgrade, jobtest.Drop(names...))
		mustSay(r, job, says)
	}
}

type avroWithoutTier struct{ N int32 }

func (avroWithoutTier) AvroSchema() string {
	return `{"type": "record", "name": "R", "fields": [{"name": "N", "type": "int"}]}`
}

type avroWithoutSymbol firstAvro

func (avroWithoutSymbol) AvroSchema() string {
	return `{"type": "record", "name": "R", "fields": [
		{"name": "N", "type": "int"}, {"name": "Tier", "type": {"type": "enum", "name": "T", "symbols": ["B"], "default": "B"}}]}`
}

func TestCodeThatLacksAStoredFieldIsRefusedUntilTheFieldIsDropped(t *testing.T) {
	type bare struct{ N int8 }
	asBare := carrier[bare]{of: func(n int) bare { return bare{int8(n)} }, number: func(v bare) int { return int(v.N) }}
	inEveryPlace(t, "a field", func(r trial, place, says, _ string) {
		refusedUntilDropped(jobIn(asBare, place), says, "Note is removed", "`weir:\"removed=Note\"`")(r, filled(r, asNarrow, place))
	})

	type skipping struct {
		Note string `weir:"-"`
		N    int8
	}
	needsConsent(t, "a skipped field", asNarrow,
		carrier[skipping]{of: func(n int) skipping { return skipping{N: int8(n)} }, number: func(v skipping) int { return int(v.N) }}, "Note is removed")

	needsConsent(t, "a nested field", nested(asNarrow), nested(asBare), "Value[][].Note is removed")

	asAvro := avroCarrier(func(n int32) firstAvro { return firstAvro{n, "A"} }, func(v firstAvro) int32 { return v.N })
	needsConsent(t, "an Avro field", asAvro,
		avroCarrier(func(n int32) avroWithoutTier { return avroWithoutTier{n} }, func(v avroWithoutTier) int32 { return v.N }), `"weir.removed": ["Tier"]`)
	needsConsent(t, "an Avro symbol", asAvro,
		avroCarrier(func(n int32) avroWithoutSymbol { return avroWithoutSymbol{n, "B"} }, func(v avroWithoutSymbol) int32 { return v.N }), "Tier=A")
}

func nested[V any](v carrier[V]) carrier[keyedAs[map[int][]*V]] {
	return carrier[keyedAs[map[int][]*V]]{
		of: func(n int) keyedAs[map[int][]*V] {
			return keyedAs[map[int][]*V]{Value: map[int][]*V{0: {new(v.of(n))}}}
		},
		number: func(outer keyedAs[map[int][]*V]) int { return v.number(*outer.Value[0][0]) },
	}
}

func avroCarrier[V avro.Described](of func(int32) V, number func(V) int32) carrier[avro.Record[V]] {
	return carrier[avro.Record[V]]{
		of:     func(n int) avro.Record[V] { return avro.Record[V]{Value: of(int32(n))} },
		number: func(r avro.Record[V]) int { return int(number(r.Value)) },
	}
}

type (
	rank         uint8
	insertedRank uint8
)

func (r rank) String() string { return []string{"none", "first", "second", "third"}[r] }
func (r insertedRank) String() string {
	return []string{"none", "inserted", "first", "second", "third"}[r]
}

func TestAnEnumFollowsItsNames(t *testing.T) {
	upgrades(t, "an enum",
		carrier[rank]{of: func(n int) rank { return rank(n) }, number: func(r rank) int { return int(r) }},
		carrier[insertedRank]{of: func(n int) insertedRank { return insertedRank(n + 1) }, number: func(r insertedRank) int { return int(r) - 1 }})
}

func TestARenumberedEnumInAKeyIsRefused(t *testing.T) {
	for _, versions := range [][2]version{
		{keeping("op", jobs.Value[rank, int]("s")), keeping("op", jobs.Value[insertedRank, int]("s"))},
		{keeping("op", jobs.Value[keyedAs[[]rank], int]("s")), keeping("op", jobs.Value[keyedAs[[]insertedRank], int]("s"))},
		{holds(jobs.MapOf[string, rank, int]("s")), holds(jobs.MapOf[string, insertedRank, int]("s"))},
	} {
		job := jobtest.Start(t, versions[0].job)
		mentions(t, job.Try(func() { job.Restore(job.Snapshot(), jobtest.Upgrade(versions[1].job)) }), "key type", `had "first" as 1 and now has it as 2`)
	}
}
