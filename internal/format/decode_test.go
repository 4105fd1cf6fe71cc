package format

import (
	"bytes"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weir-io/weir/internal/fuzztest"
	"github.com/weir-io/weir/jobs"
)

type event struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

// jsonMillis and textMillis take epoch milliseconds or RFC 3339 text.
type (
	jsonMillis int64
	textMillis int64
)

func (m *jsonMillis) UnmarshalJSON(data []byte) error {
	var t time.Time
	if t.UnmarshalJSON(data) == nil {
		*m = jsonMillis(t.UnixMilli())
		return nil
	}
	return json.Unmarshal(data, (*int64)(m))
}

func (m *textMillis) UnmarshalText(text []byte) error {
	if bytes.ContainsRune(text, 'T') {
		text = []byte(`"` + string(text) + `"`)
	}
	return (*jsonMillis)(m).UnmarshalJSON(text)
}

type Base struct{ ID uint64 }

type Extra struct{ Note string }

type everything struct {
	Base
	*Extra
	Small   int8 `json:"tiny"`
	Ratio   float32
	On      bool
	Count   int    `json:",string"`
	Name    string `json:",string"`
	Raw     []byte
	Tags    []string
	Pair    [2]int
	ByID    map[int]*event
	Inner   event
	When    time.Time
	Address netip.Addr
	Number  json.Number
	Any     any
	Next    *everything
	Ignored chan int `json:"-"`
}

var sample = everything{
	Base: Base{math.MaxUint64}, Extra: &Extra{"n"}, Small: -128, Ratio: 1e-7, On: true, Count: 3, Name: `"q"`,
	Raw: []byte{0, 255}, Tags: []string{"<a>", "\u2028😀\x00"}, Pair: [2]int{1, 2}, ByID: map[int]*event{-1: {"a", 1}, 2: nil},
	Inner: event{"", math.MinInt64}, When: time.Unix(1, 5).UTC(), Address: netip.MustParseAddr("127.0.0.1"), Number: "1e400",
	Any: map[string]any{"n": json.Number("9007199254740993"), "list": []any{nil, true, "s"}},
}

func fromJSON[T any](t testing.TB, text string) (record T, err error) {
	d, err := NewDecoder[T](jobs.Dialect{})
	if err != nil {
		t.Fatal(err)
	}
	data := []byte(text)
	err = d.JSON(data, &record)
	clear(data) // the record must not alias it
	return record, err
}

func fromCSV[T any](t *testing.T, header, line string) (record T, err error) {
	d, err := NewDecoder[T](jobs.Dialect{})
	if err != nil {
		t.Fatal(err)
	}
	columns, err := d.SearchHeader().Add([]byte(header))
	if columns == nil {
		t.Fatalf("no header in %q: %v", header, err)
	}
	var row Row
	row.Reset(columns)
	if err = row.Add([]byte(line)); err == nil {
		err = d.CSV(columns, &row, &record)
	}
	clear(row.text)
	return record, err
}

func want[T any](t *testing.T, expected T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("got %+v, %v; want %+v", got, err, expected)
		}
	}
}

func TestJSONFillsEveryKindOfField(t *testing.T) {
	record, next := sample, sample
	record.Next = &next
	next.Extra = nil
	text, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	want(t, record)(fromJSON[everything](t, string(text)))
	want(t, &record)(fromJSON[*everything](t, string(text)))
}

func TestCSVFillsEveryKindOfField(t *testing.T) {
	want(t, &sample)(fromCSV[*everything](t,
		"id;note;tiny;ratio;on;count;name;raw;tags;pair;byid;inner;when;address;number;any;next",
		`18446744073709551615;n;-128;1e-7;TRUE;3;"""q""";AP8=;["<a>","\u2028😀\u0000"];[1,2];{"-1":{"user":"a","amount":1},"2":null};`+
			`{"user":"","amount":-9223372036854775808};1970-01-01T00:00:01.000000005Z; 127.0.0.1 ;1e400;`+
			`{"n":9007199254740993,"list":[null,true,"s"]};`))
}

