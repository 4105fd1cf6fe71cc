package timetext

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, name, text string) (time.Time, error) {
	t.Helper()
	format, err := ParseFormat(name)
	if err != nil {
		t.Fatal(err)
	}
	return format.Parse([]byte(text))
}

func TestADateThatCanMeanOneTimeIsRead(t *testing.T) {
	for want, texts := range map[string][]string{
		"2024-05-13T00:00:00Z": {
			"2024-05-13", "2024/5/13", "2024.05.13", "13 May 2024", "13-MAY-2024", "May 13, 2024", "Monday, May 13, 2024",
			"13/05/2024", "5/13/2024", "13.05.2024", "5/13/2024 12:00 AM",
		},
		"2024-05-05T00:00:00Z": {"05/05/2024"},
		"2024-10-01T00:00:00Z": {"1 October 2024", "Oct. 1, 2024", "2024-Oct-01"},
		"2024-05-13T13:05:00Z": {
			"2024-05-13 13:05", "2024-05-13T13:05Z", "2024-05-13T15:05+02:00", "2024/05/13 13:05:00", "2024-05-13 1:05:00 pm",
			"May 13, 2024 at 1:05\u202fPM", "13/May/2024:06:05:00 -0700", "Mon, 13 May 2024 13:05:00 GMT", "20240513T130500Z",
			"2024-05-13 15:05:00 +0200 CEST", "2024-05-13T15:05+02:00[Europe/Paris]", "2024-05-13T13:05Z[UTC]", "Mon May 13 13:05:00 2024",
			"Mon May 13 2024 15:05:00 GMT+0200 (Central European Summer Time)", "2024-05-13 18:35 UTC+05:30", "1715605500000", "1715605500000.0",
		},
		"2024-05-13T13:05:00.25Z": {"2024/05/13 13:05:00,25", "2024-05-13 15:05:00.250000+02"},
	} {
		for _, text := range texts {
			if got, err := parse(t, "", text); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestAnUnclearValueIsReadOnceTheFormatThatItsErrorNamesIsStated(t *testing.T) {
	for _, c := range []struct{ text, format, want string }{
		{"1714557600", "seconds", "2024-05-01T10:00:00Z"},
		{"1714557600.25", "seconds", "2024-05-01T10:00:00.25Z"},
		{"1.7145576e9", "seconds", "2024-05-01T10:00:00Z"},
		{"1714557600000001", "microseconds", "2024-05-01T10:00:00.000001Z"},
		{"1714557600000000001", "nanoseconds", "2024-05-01T10:00:00.000000001Z"},
		{"45413.3333333333", "spreadsheet-days", "2024-05-01T08:00:00Z"},
		{"20240501", "20060102", "2024-05-01T00:00:00Z"},
		{"202405011030", "200601021504", "2024-05-01T10:30:00Z"},
		{"20240501103005", "20060102150405", "2024-05-01T10:30:05Z"},
		{"1.5", "seconds", "1970-01-01T00:00:01.5Z"},
		{"01/02/2024", "day-first", "2024-02-01T00:00:00Z"},
		{"1/2/2024 3:04 PM", "month-first", "2024-01-02T15:04:00Z"},
		{"5/13/24", "month-first", "2024-05-13T00:00:00Z"},
		{"13-May-24", "day-first", "2024-05-13T00:00:00Z"},
	} {
		_, err := parse(t, "", c.text)
		if unclear, ok := errors.AsType[*UnclearError](err); !ok || !slices.Contains(unclear.Formats, c.format) {
			t.Errorf("%s gives %v, want an error that offers %s", c.text, err, c.format)
		}
		if got, err := parse(t, c.format, c.text); err != nil || got.Format(time.RFC3339Nano) != c.want {
			t.Errorf("%s as %s gives %s, %v; want %s", c.text, c.format, got, err, c.want)
		}
	}
}

func TestWhatIsNoTimeInItsFormatIsAnError(t *testing.T) {
	for format, texts := range map[string][]string{
		"": {
			"2023-02-29", "13/13/2024", "2024-05", "10:00", "2024-05-13 24:00", "2024-05-13 13:05 PM", "2024-05-13 13:05 CST",
			"2024-05-13T13:05[Europe/Paris]", "2024-05-13 13", "13 May 202", "1e99", "9223372036854775808",
		},
		"seconds":    {"1714557600000"},
		"day-first":  {"5/13/2024"},
		"02/01/2006": {"2024-05-13", "1714557600000"},
	} {
		for _, text := range texts {
			if got, err := parse(t, format, text); err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("%s as %q gives %s, %v", text, format, got, err)
			}
		}
	}
}

func TestAFormatThatCannotGiveADateIsRefused(t *testing.T) {
	for _, name := range []string{"secs", "YYYY-MM-DD", "%Y-%m-%d", "15:04", "Jan 2 15:04:05", time.RFC1123} {
		if _, err := ParseFormat(name); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
}

func TestNumbersThatAreLikelyInNoOtherUnitAreMilliseconds(t *testing.T) {
	for _, n := range []int64{0, -1, 1000, 45413, 61000, 20240500, 172_800_000, 604_800_000, 253402300799999, math.MaxInt64, math.MinInt64} {
		if got, err := parse(t, "", strconv.FormatInt(n, 10)); err != nil || got.UnixMilli() != n {
			t.Errorf("%d gives %d, %v", n, got.UnixMilli(), err)
		}
	}
}

func TestTheQuickWayAgreesWithParse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"", "seconds", "milliseconds", "microseconds", "nanoseconds", "spreadsheet-days", "day-first", "20060102"} {
		format, _ := ParseFormat(name)
		for range 2000 {
			n := int64(random.Uint64()) >> random.IntN(64)
			quick, ok := format.Milliseconds(n)
			if got, err := format.Parse(strconv.AppendInt(nil, n, 10)); ok && (err != nil || got.UnixMilli() != quick) {
				t.Fatalf("%d as %q gives %d, and Parse %d, %v", n, name, quick, got.UnixMilli(), err)
			}
		}
	}
}
