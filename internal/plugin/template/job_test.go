package main

import (
	"math"
	"testing"
)

func TestTotalsCountEventsAndSumAmounts(t *testing.T) {
	got, err := Totals{Count: 2, Total: 15}.with(Event{User: "u1", Amount: -3})
	if want := (Totals{Count: 3, Total: 12}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestATotalNeverWrapsAround(t *testing.T) {
	got, err := Totals{Count: 1, Total: math.MaxInt64}.with(Event{User: "u1", Amount: 1})
	if err == nil {
		t.Errorf("got %+v, want an error", got)
	}
}
