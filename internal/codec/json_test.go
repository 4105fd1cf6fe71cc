package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func jsonOf(t testing.TB, s *Schema) *JSON {
	t.Helper()
	j, err := JSONOf(s)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func fromJSON(j *JSON, text []byte) ([]byte, error) {
	l, err := ParseLiteral(text)
	if err != nil {
		return nil, err
	}
	encoded, err := j.Encode(nil, l)
	return encoded, Within("value", err)
}

func wantRoundTrip(t testing.TB, j *JSON, encoded []byte) string {
	t.Helper()
	text, err := j.Append(nil, encoded)
	if err != nil {
		t.Fatal(err)
	}
	if back, err := fromJSON(j, text); err != nil || !bytes.Equal(back, encoded) {
		t.Fatalf("% .200x became %.500s, and that % .200x: %v", encoded, text, back, err)
	}
	return string(text)
}

func TestJSONGivesBackTheSameBytes(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		l, err := ParseLiteral(s.schema.AppendJSON(nil))
		s.must(err)
		schema, err := l.Schema()
		s.must(err)
		if !sameType(shapeOf(schema), shapeOf(s.schema)) {
			s.Fatalf("the schema %s came back as %s", s.schema, schema)
		}
		j := jsonOf(s, schema)
		for variant := range uint64(8) {
			j.QuoteLarge = variant%2 == 1
			encoded := s.bytes(s.make(variant, false))
			text := wantRoundTrip(s, j, encoded)
			var indented bytes.Buffer
			s.must(json.Indent(&indented, []byte(text), " ", "\t"))
			if back, err := fromJSON(j, indented.Bytes()); err != nil || !bytes.Equal(back, encoded) || strings.ContainsAny(text, "\r\n") {
				s.Fatalf("%s means something else with spaces: %v", text, err)
			}
		}
	})
}

func TestGarbledJSONIsRefusedOrFitsTheSchema(t *testing.T) {
	forRandomTypes(t, func(s specimen) {
		j := jsonOf(s, s.schema)
		text := wantRoundTrip(s, j, s.bytes(s.stored()))
		for range 40 {
			garbled := []byte(text)
			garbled[s.random.IntN(len(garbled))] = pick(s.random, []byte(`"\{}[],:-.e09 un`)...)
			garbled = garbled[:pick(s.random, len(garbled), len(garbled), s.random.IntN(len(garbled)))]
			if _, err := ParseLiteral(garbled); (err == nil) != json.Valid(garbled) {
				s.Fatalf("encoding/json disagrees on %s: %v", garbled, err)
			}
			if encoded, err := fromJSON(j, garbled); err == nil {
				wantRoundTrip(s, j, encoded)
			}
		}
	})
}

