package avro

import (
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/codec"
)

type everything struct {
	Flag   bool
	Count  int `avro:"count"`
	Ratio  float32
	Tier   string
	ID     [16]byte
	Raw    []byte
	Seen   time.Time
	Open   time.Duration
	Price  *big.Rat
	Refund *big.Rat
	Either any
	Tags   map[string][]map[string]int32
	Next   *everything
	Cache  int `avro:"-"`
}

func (everything) AvroSchema() string {
	const decimal = `{'type':'bytes','logicalType':'decimal','precision':9,'scale':2}`
	return recordOf("shop.Everything", `{'name':'Flag','type':'boolean'}, {'name':'count','type':'long'}, {'name':'Ratio','type':'float'},
		{'name':'Tier','type':`+enumOf(`['X','Y']`)+`}, {'name':'ID','type':{'type':'fixed','name':'ID','size':16,'logicalType':'uuid'}},
		{'name':'Raw','type':'bytes'}, {'name':'Seen','type':`+millis+`}, {'name':'Open','type':{'type':'long','logicalType':'time-micros'}},
		{'name':'Price','type':`+decimal+`}, {'name':'Refund','type':['null',`+decimal+`]}, {'name':'Either','type':['null','string','E','int']},
		{'name':'Tags','type':{'type':'map','values':{'type':'array','items':{'type':'map','values':'int'}}}},
		{'name':'Next','type':['Everything','null']}`)
}

func sample() (r Record[everything]) {
	r.Value = everything{
		Flag: true, Count: -1, Ratio: 0.5, Tier: "Y", ID: [16]byte{15: 1}, Raw: []byte{0xff}, Seen: time.UnixMilli(5).UTC(), Open: time.Hour,
		Price: big.NewRat(1, 4), Either: map[string]any{"shop.E": "X"}, Tags: map[string][]map[string]int32{},
	}
	for i := range int32(20) {
		r.Value.Tags[fmt.Sprint(i)] = []map[string]int32{{"p": i, "q": 1, "r": 2}}
	}
	next := r.Value
	next.Refund = big.NewRat(-3, 2)
	r.Value.Next = &next
	return r
}

func codecOf[T any](t *testing.T) *codec.Codec[T] {
	t.Helper()
	c, err := codec.For[T]()
	must(t, err)
	return c
}

func TestEveryTypeSurvivesAndEqualValuesGiveEqualBytes(t *testing.T) {
	c := codecOf[Record[everything]](t)
	for _, r := range []Record[everything]{sample(), {}} {
		first, err := c.Append(nil, &r)
		must(t, err)
		var back Record[everything]
		must(t, c.Decode(first, &back))
		if !reflect.DeepEqual(back, r) {
			t.Errorf("got  %+v\nwant %+v", back, r)
		}
		if again, _ := c.Append(nil, &back); string(again) != string(first) {
			t.Error("equal values gave other bytes")
		}
	}
}

type stamp struct{ At time.Time }

func (stamp) AvroSchema() string { return recordOf("Stamp", `{'name':'At','type':`+millis+`}`) }

func TestACopyLosesAtOnceWhatARestoreWould(t *testing.T) {
	type holder struct {
		Record[stamp]
		N int
	}
	h := holder{Record[stamp]{Value: stamp{time.Unix(1, 999)}}, 3}
	must(t, codecOf[holder](t).Detach(&h))
	if h.Value.At != time.Unix(1, 0).UTC() || h.N != 3 {
		t.Fatalf("got %+v", h)
	}
}

func TestAValueOutsideTheSchemaIsAnError(t *testing.T) {
	symbol, cycle := sample(), sample()
	symbol.Value.Tier = ""
	cycle.Value.Next.Next = cycle.Value.Next
	for _, r := range []Record[everything]{symbol, cycle} {
		if _, err := codecOf[Record[everything]](t).Append(nil, &r); err == nil {
			t.Errorf("the value with the tier %q was stored", r.Value.Tier)
		}
	}
}

type (
	field[T any] struct {
		A T `avro:"a"`
	}
	shouting string
)

func (s shouting) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(s))), nil }

func TestAStructThatDoesNotFitItsSchemaIsRefused(t *testing.T) {
	for _, c := range []struct {
		value     any
		typ, want string
	}{
		{field[int8]{}, `'int'`, "field a is int in the Avro schema and int8 in Go; make it int32"},
		{field[[]float64]{}, `{'type':'array','items':'float'}`, "field a[] is float in the Avro schema and float64 in Go; make it float32"},
		{field[string]{}, `['null','string']`, "field a is [null, string] in the Avro schema and string in Go; make it any, or a pointer if it is null or one other type"},
		{field[*string]{}, `'string'`, "field a is string in the Avro schema and *string in Go; make it string"},
		{field[netip.Addr]{}, `'string'`, "field a is string in the Avro schema and netip.Addr in Go; make it string"},
		{field[shouting]{}, `'string'`, "field a is avro.shouting, whose text methods may not keep every value; make it string"},
		{field[[3]byte]{}, `{'type':'fixed','name':'F','size':2}`, "field a is fixed(2) F in the Avro schema and [3]uint8 in Go; make it an array of so many bytes"},
		{field[struct{}]{}, recordOf("N", b), "field a.b of the Avro schema has no place in struct {}; add a field with the tag `avro:\"b\"`"},
		{field[stamp]{}, recordOf("N", ""), "field At of avro.stamp is not stored; export it and tag it with the name of a field of the Avro record N, or with `avro:\"-\"`"},
	} {
		s, err := parse(recordOf("R", a(c.typ)))
		must(t, err)
		if err := s.checkFit(reflect.TypeOf(c.value)); fmt.Sprint(err) != c.want {
			t.Errorf("got  %v\nwant %s", err, c.want)
		}
	}
}

type (
	unparsable struct{}
	invalid    struct{}
	primitive  struct{}
)

func (unparsable) AvroSchema() string { return `{` }
func (invalid) AvroSchema() string    { return recordOf("R", a(`'integer'`)) }
func (primitive) AvroSchema() string  { return `"int"` }

func refusal[T Described]() error {
	_, err := codec.For[Record[T]]()
	return err
}

func TestABadSchemaIsRefused(t *testing.T) {
	for want, err := range map[string]error{
		"is not JSON": refusal[unparsable](), "schema is invalid": refusal[invalid](), "must be a record": refusal[primitive](), "is not a struct": refusal[*stamp](),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
