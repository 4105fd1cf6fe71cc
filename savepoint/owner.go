package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

const (
	lockFile   = "_lock"
	claimGrace = 2 * time.Second
)

// ErrLive says that a job's ledger has an owner that is alive.
var ErrLive = errors.New("the job is running")

// Claim is a supervisor's request for a ledger.
type Claim struct {
	// Owner is a token that no other supervisor has.
	Owner string
	// Dead is the token of an owner that is known to have died, which spares the wait for its lease.
	Dead string
	// Name is the job's, or "".
	Name string
	// Retain is how many checkpoints to keep.
	Retain int
	// ReadOnly asks only for a look at the ledger, whoever owns it.
	ReadOnly bool
	// Waiting, if set, is called before that wait.
	Waiting func()
	// Cluster is set by the leader of one, along with Fence, which fails unless that still leads. Earlier leaders
	// count as dead. A leader keeps no lock, since one that is frozen would keep the job from its successor.
	Cluster string
	Fence   func(context.Context) error
}

// mayLive reports whether a ledger has an owner whose death is not shown by the lock being free, if there is a lock.
func (c Claim) mayLive(record *wire.Ledger, lock jobLock) bool {
	return record.Owner != "" && record.Owner != c.Dead && (lock == nil || record.Cluster != "") && (c.Cluster == "" || record.Cluster != c.Cluster)
}

// CreateLedger starts the ledger of a new job.
func CreateLedger(ctx context.Context, folder Location, claim Claim) (*Ledger, error) {
	if err := folder.makePath(); err != nil {
		return nil, err
	}
	unlock, err := lockJob(folder)
	if err != nil {
		return nil, err
	}
	return own(ctx, folder, new(wire.Ledger), 0, claim, unlock)
}

// ClaimLedger takes over the ledger of a job that has ended or died. From then on
// its former owner can complete no checkpoint. It wraps ErrLive or fs.ErrNotExist.
func ClaimLedger(ctx context.Context, folder Location, claim Claim) (*Ledger, error) {
	if claim.ReadOnly {
		return look(ctx, folder)
	}
	unlock, err := claim.lock(ctx, folder)
	if err != nil {
		return nil, err
	}
	record, generation, err := readLedger(ctx, folder)
	if err == nil && claim.mayLive(record, unlock) {
		err = outwait(ctx, folder, claim)
	}
	if err != nil {
		unlock.release()
		return nil, err
	}
	l, err := own(ctx, folder, record, generation, claim, unlock)
	if errors.Is(err, ErrLive) && claim.Cluster != "" { // what came first may be the last write of an earlier leader
		return ClaimLedger(ctx, folder, claim)
	}
	return l, err
}

// look returns a ledger that refuses every write.
func look(ctx context.Context, folder Location) (*Ledger, error) {
	record, _, err := readLedger(ctx, folder)
	if err != nil {
		return nil, err
	}
	l := &Ledger{folder: folder, record: record, tenure: newTenure(nil)}
	l.tenure.lose()
	return l, nil
}

// jobLock is nil on a storage that has no locks.
type jobLock func()

func (l jobLock) release() {
	if l != nil {
		l()
	}
}

func lockJob(folder Location) (jobLock, error) {
	unlock, err := folder.storage.lock(folder.Join(lockFile).path)
	switch {
	case errors.Is(err, errLocked):
		return nil, ErrLive
	case errors.Is(err, errors.ErrUnsupported):
		return nil, nil
	}
	return unlock, err
}

// lock spares a leader the lock of a ledger that is its cluster's, which the last leader may have held just as it froze.
func (c Claim) lock(ctx context.Context, folder Location) (jobLock, error) {
	if c.Cluster != "" {
		if record, _, err := readLedger(ctx, folder); err == nil && record.Cluster == c.Cluster {
			return nil, nil
		}
	}
	return lockJob(folder)
}

