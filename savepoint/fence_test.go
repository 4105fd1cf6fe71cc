package savepoint

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errLostLead = errors.New("it no longer leads")

// leaderOf returns the claim of a leader whose fence passes so many more times.
func leaderOf(owner string, passes *int) Claim {
	return Claim{Owner: owner, Retain: 1, Cluster: "one", Fence: func(context.Context) error {
		if *passes--; *passes < 0 {
			return errLostLead
		}
		return nil
	}}
}

func TestALeaderWritesOnlyWhileItLeads(t *testing.T) {
	for passes, wantUnknown := range []bool{false, true} {
		folder, left := temporary(t), 100
		first := must(CreateLedger(background, folder, leaderOf("first", &left)))
		left = passes
		if _, err := first.NextAttempt(background); !errors.Is(err, errLostLead) || errors.Is(err, ErrUnknownOutcome) != wantUnknown {
			t.Fatalf("with %d passes left, the write gave: %v", passes, err)
		}
		if got := must(look(background, folder)).Attempt(); got != uint64(passes) {
			t.Fatalf("with %d passes left, the ledger has attempt %d", passes, got)
		}
		first.Close(background)
	}
}

func TestALeaderNeedsNeitherTheLockNorTheConsentOfTheLast(t *testing.T) {
	folder, plenty := temporary(t), 100
	frozen := must(CreateLedger(background, folder, leaderOf("frozen", &plenty)))
	defer frozen.Close(background)
	defer must(lockJob(folder)).release() // as if it had frozen while it held that
	next := must(ClaimLedger(background, folder, leaderOf("next", &plenty)))
	defer next.Close(background)
	if _, err := frozen.NextAttempt(background); !errors.Is(err, ErrDeposed) {
		t.Fatalf("the last leader's write gave: %v", err)
	}
}

func TestAFreeLockDoesNotShowThatAClustersJobHasEnded(t *testing.T) {
	j, plenty := newJob(t, 1), 100
	last := j.checkpoint(nil)
	j.ledger.Close(background)
	leader := must(ClaimLedger(background, j.ledger.folder, leaderOf("leader", &plenty)))
	if _, proven := last.EndedAt(background, ""); proven {
		t.Error("a job that a leader runs passes for ended")
	}
	leader.Close(background)
	if _, proven := last.EndedAt(background, ""); !proven {
		t.Error("a job that the leader has ended does not pass for ended")
	}
}

func TestOneOfManyRivalsCreatesAFileWithNoLock(t *testing.T) {
	for range 20 {
		file, errs := temporary(t).Join("file"), make([]error, 8)
		var rivals sync.WaitGroup
		for i := range errs {
			rivals.Go(func() { errs[i] = file.write(background, []byte{byte(i)}, true) })
		}
		rivals.Wait()
		content := must(file.readAll(background, 1))
		for i, err := range errs {
			if (err == nil) != (byte(i) == content[0]) {
				t.Fatalf("the file is rival %d's, and they were told: %v", content[0], errs)
			}
		}
	}
}

func TestALeaderTakesOverInSpiteOfTheLastOnesLateWrite(t *testing.T) {
	folder, plenty := temporary(t), 100
	last := must(CreateLedger(background, folder, leaderOf("last", &plenty)))
	defer last.Close(background)
	late, claim := sync.OnceFunc(func() { must(last.NextAttempt(background)) }), leaderOf("next", &plenty)
	claim.Fence = func(context.Context) error { late(); return nil } // between its read and its write
	next, err := ClaimLedger(background, folder, claim)
	check(t, err)
	defer next.Close(background)
	if next.Attempt() != 1 {
		t.Errorf("the ledger has attempt %d", next.Attempt())
	}
}

func TestAClaimThatIsCutShortLeavesNoUnknownOwner(t *testing.T) {
	folder, plenty := temporary(t), 100
	must(CreateLedger(background, folder, leaderOf("last", &plenty))).Close(background)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	claim := leaderOf("next", &plenty)
	claim.Fence = func(ctx context.Context) error {
		if must(look(background, folder)).record.Owner == claim.Owner {
			cancel()
		}
		return ctx.Err()
	}
	if next, err := ClaimLedger(ctx, folder, claim); err == nil {
		next.Close(background)
	}
	if owner := must(look(background, folder)).record.Owner; owner != "" {
		t.Errorf("the ledger is left to %q", owner)
	}
}

func TestAClaimThatHangsEndsSoonAfterItsContext(t *testing.T) {
	folder, plenty := temporary(t), 100
	must(CreateLedger(background, folder, leaderOf("last", &plenty))).Close(background)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		claim, began := leaderOf("next", &plenty), time.Now()
		claim.Fence = func(ctx context.Context) error {
			cancel(errLostLead)
			<-ctx.Done()
			return context.Cause(ctx)
		}
		if _, err := ClaimLedger(ctx, folder, claim); !errors.Is(err, errLostLead) || time.Since(began) != claimGrace {
			t.Errorf("after %v the claim gave: %v", time.Since(began), err)
		}
	})
}

func TestADeposedLeaderRemovesNoLedger(t *testing.T) {
	folder, plenty, none := temporary(t), 100, 0
	next := must(CreateLedger(background, folder, leaderOf("next", &plenty)))
	defer next.Close(background)
	if err := RemoveLedger(background, folder, "", leaderOf("deposed", &none)); !errors.Is(err, errLostLead) {
		t.Errorf("the removal gave: %v", err)
	}
	must(next.NextAttempt(background))
}
