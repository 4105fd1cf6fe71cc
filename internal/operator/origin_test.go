package operator

import (
	"strconv"
	"testing"
)

func TestForgottenSplitsFreeTheirNumbers(t *testing.T) {
	var all Origins
	kept, first := all.add("in", "kept"), all.add("in", "first")
	all.Forget("in", "first")
	if name := all.name(first.at(1)); name != "" {
		t.Errorf("a record of a forgotten split is called %s", name)
	}
	for i := range maxSplits + 10 {
		id := strconv.Itoa(i)
		if o := all.add("in", id); o == noOrigin || o == kept {
			t.Fatalf("split %d has the origin %x", i, o)
		}
		all.Forget("in", id)
	}
	if got, want := all.name(kept.at(7)), recordName("in", "kept", "7"); got != want || len(all.splits)+len(all.origins) != 2 {
		t.Errorf("got %s and %d splits, want %s alone", got, len(all.splits), want)
	}
}
