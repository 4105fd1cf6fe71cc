package savepoint

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/stored"
)

// A bucket has no lock that ends with its process, and a cluster's leader keeps none. So such an owner keeps its
// token in a lease file, and looks at it on every beat. Whoever wants to know if the owner is alive overwrites the
// lease with a challenge, and the owner answers by writing its token again. An owner that nobody challenges writes
// nothing, and no clocks are compared. The lease only keeps a live job from being taken over: what fences an owner is the ledger.
const (
	leaseFile  = "_lease"
	challenge  = "?\n"
	leaseBeat  = 5 * time.Second
	leaseTerm  = 2*leaseBeat + 2*time.Second
	leaseWatch = 500 * time.Millisecond
)

// tenure is an owner's hold on a ledger.
type tenure struct {
	lock jobLock
	lost chan struct{}
	lose func()

	lease       *Location
	stopBeating func()
}

func newTenure(lock jobLock) *tenure {
	t := &tenure{lock: lock, lost: make(chan struct{}), stopBeating: func() {}}
	t.lose = sync.OnceFunc(func() { close(t.lost) })
	return t
}

func (t *tenure) holds() bool {
	select {
	case <-t.lost:
		return false
	default:
		return true
	}
}

// keepLease also notices a new owner, which a job with no checkpoint due otherwise would not.
func (t *tenure) keepLease(job Location, owner string) {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	t.lease, t.stopBeating = new(job.Join(leaseFile)), func() { cancel(); beating.Wait() }
	beating.Go(func() {
		token := owner + "\n"
		for pause(ctx, leaseBeat) == nil {
			if intact, _ := t.lease.beginsWith(ctx, token); intact {
				continue
			}
			record, _, err := readLedger(ctx, job)
			if err == nil && record.Owner != owner || errors.Is(err, stored.ErrNewer) {
				t.lose()
				return
			}
			_ = t.lease.write(ctx, []byte(token), false) // the next beat tries again
		}
	})
}

// beginsWith takes one request in a bucket.
func (l Location) beginsWith(ctx context.Context, text string) (bool, error) {
	content, err := l.readAt(ctx, 0, int64(len(text)))
	return err == nil && string(content) == text, err
}

func (t *tenure) dropLease(ctx context.Context) {
	t.stopBeating()
	if t.lease != nil && t.holds() {
		_ = t.lease.remove(ctx)
	}
}

func (t *tenure) end() {
	t.stopBeating()
	t.lock.release()
}

// outwait returns once an owner has left a challenge unanswered for a whole term, or ErrLive.
func outwait(ctx context.Context, job Location, claim Claim) error {
	if claim.Waiting != nil {
		claim.Waiting()
	}
	lease := job.Join(leaseFile)
	if err := lease.write(ctx, []byte(challenge), false); ignoreMissing(err) != nil {
		// Its outcome may be unknown, but that must not pass for the outcome of a claim.
		return fmt.Errorf("cannot ask whether the job is running: %s", err.Error())
	}
	for range leaseTerm / leaseWatch {
		if err := pause(ctx, leaseWatch); err != nil {
			return err
		}
		unanswered, err := lease.beginsWith(ctx, challenge)
		if ignoreMissing(err) != nil {
			return err
		}
		if err == nil && !unanswered {
			return ErrLive
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
