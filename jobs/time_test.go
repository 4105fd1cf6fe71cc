package jobs_test

import (
	"encoding/json"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func TestATimeIsReadFromEachOfItsForms(t *testing.T) {
	for text, want := range map[string]jobs.Time{
		`1500`: 1500, `-1`: -1, `"1500"`: 1500, `9223372036854775807`: jobs.EndOfTime,
		`"1970-01-01T00:00:01.5Z"`: 1500, `"1970-01-01t02:00:01+02:00"`: 1000, `"1970-01-01 00:00:01"`: 1000, `"1969-12-31 23:59:59.9995"`: -1,
	} {
		var got jobs.Time
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s is read as %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{`1.5`, `9223372036854775808`, `"yesterday"`, `"1970-02-30 00:00:00"`, `""`, `true`} {
		if err := json.Unmarshal([]byte(text), new(jobs.Time)); err == nil || !strings.Contains(err.Error(), strings.Trim(text, `"`)+`" is not a time`) {
			t.Errorf("%s gives %v, want an error that names it", text, err)
		}
	}
}

func TestAddingToATimeStopsAtTheEnds(t *testing.T) {
	if later, earlier := (jobs.EndOfTime - 1).Add(time.Hour), (jobs.StartOfTime + 1).Add(-time.Hour); later != jobs.EndOfTime || earlier != jobs.StartOfTime {
		t.Errorf("got %d and %d", later, earlier)
	}
}

func TestTheTimeBetweenTwoTimesStopsAtTheLongestDuration(t *testing.T) {
	for _, c := range []struct {
		later, earlier jobs.Time
		want           time.Duration
	}{
		{1500, -500, 2 * time.Second}, {0, 1, -time.Millisecond},
		{jobs.EndOfTime, jobs.StartOfTime, math.MaxInt64}, {jobs.StartOfTime, 1, math.MinInt64},
	} {
		if got := c.later.Sub(c.earlier); got != c.want {
			t.Errorf("%d less %d is %s, want %s", c.later, c.earlier, got, c.want)
		}
	}
}

// A state type may marshal itself as JSON, and must get back whatever time it stored.
func TestATimeThatLooksLikeAnotherUnitStillReadsItselfBack(t *testing.T) {
	want := map[jobs.Time]jobs.Time{1714557600: 1714557600000000, 20240501: jobs.StartOfTime}
	text, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got map[jobs.Time]jobs.Time
	if err := json.Unmarshal(text, &got); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
