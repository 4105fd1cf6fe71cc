package manifest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-io/weir/savepoint/objstorage"
)

var errFenced = errors.New("its lease has ended")

// fencedClaim returns the claim of a supervisor whose fence passes so many more times.
func fencedClaim(owner string, passes *int) Claim {
	return Claim{Owner: owner, Retain: 1, Cluster: "one", Fence: func(context.Context) error {
		*passes--
		if *passes < 0 {
			return errFenced
		}
		return nil
	}}
}

func TestAClustersSupervisorWritesOnlyWhileItsFencePasses(t *testing.T) {
	for passes, wantUnknown := range []bool{false, true} {
		folder := temporary(t)
		left := 100
		first := must(Create(background, folder, fencedClaim("first", &left)))
		left = passes
		if _, err := first.NextAttempt(background); !errors.Is(err, errFenced) || errors.Is(err, objstorage.ErrUnknownOutcome) != wantUnknown {
			t.Fatalf("with %d passes left, the write gave: %v", passes, err)
		}
		if got := must(Read(background, folder)).Attempt(); got != uint64(passes) {
			t.Fatalf("with %d passes left, the manifest has attempt %d", passes, got)
		}
		first.Close(background)
	}
}

func TestAClustersSupervisorNeedsNeitherTheLockNorTheConsentOfTheLast(t *testing.T) {
	folder := temporary(t)
	plenty := 100
	frozen := must(Create(background, folder, fencedClaim("frozen", &plenty)))
	defer frozen.Close(background)
	defer must(lockJob(folder)).release() // as if it had frozen while it held that
	next := must(Acquire(background, folder, fencedClaim("next", &plenty)))
	defer next.Close(background)
	if _, err := frozen.NextAttempt(background); !errors.Is(err, ErrDeposed) {
		t.Fatalf("the last supervisor's write gave: %v", err)
	}
}

func TestAClustersSupervisorTakesOverInSpiteOfTheLastOnesLateWrite(t *testing.T) {
	folder := temporary(t)
	plenty := 100
	last := must(Create(background, folder, fencedClaim("last", &plenty)))
	defer last.Close(background)
	late := sync.OnceFunc(func() { must(last.NextAttempt(background)) })
	claim := fencedClaim("next", &plenty)
	claim.Fence = func(context.Context) error { late(); return nil } // between its read and its write
	next, err := Acquire(background, folder, claim)
	check(t, err)
	defer next.Close(background)
	if next.Attempt() != 1 {
		t.Errorf("the manifest has attempt %d", next.Attempt())
	}
}

func TestAClaimThatIsCutShortLeavesNoUnknownOwner(t *testing.T) {
	folder := temporary(t)
	plenty := 100
	must(Create(background, folder, fencedClaim("last", &plenty))).Close(background)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	claim := fencedClaim("next", &plenty)
	claim.Fence = func(ctx context.Context) error {
		if must(Read(background, folder)).record.Owner == claim.Owner {
			cancel()
		}
		return ctx.Err()
	}
	if next, err := Acquire(ctx, folder, claim); err == nil {
		next.Close(background)
	}
	if owner := must(Read(background, folder)).record.Owner; owner != "" {
		t.Errorf("the manifest is left to %q", owner)
	}
}

func TestAClaimThatHangsEndsSoonAfterItsContext(t *testing.T) {
	folder := temporary(t)
	plenty := 100
	must(Create(background, folder, fencedClaim("last", &plenty))).Close(background)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		claim := fencedClaim("next", &plenty)
		began := time.Now()
		claim.Fence = func(ctx context.Context) error {
			cancel(errFenced)
			<-ctx.Done()
			return context.Cause(ctx)
		}
		if _, err := Acquire(ctx, folder, claim); !errors.Is(err, errFenced) || time.Since(began) != claimGrace {
			t.Errorf("after %v the claim gave: %v", time.Since(began), err)
		}
	})
}

func TestADeposedSupervisorRemovesNoManifest(t *testing.T) {
	folder := temporary(t)
	plenty := 100
	none := 0
	next := must(Create(background, folder, fencedClaim("next", &plenty)))
	defer next.Close(background)
	if err := Remove(background, folder, "", fencedClaim("deposed", &none), noCheckpoints); !errors.Is(err, errFenced) {
		t.Errorf("the removal gave: %v", err)
	}
	must(next.NextAttempt(background))
}
