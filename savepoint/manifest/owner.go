package manifest

import (
	"context"
	"errors"
	"time"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// claimGrace is how long the write that takes ownership may go on after its context has ended.
const claimGrace = 2 * time.Second

// ErrLive says that a job's manifest has an owner that is alive.
var ErrLive = errors.New("the job is running")

// Claim is a supervisor's request for a manifest.
type Claim struct {
	// Owner is a token that no other supervisor has.
	Owner string
	// Dead is the token of an owner that is known to have died. There is no wait for that owner's lease to expire.
	Dead string
	// Name is the job's, or "".
	Name string
	// Retain is how many checkpoints to keep.
	Retain int
	// ReadOnly asks only to read the manifest, whoever owns it.
	ReadOnly bool
	// Waiting, if set, is called before a wait for the last owner's lease to expire.
	Waiting func()
	// Cluster is set by a cluster's supervisor of the job. The same cluster's earlier supervisors then count as dead.
	// Such an owner keeps no lock, since one that is frozen would keep the job from its successor.
	Cluster string
	// Fence is set along with Cluster. It fails unless this is still the cluster's supervisor of the job.
	// The writers of the manifest and of its documents may call it at the same time.
	Fence func(context.Context) error
}

func (c Claim) checkFence(ctx context.Context) error {
	if c.Fence == nil {
		return nil
	}
	return c.Fence(ctx)
}

// ownerMayLive reports whether only its lease can tell if a manifest's owner is dead. The caller holds the lock, unless that is nil.
func (c Claim) ownerMayLive(record *wire.Manifest, lock jobLock) bool {
	switch {
	case record.Owner == "", record.Owner == c.Dead:
		return false
	case record.Cluster != "":
		return record.Cluster != c.Cluster
	default:
		return lock == nil
	}
}

// lock takes the job's lock, unless the manifest is already this cluster's. The last supervisor may have frozen while it held the lock.
func (c Claim) lock(ctx context.Context, folder objstorage.Location) (jobLock, error) {
	if c.Cluster != "" {
		if record, _, err := readRecord(ctx, folder); err == nil && record.Cluster == c.Cluster {
			return nil, nil
		}
	}
	return lockJob(folder)
}

// Create starts the manifest of a new job.
func Create(ctx context.Context, folder objstorage.Location, claim Claim) (*Manifest, error) {
	if err := folder.MakePath(); err != nil {
		return nil, err
	}
	lock, err := lockJob(folder)
	if err != nil {
		return nil, err
	}
	return takeOwnership(ctx, folder, new(wire.Manifest), 0, claim, lock)
}

// Acquire takes over the manifest of a job that has ended or died. From then on
// its former owner can complete no checkpoint. It wraps ErrLive or fs.ErrNotExist.
func Acquire(ctx context.Context, folder objstorage.Location, claim Claim) (*Manifest, error) {
	if claim.ReadOnly {
		return Read(ctx, folder)
	}
	lock, err := claim.lock(ctx, folder)
	if err != nil {
		return nil, err
	}
	record, generation, err := readRecord(ctx, folder)
	if err == nil && claim.ownerMayLive(record, lock) {
		err = awaitExpiry(ctx, folder, claim)
	}
	if err != nil {
		lock.release()
		return nil, err
	}
	m, err := takeOwnership(ctx, folder, record, generation, claim, lock)
	if errors.Is(err, ErrLive) && claim.Cluster != "" { // the conflict may be with the last write of the cluster's previous supervisor
		return Acquire(ctx, folder, claim)
	}
	return m, err
}

// takeOwnership writes the claim's token into the manifest. It goes on for claimGrace after ctx ends, because an interrupted
// write can leave an owner whom nobody knows to be dead. No successor would then clear what the job has staged.
func takeOwnership(ctx context.Context, folder objstorage.Location, record *wire.Manifest, generation uint64, claim Claim, lock jobLock) (*Manifest, error) {
	ctx, cancel := withGrace(ctx, claimGrace)
	defer cancel()
	record.Owner = claim.Owner
	record.Cluster = claim.Cluster
	if claim.Cluster != "" {
		defer lock.release()
		lock = nil
	}
	m := &Manifest{folder: folder, claim: claim, ownership: newOwnership(lock), record: record, generation: generation}
	err := m.Save(ctx)
	if err == nil && lock == nil {
		err = manifestOf(folder).checkExclusive(ctx, m.generation, m.record)
		m.ownership.keepLease(folder, claim.Owner)
	}
	if err == nil {
		return m, nil
	}
	m.ownership.release()
	if errors.Is(err, ErrDeposed) {
		return nil, ErrLive
	}
	return nil, err
}

// withGrace returns a context that ends some time after its parent.
func withGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(parent)) })
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Deposed is closed once the manifest is known to have another owner.
func (m *Manifest) Deposed() <-chan struct{} { return m.ownership.lost }

// Close gives up the manifest, and records that its job has ended. If that cannot
// be written, the next owner waits as it would after a crash.
func (m *Manifest) Close(ctx context.Context) {
	m.ownership.dropLease(ctx)
	_ = m.update(ctx, func(r *wire.Manifest) { r.Owner = "" })
	m.ownership.release()
}

// ReadEnded is Read for a job that is proven to have ended. It returns nil for any other. Dead is as in a Claim.
func ReadEnded(ctx context.Context, folder objstorage.Location, dead string) *Manifest {
	if _, _, err := readRecord(ctx, folder); err != nil { // or the lock would make a file in a folder that is no job's
		return nil
	}
	lock, err := lockJob(folder)
	if err != nil {
		return nil
	}
	defer lock.release()
	m, err := Read(ctx, folder)
	if err != nil || (Claim{Dead: dead}).ownerMayLive(m.record, lock) {
		return nil
	}
	return m
}
