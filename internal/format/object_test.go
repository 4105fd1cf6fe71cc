package format

import (
	"errors"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestAnExactNameWinsOverOneInAnotherCase(t *testing.T) {
	type one struct {
		Time int64 `json:"T"`
	}
	for _, text := range []string{`{"t":1,"T":2}`, `{"T":2,"t":1}`, `{"t":{"id":[NaN]},"T":2}`, `{"t":null,"T":2}`, `{"t":1,"t":3,"T":2}`, `{"t":2}`} {
		want(t, one{2})(fromJSON[one](t, text))
	}
	fails[one](t, `field "T": "x" is not a whole number`)(fromJSON[one](t, `{"t":"x"}`))
	want(t, one{2})(fromCSV[one](t, "t,T", "x,2"))
	want(t, one{2})(fromCSV[one](t, "T,t", "2,x"))

	type both struct {
		ID   int64  `json:"t"`
		Time *int64 `json:"T"`
	}
	want(t, both{1, new(int64(2))})(fromJSON[both](t, `{"T":2,"t":1}`))
	want(t, both{1, nil})(fromJSON[both](t, `{"t":1}`))
	want(t, both{1, new(int64(2))})(fromCSV[both](t, "T,t", "2,1"))
	want(t, both{1, nil})(fromCSV[both](t, "t", "1"))

	type list struct{ Tags []int }
	want(t, list{[]int{3}})(fromJSON[list](t, `{"tags":[1,2,"x"],"Tags":[3]}`))
}

func TestANameMayBeRepeatedOnlyWithOneValue(t *testing.T) {
	check := want(t, event{"ann", 5})
	check(fromJSON[event](t, `{"user":"ann","amount":5,"user":"\u0061nn","amount":5.0}`))
	check(fromJSON[event](t, `{"User":"ann","USER":"ann","amount":5}`))
	check(fromCSV[event](t, "user,amount,user", `ann,5,"ann"`))
	want(t, map[string]int{"a": 1})(fromJSON[map[string]int](t, `{"a":1,"a":1}`))

	differ := fails[event](t, `"user"`, "differ")
	differ(fromJSON[event](t, `{"user":"ann","amount":5,"user":"bob"}`))
	differ(fromJSON[event](t, `{"User":"ann","amount":5,"USER":"bob"}`))
	differ(fromJSON[event](t, `{"user":"ann","amount":5,"user":null}`))
	differ(fromCSV[event](t, "user,amount,user", "ann,5,bob"))
}

func TestWhatFillsNoFieldIsNotJudged(t *testing.T) {
	for _, odd := range []string{
		`NaN`, `-nan`, `Infinity`, `-Infinity`, `+Inf`, `1e999`, `007`, `.5`, `"\ud83d"`, `"C:\Users\\"`, "\"caf\xe9\"", "\"a\tb\"",
		`{"\ud83d":[NaN,"\"}"],"a":1,"a":2}`,
	} {
		want(t, event{"ann", 5})(fromJSON[event](t, `{"user":"ann","other":`+odd+`,"amount":5,"last":`+odd+`}`))
	}
	want(t, event{"ann", 5})(fromJSON[event](t, "{\"caf\xe9\":1,\"\\ud83d\":2,\"user\":\"ann\",\"amount\":5}"))
}

func TestWhatFillsAFieldIsJudged(t *testing.T) {
	type record struct {
		Ratio *float64
		Text  *string
		Any   any  `json:",omitempty"`
		Size  *int `json:"größe"`
	}
	for text, cause := range map[string]string{
		`{"ratio":NaN}`: `"NaN`, `{"any":[Infinity]}`: `"Infinity`, `{"text":"\ud83d"}`: "half of a character",
		"{\"text\":\"caf\xe9\"}": "UTF-8", "{\"gr\xf6\xdfe\":1}": "UTF-8",
		`{"other":"cut short{"text":"a"}`: "invalid JSON", `{"other":12{"text":"a"}`: "invalid JSON",
	} {
		fails[record](t, cause)(fromJSON[record](t, text))
	}
}

var errRegistry = jobs.Transient(errors.New("503"))

// jsonLookup and textLookup need a registry that is down. jsonLookup takes only numbers.
type (
	jsonLookup int
	textLookup string
)

func (*jsonLookup) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return errors.New("not a number")
	}
	return errRegistry
}

func (*textLookup) UnmarshalText([]byte) error { return errRegistry }

func TestTheErrorOfATypesOwnMethodStaysWrapped(t *testing.T) {
	type record struct {
		J *jsonLookup
		T *textLookup
		L []map[textLookup]int `json:",omitempty"`
	}
	check := func(_ record, err error) {
		t.Helper()
		if !errors.Is(err, errRegistry) {
			t.Errorf("got %v", err)
		}
	}
	for _, text := range []string{`{"J":1}`, `{"j":1}`, `{"t":"a"}`, `{"l":[{"a":1}]}`} {
		check(fromJSON[record](t, text))
	}
	check(fromCSV[record](t, "j", "1"))
	check(fromCSV[record](t, "t", "a"))
	check(fromCSV[record](t, "t", "Null"))
}
