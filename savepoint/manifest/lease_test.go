package manifest

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-io/weir/savepoint/internal/s3test"
)

// leasedManifest returns a manifest whose owner keeps a lease, as a cluster's supervisor of a job does.
func leasedManifest(t *testing.T) *Manifest {
	l := must(Create(background, temporary(t), fencedClaim("first", new(100))))
	t.Cleanup(func() { l.Close(background) })
	return l
}

func TestAnOwnerWritesItsLeaseOnlyWhenChallenged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := leasedManifest(t)
		time.Sleep(2 * leaseInterval)
		lease := must(os.Open(l.ownership.lease.String()))
		defer lease.Close()
		time.Sleep(10 * time.Minute)
		if !os.SameFile(must(lease.Stat()), must(os.Stat(lease.Name()))) {
			t.Error("the lease was written again")
		}
		for range 3 {
			began := time.Now()
			if _, err := Acquire(background, l.folder, Claim{Owner: "second"}); !errors.Is(err, ErrLive) || time.Since(began) > leaseInterval+answerInterval {
				t.Fatalf("after %v the claim gave: %v", time.Since(began), err)
			}
		}
		must(l.NextAttempt(background))
	})
}

func TestAnOwnerThatLeftAChallengeUnansweredFindsItselfDeposed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused := leasedManifest(t)
		time.Sleep(2 * leaseInterval)
		paused.ownership.stopLease()
		began := time.Now()
		second := must(Acquire(background, paused.folder, Claim{Owner: "second"}))
		defer second.Close(background)
		if time.Since(began) != leaseTerm {
			t.Errorf("the claim waited for %v", time.Since(began))
		}
		paused.ownership.keepLease(paused.folder, "first")
		time.Sleep(2 * leaseInterval)
		if paused.ownership.held() {
			t.Error("the former owner has not noticed")
		}
	})
}

func TestTwoClaimantsDoNotTakeEachOtherForTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead := leasedManifest(t)
		other := make(chan error)
		dead.ownership.stopLease()
		go func() {
			time.Sleep(time.Second + answerInterval/2)
			other <- awaitExpiry(background, dead.folder, Claim{})
		}()
		check(t, errors.Join(awaitExpiry(background, dead.folder, Claim{}), <-other))
	})
}

// An owner that writes version 1 knows of no challenge, and writes its token and a count every 3 s.
func TestAnOwnerThatRewritesItsLeaseIsAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := leasedManifest(t)
		l.ownership.stopLease()
		time.AfterFunc(3*time.Second-answerInterval/2, func() {
			_ = l.ownership.lease.Write(background, fmt.Appendf(nil, "%s %d\n", "first", 7))
		})
		if _, err := Acquire(background, l.folder, Claim{Owner: "second"}); !errors.Is(err, ErrLive) {
			t.Errorf("the claim gave: %v", err)
		}
	})
}

func TestAnOwnerLeavesNoLeaseInTheFolderOfARemovedJob(t *testing.T) {
	s3test.Start(t)
	m := created(t, newBucket())
	check(t, Remove(background, m.folder, "", Claim{Dead: "first"}, noCheckpoints))
	renewLease(background, m.folder, "first")
	mustNotExist(t, m.folder)
}
