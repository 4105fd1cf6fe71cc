package savepoint

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestADamagedCheckpointNeverMeansAnOlderOne(t *testing.T) {
	j := newJob(t, 2)
	j.checkpoint(nil)
	check(t, os.Remove(j.checkpoint(nil).Folder.Join(metadataFile).path))
	if _, err := Open(background, j.ledger.Folder()); err == nil || !strings.Contains(err.Error(), "chk-2/_metadata is damaged: it is missing") {
		t.Fatalf("got %v", err)
	}
}

func TestSweepKeepsOnlyRetainedCheckpoints(t *testing.T) {
	j := newJob(t, 2)
	for range 3 {
		j.checkpoint(nil)
		must(j.ledger.begin(background, nil)) // one that fails
	}
	j.tidy()
	if got, want := must(j.ledger.folder.list(background)), []string{ledgerFolder, lockFile, "chk-3", "chk-5", runsFolder}; !slices.Equal(got, want) {
		t.Fatalf("the folder has %q, want %q", got, want)
	}
}

func TestAParentHasEndedOnlyAtItsLastCheckpoint(t *testing.T) {
	j := newJob(t, 1)
	older, last := j.checkpoint(nil), j.checkpoint(nil)
	if _, proven := last.EndedAt(background, ""); proven {
		t.Error("a job that holds its lock passes for ended")
	}
	j.ledger.Close(background)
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
		id := must(j.ledger.begin(background, nil))
		late := must(j.Assemble(id, 0, false, must(WriteParts(j.ledger.folder, 1, id, Held{}, nil))))
		check(t, j.ledger.Stage(background, late))
		if _, err := ClaimLedger(background, j.ledger.folder, Claim{Owner: "second"}); !errors.Is(err, ErrLive) {
			t.Fatalf("claiming a live job gave: %v", err)
		}

		j.ledger.tenure.lock.release()
		second := must(ClaimLedger(background, j.ledger.folder, Claim{Owner: "second", Retain: 1}))
		for range writesSince {
			must(second.NextAttempt(background))
		}
		if err := j.ledger.Complete(background, late, nil); !errors.Is(err, ErrDeposed) {
			t.Fatalf("the former owner's checkpoint gave: %v", err)
		}
		<-j.ledger.Deposed()
		check(t, j.ledger.Sweep(background))
		if got := must(Open(background, second.Folder())); got.Checkpoint != want.Checkpoint || got.Verify(background) != nil {
			t.Fatalf("the newest checkpoint is %d, and verifying it gives: %v", got.Checkpoint, got.Verify(background))
		}
		second.Close(background)
	}
}

func TestANameGoesToOneOfTwoRivals(t *testing.T) {
	const name = "../a job/..."
	folder := temporary(t)
	first, second := must(ReadName(background, folder, name)), must(ReadName(background, folder, name))
	check(t, first.Give(background, "aa"))
	if err := second.Give(background, "bb"); !errors.Is(err, ErrLive) {
		t.Fatalf("the second got: %v", err)
	}
	if got := must(ReadName(background, folder, name)).JobID; got != "aa" || len(must(folder.list(background))) != 1 {
		t.Fatalf("job %q has the name, and the folder %q", got, must(folder.list(background)))
	}
}