// own outlasts ctx by claimGrace. A claim that is cut short can leave an owner whom nobody knows to be dead,
// and then no successor would clear what the job has staged.
func own(ctx context.Context, folder Location, record *wire.Ledger, generation uint64, claim Claim, unlock jobLock) (*Ledger, error) {
	asked := ctx
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(asked))
	defer cancel(nil)
	defer context.AfterFunc(asked, func() { time.AfterFunc(claimGrace, func() { cancel(context.Cause(asked)) }) })()
	if record.Owner, record.Cluster = claim.Owner, claim.Cluster; claim.Cluster != "" {
		defer unlock.release()
		unlock = nil
	}
	l := &Ledger{
		folder: folder, record: record, generation: generation, retain: claim.Retain, name: claim.Name,
		tenure: newTenure(unlock), fence: claim.Fence, needs: map[uint64][]string{},
	}
	err := l.save(ctx)
	if err == nil && unlock == nil {
		err = ledgerOf(folder).checkExclusive(ctx, l.generation, l.record)
		l.tenure.keepLease(folder, claim.Owner)
	}
	if err != nil {
		if l.tenure.end(); errors.Is(err, ErrDeposed) {
			err = ErrLive
		}
		return nil, err
	}
	return l, nil
}

// Deposed is closed once the ledger is known to have another owner.
func (l *Ledger) Deposed() <-chan struct{} { return l.tenure.lost }

// Close gives up the ledger, and records that its job has ended. If that cannot
// be written, the next owner waits as it would after a crash.
func (l *Ledger) Close(ctx context.Context) {
	l.tenure.dropLease(ctx)
	_ = l.update(ctx, func(r *wire.Ledger) { r.Owner = "" })
	l.tenure.end()
}

// EndedAt reports whether the job that took s is proven to have ended with no
// later checkpoint, and if so its last attempt. Dead is as in a Claim.
func (s *Snapshot) EndedAt(ctx context.Context, dead string) (attempt uint64, proven bool) {
	job, err := ParseLocation(s.Ledger)
	if err != nil {
		return 0, false
	}
	if !job.onDisk() && job.storage != s.Folder.storage {
		return 0, false // a restore reaches out to no bucket that it was not given
	}
	if _, _, err := readLedger(ctx, job); err != nil {
		return 0, false
	}
	unlock, err := lockJob(job)
	if err != nil {
		return 0, false
	}
	defer unlock.release()
	record, _, err := readLedger(ctx, job)
	if err != nil || (Claim{Dead: dead}).mayLive(record, unlock) {
		return 0, false
	}
	return record.Attempt, len(record.Completed) > 0 && slices.Max(record.Completed) == s.Checkpoint
}

// RemoveLedger deletes the record and the checkpoints of a job that has ended,
// and frees its name, if it has one. It leaves anything else in the folder, such as a savepoint.
func RemoveLedger(ctx context.Context, job Location, name string, claim Claim) error {
	if _, err := job.list(ctx); errors.Is(err, fs.ErrNotExist) {
		return forgetName(ctx, job, name)
	} else if err != nil {
		return err
	}
	unlock, err := lockJob(job)
	defer unlock.release()
	if err == nil {
		var record *wire.Ledger
		if record, _, err = readLedger(ctx, job); errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) { // a damaged ledger can be removed too
			err = nil
		}
		if err == nil && claim.mayLive(record, unlock) {
			err = outwait(ctx, job, claim)
		}
	}
	if err == nil && claim.Fence != nil { // a later leader may have revived the job
		err = claim.Fence(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot delete the checkpoints in %s: %w", job, err)
	}
	if err := forgetName(ctx, job, name); err != nil {
		return err
	}
	if err := job.Join(ledgerFolder).removeWithDrafts(ctx); err != nil {
		return err
	}
	err = errors.Join(
		sweepCheckpoints(ctx, job, func(uint64) bool { return true }, true), job.Join(runsFolder).removeWithDrafts(ctx),
		job.Join(leaseFile).remove(ctx), job.Join(lockFile).remove(ctx))
	_ = job.remove(ctx) // it stays if it is not empty
	return err
}
