package job

import (
	"fmt"
	"reflect"
	"testing"
)

func TestAHistoryNeverForgetsTheCurrentVersion(t *testing.T) {
	var h History
	for number := range uint32(2 * versionsKept) {
		h.Add(Version{Number: number + 1})
		h.MakeCurrent(1, "it failed")
	}
	if first := h.Versions[0]; len(h.Versions) != versionsKept || first.Number != 1 || first.Standing != Current {
		t.Errorf("it has %d versions, from %+v", len(h.Versions), first)
	}
}

func TestAChangeThatKeepsFailingLeavesTheVersionsToGoBackTo(t *testing.T) {
	var h History
	for number := uint32(1); number <= 3*versionsKept; number++ {
		h.Add(Version{Number: number, Plugin: fmt.Sprint(ByHash, number)})
		h.MakeCurrent(min(number, 3), "it failed")
		if needed := h.ExpirePlugins(); len(needed) > 2*PluginsKept {
			t.Fatalf("the job keeps %d plugins", len(needed))
		}
	}
	for number := uint32(1); number <= 3; number++ {
		if v := h.Find(number); v == nil || v.Plugin == "" {
			t.Errorf("version %d is %+v", number, v)
		}
	}
}

func TestAnAbridgedHistoryGetsBackWhatItLostAndKeepsWhatIsNewer(t *testing.T) {
	whole := History{Versions: []Version{{Number: 1, Args: []string{"--long"}, Error: "cause and stack"}}, Savepoints: []Savepoint{{Path: "a"}, {Path: "b"}}}
	h := History{Versions: []Version{{Number: 1, ArgsDropped: true, Error: "cause"}, {Number: 2}}, Savepoints: []Savepoint{{Path: "b"}, {Path: "c"}}}
	h.Unabridge(whole)
	if want := (History{Versions: append(whole.Versions, Version{Number: 2}), Savepoints: append(whole.Savepoints, Savepoint{Path: "c"})}); !reflect.DeepEqual(h, want) {
		t.Errorf("it is %+v", h)
	}
}
