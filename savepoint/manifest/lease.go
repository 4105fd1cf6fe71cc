package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/savepoint/internal/wait"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// A bucket has no lock that ends with its process, and a cluster's supervisor of a job keeps none. Such an owner keeps
// its token in a lease file, and reads that every leaseInterval. To ask whether the owner is alive, a claimant
// overwrites the lease with a challenge. The owner answers by writing its token again.
//
// So an owner that nobody challenges writes nothing, and no clocks are compared. The lease only keeps a live job
// from being taken over. What fences a former owner is the manifest.
const (
	leaseFile     = "_lease"
	challenge     = "?\n"
	leaseInterval = 5 * time.Second
	leaseTerm     = 2*leaseInterval + 2*time.Second
	// answerInterval is how often a claimant looks for an answer.
	answerInterval = 500 * time.Millisecond
)

// keepLease answers challenges in the background. It also notices a new owner, which a job with no checkpoint due otherwise would not.
func (o *ownership) keepLease(job objstorage.Location, owner string) {
	ctx, cancel := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	o.lease = new(job.Join(leaseFile))
	o.stopLease = func() {
		cancel()
		keeper.Wait()
	}
	keeper.Go(func() {
		for wait.For(ctx, leaseInterval) == nil {
			if deposed := renewLease(ctx, job, owner); deposed {
				o.lose()
				return
			}
		}
	})
}

// renewLease writes the owner's token unless the lease has it. It leaves any error to the next call.
func renewLease(ctx context.Context, job objstorage.Location, owner string) (deposed bool) {
	lease := job.Join(leaseFile)
	token := owner + "\n"
	if intact, _ := beginsWith(ctx, lease, token); intact {
		return false
	}
	record, _, err := readRecord(ctx, job)
	if err == nil && record.Owner != owner || errors.Is(err, stored.ErrNewer) {
		return true
	}
	if !errors.Is(err, fs.ErrNotExist) { // in a bucket, the write would bring back the folder of a removed job
		_ = lease.Write(ctx, []byte(token))
	}
	return false
}

func (o *ownership) dropLease(ctx context.Context) {
	o.stopLease()
	if o.lease != nil && o.held() {
		_ = o.lease.Remove(ctx)
	}
}

// awaitExpiry returns nil once the owner has left a challenge unanswered for a whole term, or ErrLive if it answers.
func awaitExpiry(ctx context.Context, job objstorage.Location, claim Claim) error {
	if claim.Waiting != nil {
		claim.Waiting()
	}
	lease := job.Join(leaseFile)
	if err := lease.Write(ctx, []byte(challenge)); objstorage.IgnoreMissing(err) != nil {
		// The error is not wrapped, or an unknown outcome of the challenge would be taken for one of the claim.
		return fmt.Errorf("cannot ask whether the job is running: %s", err.Error())
	}
	for range leaseTerm / answerInterval {
		if err := wait.For(ctx, answerInterval); err != nil {
			return err
		}
		unanswered, err := beginsWith(ctx, lease, challenge)
		if objstorage.IgnoreMissing(err) != nil {
			return err
		}
		if err == nil && !unanswered {
			return ErrLive
		}
	}
	return nil
}

func beginsWith(ctx context.Context, file objstorage.Location, text string) (bool, error) {
	content, err := file.ReadRange(ctx, 0, int64(len(text)))
	return err == nil && string(content) == text, err
}
