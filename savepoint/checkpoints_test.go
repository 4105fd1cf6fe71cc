package savepoint

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/objstorage/memfs"
)

func TestADamagedCheckpointNeverMeansAnOlderOne(t *testing.T) {
	j := newJob(t, 2)
	j.checkpoint(nil)
	check(t, os.Remove(j.checkpoint(nil).Folder.Join(metadataFile).String()))
	if _, err := Open(background, j.checkpoints.Folder()); err == nil || !strings.Contains(err.Error(), "chk-2/_metadata is damaged: it is missing") {
		t.Fatalf("got %v", err)
	}
}

func TestSweepKeepsOnlyRetainedCheckpoints(t *testing.T) {
	j := newJob(t, 2)
	for range 3 {
		j.checkpoint(nil)
		must(j.checkpoints.begin(background, nil)) // one that fails
	}
	j.sweep()
	if got, want := must(j.checkpoints.Folder().List(background)), []string{manifest.FolderName, "_lock", "chk-3", "chk-5", runsFolder}; !slices.Equal(got, want) {
		t.Fatalf("the folder has %q, want %q", got, want)
	}
}

func TestAParentHasEndedOnlyAtItsLastCheckpoint(t *testing.T) {
	j := newJob(t, 1)
	older := j.checkpoint(nil)
	last := j.checkpoint(nil)
	if _, proven := last.EndedAt(background, ""); proven {
		t.Error("a job that holds its lock passes for ended")
	}
	j.checkpoints.Close(background)
	if _, proven := older.EndedAt(background, ""); proven {
		t.Error("an older checkpoint passes for the last")
	}
	if attempt, proven := last.EndedAt(background, ""); !proven || attempt != 1 {
		t.Errorf("got attempt %d, %t", attempt, proven)
	}
}

// A lock can be lost while its holder lives, as on a network file system.
func TestAFormerOwnerCompletesAndDeletesNothing(t *testing.T) {
	for _, writesSince := range []int{0, 5} { // after five, the generation that it would write is free again
		j := newJob(t, 1)
		want := j.checkpoint(Entries{"a/k": "1"})
		id := must(j.checkpoints.begin(background, nil))
		late := must(j.Assemble(id, 0, false, must(WriteParts(j.checkpoints.Folder(), 1, id, Held{}, nil))))
		check(t, j.checkpoints.stage(background, late))
		if _, err := manifest.Acquire(background, j.checkpoints.Folder(), manifest.Claim{Owner: "second"}); !errors.Is(err, manifest.ErrLive) {
			t.Fatalf("claiming a live job gave: %v", err)
		}

		check(t, j.checkpoints.Folder().Join("_lock").Remove(background))
		second := must(manifest.Acquire(background, j.checkpoints.Folder(), manifest.Claim{Owner: "second", Retain: 1}))
		for range writesSince {
			must(second.NextAttempt(background))
		}
		if err := j.checkpoints.Complete(background, late, nil); !errors.Is(err, manifest.ErrDeposed) {
			t.Fatalf("the former owner's checkpoint gave: %v", err)
		}
		<-j.checkpoints.Deposed()
		check(t, j.checkpoints.Sweep(background))
		if got := must(Open(background, second.Folder())); got.Checkpoint != want.Checkpoint || got.Verify(background) != nil {
			t.Fatalf("the newest checkpoint is %d, and verifying it gives: %v", got.Checkpoint, got.Verify(background))
		}
		second.Close(background)
	}
}

func TestAJobInAnotherFileSystemIsFoundAndRemovedThere(t *testing.T) {
	files := memfs.New()
	j := newJobIn(t, must(objstorage.Resolver{Files: files}.Parse(t.TempDir())).Join("job"), 1)
	last := j.checkpoint(Entries{"a/k": "1"})
	j.checkpoints.Close(background)
	if _, proven := last.EndedAt(background, ""); !proven {
		t.Error("the job does not pass for ended")
	}
	check(t, RemoveJob(background, j.checkpoints.Folder(), "", manifest.Claim{}))
	if left := files.Files("/"); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}
