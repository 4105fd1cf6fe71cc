package protobuf

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weir-io/weir/internal/codec"
	shopv1 "github.com/weir-io/weir/internal/protobuf/testdata/shop/v1"
)

func codecOf[T any](t *testing.T) *codec.Codec[T] {
	t.Helper()
	c, err := codec.For[T]()
	must(t, err)
	return c
}

func manyLines() *shopv1.Totals {
	m := &shopv1.Totals{Lines: map[string]*shopv1.Totals_Line{}}
	for i := range int32(50) {
		m.Lines[fmt.Sprint(i)] = &shopv1.Totals_Line{Cents: i}
	}
	return m
}

func TestMessagesAreStoredAtAnyDepthAndAlwaysAlike(t *testing.T) {
	type holder struct {
		*shopv1.Totals
		ByDay map[int][]*shopv1.Totals
	}
	c := codecOf[holder](t)
	if got, want := c.Schema().String(), "struct{Totals *protobuf(shop.v1.Totals); ByDay map[int64][]*protobuf(shop.v1.Totals)}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	first, err := c.Append(nil, &holder{manyLines(), map[int][]*shopv1.Totals{1: {nil, {}}}})
	must(t, err)
	var back holder
	must(t, c.Decode(first, &back))
	if !proto.Equal(back.Totals, manyLines()) || back.ByDay[1][0] != nil || back.ByDay[1][1] == nil {
		t.Fatalf("got %v and %v", back.Totals, back.ByDay)
	}
	if again, _ := c.Append(nil, &back); string(again) != string(first) {
		t.Fatal("equal values gave other bytes")
	}
}

func TestAMessageMayBeCopiedWhileItIsStored(t *testing.T) {
	c := codecOf[*shopv1.Totals](t)
	shared := manyLines()
	var both sync.WaitGroup
	both.Go(func() { _, _ = c.Append(nil, &shared) })
	own := shared
	must(t, c.Detach(&own))
	both.Wait()
	own.Lines["1"].Cents = 9
	if !proto.Equal(shared, manyLines()) {
		t.Fatal("the copy shares memory with its source")
	}
}

func TestWhatCannotBeStoredIsAnError(t *testing.T) {
	cycle := new(shopv1.Totals)
	cycle.Earlier = []*shopv1.Totals{cycle}
	for want, m := range map[string]*shopv1.Totals{"contains itself": cycle, "UTF-8": {Coupon: "\xff"}} {
		if _, err := codecOf[*shopv1.Totals](t).Append(nil, &m); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := codec.For[*dynamicpb.Message](); !strings.Contains(fmt.Sprint(err), "use a generated message") {
		t.Errorf("got %v", err)
	}
}

func TestTheDeepestMessageThatIsStoredCanBeRead(t *testing.T) {
	m := new(structpb.Struct)
	for range (maxDepth - 1) / 2 {
		m = &structpb.Struct{Fields: map[string]*structpb.Value{"": structpb.NewStructValue(m)}}
	}
	must(t, codecOf[*structpb.Struct](t).Detach(&m))
}

func TestADefinitionHoldsOnlyWhatItsMessageNeeds(t *testing.T) {
	d, err := readDefinition(codecOf[*shopv1.Totals](t).Schema().Elem.Definition)
	must(t, err)
	var names []string
	for _, file := range d.files.File {
		eachMessage(file.MessageType, func(m *descriptorpb.DescriptorProto) { names = append(names, m.GetName()) })
	}
	if got, want := strings.Join(names, " "), "Any Timestamp Totals Line LinesEntry"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONLosesNothing(t *testing.T) {
	line := &shopv1.Totals_Line{Item: "tea"}
	line.ProtoReflect().SetUnknown([]byte{0x78, 5})
	for _, c := range []struct {
		message proto.Message
		want    string
	}{
		{&shopv1.Totals{}, `{}`},
		{&shopv1.Totals{Contact: &shopv1.Totals_Email{}, Count: -1, Tier: 7}, `{"email":"","count":-1,"tier":7}`},
		{&shopv1.Totals{Lines: map[string]*shopv1.Totals_Line{"b": line, "@bytes": {}}, Tier: 1}, `{"lines":{"@bytes":{},"b":{"item":"tea","@unknown":"eAU="}},"tier":"GOLD"}`},
		{&shopv1.Totals{Seen: &timestamppb.Timestamp{Seconds: math.MaxInt64}}, `{"seen":{"seconds":"9223372036854775807"}}`},
		{&shopv1.Totals{Extra: &anypb.Any{TypeUrl: "gone", Value: []byte{1}}}, `{"extra":{"type_url":"gone","value":"AQ=="}}`},
		{&shopv1.Totals{Rate: new(math.Copysign(0, -1))}, `{"rate":-0}`},
		{&shopv1.Totals{Rate: new(math.NaN())}, `{"rate":"NaN"}`},
		{&shopv1.Totals{Rate: new(math.Float64frombits(0xfff8000000000000))}, `{"@bytes":"UQAAAAAAAPj/"}`},
		{structpb.NewNullValue(), `{"null_value":"NULL_VALUE"}`},
		{&descriptorpb.FileDescriptorProto{Name: new("\xff")}, `{"@bytes":"CgH/"}`},
		{&descriptorpb.UninterpretedOption_NamePart{NamePart: new("lacks a required field")}, `{"name_part":"lacks a required field"}`},
	} {
		to, from, err := format{}.JSON(definitionOf(t, c.message.ProtoReflect().Descriptor()))
		must(t, err)
		data, err := encoding.Marshal(c.message)
		must(t, err)
		text, err := to(data)
		must(t, err)
		if back, err := from(text); string(text) != c.want || string(back) != string(data) || err != nil {
			t.Errorf("got %s, want %s; % x came back as % x, %v", text, c.want, data, back, err)
		}
	}
}

func TestJSONThatDoesNotFitIsRefused(t *testing.T) {
	to, from, err := format{}.JSON(codecOf[*shopv1.Totals](t).Schema().Elem.Definition)
	must(t, err)
	for _, text := range []string{
		``, `[]`, `{"cuont":1}`, `{"count":2147483648}`, `{"count":1,"count":2}`, `{"tier":"TIN"}`, `{"email":"","gift":{}}`,
		`{"@unknown":"/w=="}`, `{"@bytes":"/w=="}`, `{"@bytes":null}`, `{"@bytes":"","count":1}`,
	} {
		if data, err := from([]byte(text)); err == nil {
			t.Errorf("%s was read as % x", text, data)
		}
	}
	if text, err := to([]byte{0xff}); err == nil {
		t.Errorf("damaged bytes were written as %s", text)
	}
}

func TestMessagesAreShownInsideOtherValues(t *testing.T) {
	c := codecOf[[]*shopv1.Totals](t)
	data, err := c.Append(nil, &[]*shopv1.Totals{nil, {}, {Count: 1}})
	must(t, err)
	shown, err := codec.JSONOf(c.Schema())
	must(t, err)
	text, err := shown.Append(nil, data)
	must(t, err)
	literal, err := codec.ParseLiteral(text)
	must(t, err)
	if back, err := shown.Encode(nil, literal); string(text) != `[null,{},{"count":1}]` || string(back) != string(data) {
		t.Errorf("got %s; % x came back as % x, %v", text, data, back, err)
	}
}
