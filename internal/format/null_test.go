package format

import (
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

// fails checks that decoding gave an error with all the words.
func fails[T any](t *testing.T, words ...string) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		for _, word := range words {
			if err == nil || !strings.Contains(err.Error(), word) {
				t.Errorf("got %+v, %v; want an error with %q", got, err, word)
			}
		}
	}
}

func TestANullMarkerIsAMissingValueWhereItCanBeNothingElse(t *testing.T) {
	type record struct {
		Count *int
		Ratio *float64
		On    *bool
		At    *jobs.Time
		When  time.Time `json:",omitzero"`
		Own   *jsonMillis
		List  []int `json:",omitempty"`
	}
	for _, marker := range []string{`\N`, "NULL", "null", "Null", "NA", "n/a", "#N/A", "NaN", "NaT", "None", " NA ", `"NULL"`} {
		want(t, record{})(fromCSV[record](t, "count,ratio,on,at,when,own,list", strings.Repeat(marker+",", 6)+marker))
		fails[event](t, `field "amount" is `+strings.Trim(marker, ` "`)+", which marks a missing value")(fromCSV[event](t, "user,amount", "ann,"+marker))
	}
}

func TestANullMarkerInATextFieldIsNeverGuessedAt(t *testing.T) {
	type optional struct{ Code *string }
	want(t, optional{})(fromCSV[optional](t, "code", `\N`))
	for _, marker := range []string{`\N`, "NA", "NULL"} {
		want(t, optional{&marker})(fromCSV[optional](t, "code", `"`+marker+`"`))
	}
	for _, marker := range []string{"NA", "NULL", "null", "None", "#N/A"} {
		fails[optional](t, `field "Code": `+marker+" is ambiguous", "`null:\""+marker+"\"`", "`null:\"\"`")(fromCSV[optional](t, "code", marker))
	}
	want(t, optional{new("Nan")})(fromCSV[optional](t, "code", "Nan"))

	type required struct{ Code string }
	want(t, required{"NA"})(fromCSV[required](t, "code", "NA"))
	fails[required](t, "NA is ambiguous")(fromCSV[required](t, `"code"`, "NA"))
	fails[required](t, "NULL is ambiguous")(fromCSV[required](t, "code", "NULL"))
	fails[required](t, `is \N, which marks a missing value`)(fromCSV[required](t, "code", `\N`))
}

func TestATagStatesAFieldsNullMarkers(t *testing.T) {
	type record struct {
		Coupon  *string `null:"NA,-"`
		Country *string `null:""`
		Level   *int    `null:"-999"`
	}
	const header = "coupon,country,level"
	want(t, record{Country: new("NA")})(fromCSV[record](t, header, "NA,NA,-999"))
	want(t, record{Country: new(`\N`)})(fromCSV[record](t, header, `-,\N,NULL`))
	want(t, record{Coupon: new("NA"), Level: new(-99)})(fromCSV[record](t, header, `"NA",,-99`))
	want(t, record{Coupon: new("NULL")})(fromCSV[record](t, header, `NULL,,`))
}
