package job

import "testing"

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
