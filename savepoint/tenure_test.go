package savepoint

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// leasedLedger returns a ledger whose owner keeps a lease, as a cluster's leader does.
func leasedLedger(t *testing.T) *Ledger {
	l := must(CreateLedger(background, temporary(t), leaderOf("first", new(100))))
	t.Cleanup(func() { l.Close(background) })
	return l
}

func TestAnOwnerWritesItsLeaseOnlyWhenChallenged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := leasedLedger(t)
		time.Sleep(2 * leaseBeat)
		lease := must(os.Open(l.tenure.lease.path))
		defer lease.Close()
		time.Sleep(10 * time.Minute)
		if !os.SameFile(must(lease.Stat()), must(os.Stat(lease.Name()))) {
			t.Error("the lease was written again")
		}
		for range 3 {
			began := time.Now()
			if _, err := ClaimLedger(background, l.folder, Claim{Owner: "second"}); !errors.Is(err, ErrLive) || time.Since(began) > leaseBeat+leaseWatch {
				t.Fatalf("after %v the claim gave: %v", time.Since(began), err)
			}
		}
		must(l.NextAttempt(background))
	})
}

func TestAnOwnerThatLeftAChallengeUnansweredFindsItselfDeposed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused := leasedLedger(t)
		time.Sleep(2 * leaseBeat)
		paused.tenure.stopBeating()
		began := time.Now()
		second := must(ClaimLedger(background, paused.folder, Claim{Owner: "second"}))
		defer second.Close(background)
		if time.Since(began) != leaseTerm {
			t.Errorf("the claim waited for %v", time.Since(began))
		}
		paused.tenure.keepLease(paused.folder, "first")
		time.Sleep(2 * leaseBeat)
		if paused.tenure.holds() {
			t.Error("the former owner has not noticed")
		}
	})
}

func TestTwoClaimantsDoNotTakeEachOtherForTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead, other := leasedLedger(t), make(chan error)
		dead.tenure.stopBeating()
		go func() {
			time.Sleep(time.Second + leaseWatch/2)
			other <- outwait(background, dead.folder, Claim{})
		}()
		check(t, errors.Join(outwait(background, dead.folder, Claim{}), <-other))
	})
}

// An owner that writes version 1 knows of no challenge, and writes its token and a count every 3 s.
func TestAnOwnerThatRewritesItsLeaseIsAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := leasedLedger(t)
		l.tenure.stopBeating()
		time.AfterFunc(3*time.Second-leaseWatch/2, func() {
			_ = l.tenure.lease.write(background, fmt.Appendf(nil, "%s %d\n", "first", 7), false)
		})
		if _, err := ClaimLedger(background, l.folder, Claim{Owner: "second"}); !errors.Is(err, ErrLive) {
			t.Errorf("the claim gave: %v", err)
		}
	})
}