func TestTypesThatUnmarshalThemselvesTakeNumbersAndTextInBothFormats(t *testing.T) {
	type times struct {
		A jsonMillis
		B textMillis
	}
	const text = "1970-01-01T00:00:02Z"
	check := want(t, times{2000, 2000})
	check(fromJSON[times](t, `{"a":2000,"b":2000}`))
	check(fromJSON[times](t, `{"a":"`+text+`","b":"`+text+`"}`))
	check(fromCSV[times](t, "a,b", " 2000, 2000"))
	check(fromCSV[times](t, "a,b", text+","+text))
	for _, line := range []string{",1", "1,", "null,1", "soon,1", "1,soon"} {
		if got, err := fromCSV[times](t, "a,b", line); err == nil {
			t.Errorf("%q gave %v", line, got)
		}
	}
}

func TestOnlyOptionalFieldsMayBeAbsent(t *testing.T) {
	type optional struct {
		Key string
		A   *int
		B   int       `json:",omitempty"`
		C   time.Time `json:",omitzero"`
	}
	check := want(t, optional{Key: "k"})
	check(fromJSON[optional](t, `{"key":"k"}`))
	check(fromJSON[optional](t, `{"key":"k","a":null,"b":null,"c":null}`))
	check(fromJSON[optional](t, `{"key":"k","a":"","b":"","c":""}`))
	check(fromCSV[optional](t, "key", "k"))
	check(fromCSV[optional](t, "key,a,b,c", "k, ,,"))
	want(t, optional{A: new(0)})(fromCSV[optional](t, "key,a", `"",0`))
}

func TestAnEmptyCellIsMissingAndEmptyQuotesAreTheEmptyString(t *testing.T) {
	type texts struct {
		First, Last string
		Pointer     *string
		Optional    string `json:",omitempty"`
	}
	const header, padded = "first,pointer,optional,last", "first, pointer, optional, last"
	want(t, texts{})(fromCSV[texts](t, header, `"",,,""`))
	want(t, texts{})(fromCSV[texts](t, padded, `"", , , ""`))
	want(t, texts{First: " ", Pointer: new("")})(fromCSV[texts](t, header, ` ,"","",""`))
	for _, c := range []struct{ header, line, field string }{
		{header, `,a,b,c`, "First"}, {header, `a,b,"",`, "Last"}, {padded, ` , a, b, c`, "First"}, {padded, `a, b, c, `, "Last"},
	} {
		if got, err := fromCSV[texts](t, c.header, c.line); err == nil || err.Error() != `field "`+c.field+`" is empty` {
			t.Errorf("%q gave %+v, %v", c.line, got, err)
		}
	}
}

func TestIntegersStayExact(t *testing.T) {
	for text, n := range map[string]int64{
		"9223372036854775807": math.MaxInt64, "9007199254740993.0": 1<<53 + 1, `" -12 "`: -12, `"\u221212"`: -12, "-0": 0,
		"1e3": 1000, "1.000": 1, "-1200e-2": -12, `"5.000000000000000000E+00"`: 5, "0e-9": 0, "999999999999999999": 1e18 - 1,
	} {
		want(t, event{"a", n})(fromJSON[event](t, `{"user":"a","amount":`+text+`}`))
	}
}

func TestEveryByteIsJudgedAtEveryPlaceInAString(t *testing.T) {
	for place := range 20 {
		for c := range 256 {
			content := strings.Repeat("x", place) + string([]byte{byte(c)}) + "yyyyyyyy"
			if got, err := fromJSON[string](t, `"`+content+`"`); (err == nil && got == content) != plain[c] || err == nil && !plain[c] {
				t.Fatalf("%q gave %q, %v", content, got, err)
			}
		}
	}
}

