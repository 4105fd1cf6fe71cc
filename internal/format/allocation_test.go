package format

import (
	"testing"

	"github.com/weir-io/weir/jobs"
)

type reading struct {
	Sensor uint64
	Level  int8
	Count  int64
	Value  float64
	Valid  bool
	At     jobs.Time
	Place  struct{ X, Y float32 }
}

func checkDecodingAllocates[T comparable](t *testing.T, allocations float64, expected T, texts ...string) {
	t.Helper()
	d, _ := NewDecoder[T](jobs.Dialect{})
	var text []byte
	var record, zero T
	n := testing.AllocsPerRun(20, func() {
		for _, each := range texts {
			text = append(text[:0], each...)
			record = zero
			if err := d.JSON(text, &record); err != nil || record != expected {
				t.Fatalf("%s gave %v, %v", each, record, err)
			}
		}
	})
	if n != allocations*float64(len(texts)) {
		t.Errorf("%v allocations for %q", n, texts)
	}
}

func TestDecodingWithoutStringsAllocatesNothing(t *testing.T) {
	expected := reading{Sensor: 1 << 63, Level: -3, Count: 12, Value: 0.25, Valid: true, At: 1500}
	expected.Place.X = 1.5
	checkDecodingAllocates(t, 0, expected,
		`{"sensor":9223372036854775808,"level":-3,"count":12,"value":0.25,"valid":true,"at":1500,"place":{"x":1.5,"y":0}}`,
		`{"note":"a \"b\"", "Place": {"Y":0,"X":1.5}, "At":"1970-01-01T00:00:01.5Z", "Valid":true, "Value":25e-2, "Count":"12",
		  "tags":["a",{"b":null}], "Level":-3.0, "Sensor":9223372036854775808}`)
}

func TestDecodingAllocatesOnceForAString(t *testing.T) {
	checkDecodingAllocates(t, 1, event{"zoë", 12}, `{"user":"zoë","amount":12}`, `{"Amount":12,"note":"\n","user":"zo\u00eb"}`)
}

func checkEncodingAllocatesNothing[T any](t *testing.T, record T, expected string) {
	t.Helper()
	e := NewEncoder[T]()
	var text []byte
	if n := testing.AllocsPerRun(20, func() { text, _ = e.Append(text[:0], &record) }); n != 0 || string(text) != expected {
		t.Errorf("%v allocations for %s", n, text)
	}
}

func TestEncodingScalarsAllocatesNothing(t *testing.T) {
	type scalars struct {
		N uint64
		F float64
		B bool
	}
	checkEncodingAllocatesNothing(t, scalars{1 << 63, 0.25, true}, `{"N":9223372036854775808,"F":0.25,"B":true}`)
	checkEncodingAllocatesNothing(t, event{"zoë\n", -12345}, `{"user":"zoë\n","amount":-12345}`)
	type timed struct{ At jobs.Time }
	checkEncodingAllocatesNothing(t, timed{1500}, `{"At":1500}`)
}