func wantJSON[T any](t *testing.T, v T, want string) {
	t.Helper()
	c := codecOf[T](t)
	if got := wantRoundTrip(t, jsonOf(t, c.Schema()), encode(t, c, &v)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestValuesLookOrdinaryWhereTheyCan(t *testing.T) {
	wantJSON(t, totals{2, 12}, `{"Count":2,"Total":12}`)
	wantJSON(t, []int64{math.MinInt64, 1<<53 + 1}, `[-9223372036854775808,9007199254740993]`)
	wantJSON(t, uint64(math.MaxUint64), `18446744073709551615`)
	wantJSON(t, []float64{1.5, 3, math.Copysign(0, -1), 1e300, math.NaN(), math.Float64frombits(0xfff8 << 48), math.Inf(-1)},
		`[1.5,3,-0.0,1e+300,"NaN","NaN:fff8000000000000","-Infinity"]`)
	wantJSON(t, []float32{0.1, math.Float32frombits(0x7f800001)}, `[0.1,"NaN:7f800001"]`)
	wantJSON(t, 1-2i, `[1,-2]`)
	wantJSON(t, []string{"<é>\"\n\x1b\u2028", "\xff"}, `["<é>\"\n\u001b\u2028",{"base64":"/w=="}]`)
	wantJSON(t, [][]byte{nil, {}, {1}}, `[null,"","AQ=="]`)
	wantJSON(t, []*[]int{nil, new([]int), {}, {1}}, `[null,[null],[[]],[[1]]]`)
	wantJSON(t, list{1, &list{}}, `{"N":1,"Next":{"N":0,"Next":null}}`)
	wantJSON(t, []map[string]int{nil, {}, {"a": 1}, {"\xff": 2}}, `[null,{},{"a":1},[[{"base64":"/w=="},2]]]`)
	wantJSON(t, map[int]struct{}{-1: {}}, `{"-1":{}}`)
	wantJSON(t, map[totals]bool{{1, 2}: true}, `[[{"Count":1,"Total":2},true]]`)
	wantJSON(t, map[color]netip.Addr{10: netip.MustParseAddr("192.0.2.1")}, `{"#0a":"wAACAQ=="}`)

	noon := time.Date(2024, 7, 1, 12, 0, 0, 5e8, time.UTC)
	wantJSON(t, []time.Time{{}, noon, noon.In(time.FixedZone("", -3600))}, `["0001-01-01T00:00:00Z","2024-07-01T12:00:00.5Z","2024-07-01T11:00:00.5-01:00"]`)
	wantJSON(t, noon.In(zone(t, "America/New_York")), `{"time":"2024-07-01T08:00:00.5-04:00","abbreviation":"EDT","zone":"America/New_York"}`)
	wantJSON(t, time.Unix(1<<60, 1).In(time.FixedZone("", 7)), `{"seconds":"1152921504606846976","nanos":1,"offset":7,"abbreviation":""}`)
	setLocal(t, time.FixedZone("HERE", 0))
	wantJSON(t, noon.Local(), `{"time":"2024-07-01T12:00:00.5Z","abbreviation":"HERE","local":true}`)
}

func wantMisfit[T any](t *testing.T, text string, says ...string) {
	t.Helper()
	_, err := fromJSON(jsonOf(t, codecOf[T](t).Schema()), []byte(text))
	wantError(t, err, says...)
}

func TestJSONThatDoesNotFitIsRefusedByItsPath(t *testing.T) {
	wantMisfit[[]totals](t, `[{"Count":1,"Total":2},{"Count":1}]`, "value[1].Total: it is missing")
	wantMisfit[totals](t, `{"Count":1,"total":2}`, `"total" is unknown`, `"Total"`)
	wantMisfit[totals](t, `{"Count":1,"Total":2,"\u0043ount":1}`, "given twice")
	wantMisfit[struct{}](t, `{"A":1}`, "unknown")
	wantMisfit[totals](t, `{"Count":null,"Total":2}`, "value.Count: null is not an integer")
	wantMisfit[map[string]int8](t, `{"a":128}`, `value["a"]: 128 is out of the range of int8`)
	wantMisfit[map[int]int](t, `{"1":1,"01":2}`, "given twice")
	wantMisfit[map[bool]int](t, `{"true":1}`, "pairs")
	wantMisfit[uint64](t, `-1`, "out of the range")
	wantMisfit[uint64](t, `18446744073709552000`, "out of the range")
	wantMisfit[int64](t, `1e+18`, "exponent")
	wantMisfit[int64](t, `1.23457E+17`, "exponent")
	wantMisfit[int64](t, `12.5`, "fraction")
	wantMisfit[float32](t, `1e39`, "out of the range of float32")
	wantMisfit[float64](t, `1e-400`, "out of the range")
	wantMisfit[float64](t, `"NaN:1"`, "bits of a NaN")
	wantMisfit[[2]int](t, `[1]`, "has 1 elements, and must have 2")
	wantMisfit[*[]int](t, `[1,2]`, "one element")
	wantMisfit[[]byte](t, `"AQ"`, "base64")
	wantMisfit[string](t, `7`, "not a string")
	wantMisfit[string](t, `"\ud800"`, "stands for no character")
	wantMisfit[string](t, `"\udc00\ud800"`, "stands for no character")
	wantMisfit[string](t, "\"\xe9\"", "not UTF-8")
	wantMisfit[time.Time](t, `"2024-07-01 12:00:00"`, "not a time")
	wantMisfit[time.Time](t, `"2024-07-01T12:00:00.0000000001Z"`, "finer")
	wantMisfit[time.Time](t, `{"time":"2024-07-01T12:00:00Z","zone":"CET"}`, "value.abbreviation: it is missing")
	wantMisfit[int](t, `1 2`, "column 3")
	wantMisfit[int](t, strings.Repeat("[", maxJSONDepth+1), "nests more than")
}

func TestEscapesAreRead(t *testing.T) {
	got, err := fromJSON(jsonOf(t, codecOf[string](t).Schema()), []byte(`"\ud83d\ude00\\ud800\/"`))
	if want := `😀\ud800/`; err != nil || string(got[1:]) != want {
		t.Fatalf("got %q, want %q: %v", got, want, err)
	}
}

func TestJSONNestsAsDeepAsValuesDo(t *testing.T) {
	c := codecOf[*list](t)
	j := jsonOf(t, c.Schema())
	deepest := chain(maxDepth)
	text := wantRoundTrip(t, j, encode(t, c, &deepest))
	if _, err := fromJSON(j, []byte(`{"N":0,"Next":`+text+"}")); err == nil || !strings.Contains(err.Error(), errDepth.Error()) || len(err.Error()) > 300 {
		t.Fatalf("got %.400v", err)
	}
}

func checkKeyJSON[K any](t *testing.T) {
	t.Helper()
	k := keyOf[K](t)
	g := newGenerator(t, 1)
	j, err := JSONOfKey(k.Schema())
	if err != nil {
		t.Fatal(err)
	}
	for range 300 {
		key := randomValue[K](g)
		var back K
		value, err := fromJSON(jsonOf(t, k.Schema()), []byte(wantRoundTrip(t, j, k.Bytes(new([]byte), &key))))
		if err = errors.Join(err, codecOf[K](t).Decode(value, &back)); err != nil || !bytes.Equal(k.Bytes(new([]byte), &back), k.Bytes(new([]byte), &key)) {
			t.Fatalf("the JSON of the key %v is that of the value %v: %v", key, back, err)
		}
	}
}

func TestKeysHaveTheJSONOfTheirValues(t *testing.T) {
	checkKeyJSON[string](t)
	checkKeyJSON[[]byte](t)
	checkKeyJSON[bool](t)
	checkKeyJSON[int8](t)
	checkKeyJSON[int32](t)
	checkKeyJSON[int64](t)
	checkKeyJSON[uint16](t)
	checkKeyJSON[uint64](t)
	checkKeyJSON[time.Time](t)
	checkKeyJSON[struct{}](t)
	checkKeyJSON[[3]int16](t)
	checkKeyJSON[compositeKey](t)
	_, err := JSONOfKey(codecOf[[]string](t).Schema())
	wantError(t, err, "cannot be a key")
}

func wantAlike[A, B any](t *testing.T, a A, b B, want bool) {
	t.Helper()
	codecA, codecB := codecOf[A](t), codecOf[B](t)
	jsonA, jsonB := jsonOf(t, codecA.Schema()), jsonOf(t, codecB.Schema())
	sharedA, errA := jsonA.AppendShared(nil, encode(t, codecA, &a), jsonB)
	sharedB, errB := jsonB.AppendShared(nil, encode(t, codecB, &b), jsonA)
	if err := errors.Join(errA, errB); err != nil || bytes.Equal(sharedA, sharedB) != want {
		t.Errorf("%v and %v share %s and %s: %v", a, b, sharedA, sharedB, err)
	}
}

func TestValuesOfTwoSchemasAreComparedInWhatTheyShare(t *testing.T) {
	type grown struct {
		Note  string
		Total *int64
		Count int16
	}
	wantAlike(t, map[string][]totals{"a": {{1, 2}}}, map[string][]grown{"a": {{"new", new(int64(2)), 1}}}, true)
	wantAlike(t, totals{1, 2}, grown{"", new(int64(1)), 2}, false)
	wantAlike(t, totals{1, 0}, grown{"", nil, 1}, false)
	wantAlike(t, []totals{{}}, []struct{ Other int }{{}, {}}, false)
	wantAlike(t, [1]float32{0.1}, [1]float64{float64(float32(0.1))}, true)
	wantAlike(t, complex64(0.1i), complex128(complex64(0.1i)), true)
	wantAlike(t, float32(0.1), 0.1, false)
	wantAlike(t, 1, "1", false)
}