func TestBadJSONNamesItsCause(t *testing.T) {
	type record struct {
		N int64          `json:",omitempty"`
		I int32          `json:",omitempty"`
		U uint8          `json:",omitempty"`
		F float32        `json:",omitempty"`
		S string         `json:",omitempty"`
		L []int          `json:",omitempty"`
		P [2]int         `json:",omitempty"`
		M map[string]int `json:",omitempty"`
		J json.Number    `json:",omitempty"`
		A any            `json:",omitempty"`
		E *event
	}
	for text, cause := range map[string]string{
		`null`:                                 "the record is null",
		`[1]`:                                  "expected an object",
		`{} {}`:                                "expected the end of the record",
		`{"n":1,}`:                             "at byte 8: expected a name",
		`{"n":01}`:                             "expected a comma",
		`{"other":tru}`:                        "expected a value",
		`{"n":1,"n":2}`:                        `field "N": it is given twice`,
		`{"m":{"a":1,"\u0061":2}}`:             `key "a" is given twice`,
		`{"n":9223372036854775808}`:            "out of range for int64",
		`{"i":2147483648}`:                     "out of range for int32",
		`{"u":-1}`:                             "out of range for uint8",
		`{"f":1e39}`:                           "out of range for float32",
		`{"f":"NaN"}`:                          "not a number",
		`{"j":"1x"}`:                           "not a number",
		`{"n":1.5}`:                            "not a whole number",
		`{"n":1e19}`:                           "out of range",
		`{"n":15e-1}`:                          "not a whole number",
		`{"n":"1.2e3"}`:                        "may have been rounded",
		`{"n":"1.234"}`:                        "ambiguous",
		`{"n":"1,234"}`:                        "ambiguous",
		`{"n":true}`:                           "expected a number",
		`{"s":5}`:                              `field "S": expected a string`,
		`{"s":"\ud83d"}`:                       "half of a character",
		`{"s":"\x"}`:                           "unknown escape",
		"{\"s\":\"\xff\"}":                     "not valid UTF-8",
		`{"l":[1,null]}`:                       `field "L": element 2 is null`,
		`{"p":[1,2,3]}`:                        "expected 2 elements, found 3",
		`{"e":{"user":"a"}}`:                   `field "E": field "amount" is missing`,
		`{"e":{"user":null}}`:                  `field "user" is null`,
		`{"e":{"amount":""}}`:                  `field "amount" is empty`,
		`{"x":` + strings.Repeat("[", 1<<20):   "deeper than 1000",
		`{"a":` + strings.Repeat(`{"a":`, 2e3): "deeper than 1000",
	} {
		if _, err := fromJSON[record](t, text); err == nil || !strings.Contains(err.Error(), cause) || len(err.Error()) > 200 {
			t.Errorf("%.40s: got %.300v, want %q", text, err, cause)
		}
	}
}

func TestTypesThatTextCannotFillAreRefused(t *testing.T) {
	type hidden struct{ _ int }
	_, channel := NewDecoder[struct{ C chan int }](jobs.Dialect{})
	type Other struct{ ID int }
	_, clash := NewDecoder[struct {
		Base
		Other
	}](jobs.Dialect{})
	_, unexported := NewDecoder[hidden](jobs.Dialect{})
	for cause, err := range map[string]error{"field C": channel, `two fields are named "ID"`: clash, "no exported field": unexported} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	text, _ := json.Marshal(sample)
	f.Add(string(text))
	f.Add(`{"user":"\ud83d\ude00\/","amount":-1}`)
	f.Add(`[0.1e+2,"\`)
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bound(t, text)
		_, _ = fromJSON[everything](t, text)
		got, err := fromJSON[any](t, text)
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			if err == nil {
				t.Fatal("accepted invalid JSON")
			}
			return
		}
		if err != nil {
			for _, stricter := range []string{"given twice", "half of a character", "the record is null", "deeper"} {
				if strings.Contains(err.Error(), stricter) {
					return
				}
			}
		}
		var expected any
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		if err := d.Decode(&expected); err != nil {
			t.Fatal(err)
		}
		want(t, expected)(got, err)
	})
}
