package actors

import (
	"strconv"
	"testing"
)

func TestForgottenSplitsTakeBoundedMemoryAndComeBackToTheirSubtask(t *testing.T) {
	o := newOwners(3)
	for i := range 5 * formerOwners {
		id := strconv.Itoa(i)
		if owner := o.assign(id); owner != i%3 {
			t.Fatalf("split %d goes to subtask %d", i, owner)
		}
		o.forget(id)
	}
	if held := len(o.current) + len(o.recent) + len(o.older); held > 2*formerOwners {
		t.Errorf("%d splits are remembered", held)
	}
	for i := 4 * formerOwners; i < 4*formerOwners+6; i += 2 {
		if owner := o.assign(strconv.Itoa(i)); owner != i%3 {
			t.Errorf("split %d comes back to subtask %d", i, owner)
		}
	}
}
