package main

import "testing"

func TestTotalsCountEventsAndSumAmounts(t *testing.T) {
	var got Totals
	for _, amount := range []int64{5, 10, -3} {
		got = got.with(Event{User: "u1", Amount: amount})
	}
	if want := (Totals{Count: 3, Total: 12}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
