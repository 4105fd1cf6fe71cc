package savepoint

import (
	"testing"

	"github.com/weir-io/weir/internal/wire"
)

func TestAPinnedCheckpointOutlivesSweepsUntilItsLastPinGoes(t *testing.T) {
	j := newJob(t, 1)
	want := Entries{"a/k": "1"}
	pinned := j.checkpoint(want)
	unpinFirst := j.checkpoints.Pin(pinned)
	unpinSecond := j.checkpoints.Pin(pinned)
	j.savepoint(Entries{"a/k": "2"}, wire.Metadata_CANONICAL) // which shares no run with it
	newest := j.checkpoint(Entries{"a/k": "3"})
	unpinFirst()
	j.sweep()
	mustHold(t, pinned.Folder, 2, want)

	unpinSecond()
	j.sweep()
	j.mustStoreOnly(newest)
	if _, err := Open(background, pinned.Folder); err == nil {
		t.Error("the checkpoint is still there")
	}
}
