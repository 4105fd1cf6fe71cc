package node

import (
	"strconv"
	"testing"

	"github.com/weir-io/weir/internal/wire"
)

func TestAJobRemembersItsFirstRestoreAndItsLatest(t *testing.T) {
	last := new(wire.Launch)
	for n := range 30 {
		last.Restores = remember(last.Restores, &wire.Restore{Location: strconv.Itoa(n)})
	}
	for n := range 30 {
		if got, want := spentAt(last, strconv.Itoa(n)), n == 0 || n >= 11; got != want {
			t.Errorf("restore %d is remembered: %t", n, got)
		}
	}
}
