package format

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

type timed struct{ Time jobs.Time }

func decodeTime(t *testing.T, value string) (jobs.Time, error) {
	t.Helper()
	d, err := NewDecoder[timed](jobs.Dialect{})
	if err != nil {
		t.Fatal(err)
	}
	var record timed
	err = d.JSON([]byte(`{"time":`+value+`}`), &record)
	return record.Time, err
}

func TestATimeIsReadInEachOfItsForms(t *testing.T) {
	const want = 1709210096000
	for _, value := range []string{
		`1709210096000`, `1709210096000.0`, `1.709210096e12`, `"1709210096000"`, `" 1709210096000.0 "`,
		`"2024-02-29T12:34:56Z"`, `"2024-02-29 12:34:56"`, `"2024-02-29T12:34:56"`, `"2024-02-29t12:34:56z"`,
		`"2024-02-29 12:34:56.0009"`, `"2024-02-29T18:04:56.000000001+05:30"`, `"2024-02-29 07:34:56-05"`,
		`"2024-02-29 13:34:56 +0100"`, `"2024-02-29 12:34:56 UTC"`, `"2024-02-29T13:34:56\u002b01:00"`,
	} {
		if got, err := decodeTime(t, value); got != want || err != nil {
			t.Errorf("%s gives %d, %v", value, got, err)
		}
	}
}

func TestWhatIsNoTimeIsAnErrorThatNamesIt(t *testing.T) {
	for value, want := range map[string]string{
		`null`: "is null", `""`: "is empty", `true`: `"true" is not a time`, `[1]`: `"[1]" is not a time`,
		`1.5`: `"1.5" is not a whole number`, `"1.70921E+12"`: "may have been rounded", `9223372036854775808`: "out of range",
		`"01/02/2024 12:34:56"`: `"01/02/2024 12:34:56" is ambiguous`, `"2023-02-29 12:34:56"`: `"2023-02-29 12:34:56" is not a time`,
		`"2024-02-29 12:34:56 EST"`: `"2024-02-29 12:34:56 EST" is not a time`,
	} {
		if _, err := decodeTime(t, value); err == nil || !strings.Contains(err.Error(), `field "Time"`) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", value, err, want)
		}
	}
}

func TestTheDecoderReadsDatesAsTheTypeItselfDoes(t *testing.T) {
	for _, date := range []string{"1969-12-31", "0000-01-01", "9999-12-31", "2024-02-30", "2024-1-011"} {
		for _, clock := range []string{"T23:59:59", " 00:00:00.9999", " 23:59:59,5", "T24:00:00", " 23:59:60", " 1:02:03", "_01:02:03"} {
			for _, zone := range []string{"", "Z", "z", "+14:00", "-00:30", "+0100", " -01:00", "+25:00", " UTC", "x"} {
				text := date + clock + zone
				var want jobs.Time
				wantErr := want.UnmarshalText([]byte(text))
				if got, err := decodeTime(t, strconv.Quote(text)); got != want || (err == nil) != (wantErr == nil) {
					t.Errorf("%s gives %d, %v; want %d, %v", text, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestANumberInAnotherUnitIsRefusedWithATagThatReadsIt(t *testing.T) {
	for text, unit := range map[string]string{
		"1714557600": "seconds", "1714557600.25": "seconds", "1714557600000000": "microseconds", "1714557600000000000": "nanoseconds",
	} {
		check := fails[timed](t, text+" looks like epoch "+unit+" (2024-05-01 10:00:00)", "the tag `time:\""+unit+"\"`")
		check(fromJSON[timed](t, `{"time":`+text+`}`))
		check(fromJSON[timed](t, `{"time":"`+text+`"}`))
		check(fromCSV[timed](t, "time", text))
	}

	type tagged struct {
		A jobs.Time   `time:"seconds"`
		B *jobs.Time  `time:"microseconds"`
		C []jobs.Time `time:"02.01.06 15h04"`
		D time.Time   `time:"nanoseconds"`
		E jobs.Time   `time:"milliseconds"`
		F time.Time
	}
	const at jobs.Time = 1714557600000
	check := want(t, tagged{at + 250, new(at), []jobs.Time{at}, at.UTC().Add(1), 1714557600, at.UTC()})
	check(fromJSON[tagged](t, `{"a":1714557600.25,"b":1714557600000000,"c":["01.05.24 10h00"],"d":1714557600000000001,"e":1714557600,"f":"2024/05/01 10:00"}`))
	check(fromCSV[tagged](t, "a,b,c,d,e,f", `1714557600.25,1714557600000000,["01.05.24 10h00"],1714557600000000001,1714557600,2024-05-01 10:00`))
}

func TestADialectStatesTheFormatOfTimesThatHaveNoTag(t *testing.T) {
	type record struct {
		Inner timed
		Own   jobs.Time `time:"milliseconds"`
	}
	want(t, record{timed{2000}, 2})(JSONFunc[record](jobs.Dialect{Time: "seconds"})([]byte(`{"inner":{"time":2},"own":2}`)))
	fails[timed](t, "with --time-format seconds")(JSONFunc[timed](jobs.Dialect{FromFlags: true})([]byte(`{"time":1714557600}`)))
}

func TestATimeTagThatCannotApplyIsRefused(t *testing.T) {
	type number struct {
		At int64 `time:"seconds"`
	}
	type misspelled struct {
		At jobs.Time `time:"secs"`
	}
	fails[number](t, "field At", "needs a jobs.Time")(FromJSON[number]([]byte(`{"at":1}`)))
	fails[misspelled](t, "field At", `"secs" is not a time format`)(FromJSON[misspelled]([]byte(`{"at":1}`)))
}
