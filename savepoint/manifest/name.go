package manifest

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/objstorage"
)

const namesFolder = "_names"

// Name is a job's lasting identity under a location of checkpoints, as it was when it was read.
type Name struct {
	// JobID is the job that has it, or "".
	JobID      string
	register   register
	generation uint64
}

// ReadName finds out which job has a name. If the name's file is damaged it also returns a Name, whose Give replaces the file.
func ReadName(ctx context.Context, checkpoints objstorage.Location, name string) (*Name, error) {
	versions := register{checkpoints.Join(namesFolder).Join(url.QueryEscape(name) + ".name"), envelope.Name}
	var record wire.Name
	generation, err := versions.read(ctx, &record)
	if err == nil && !isJobID(record.JobId) {
		return nil, versions.file(generation).Damaged("%q is not the id of a job", record.JobId)
	}
	return &Name{JobID: record.JobId, register: versions, generation: generation}, objstorage.IgnoreMissing(err)
}

// Sync makes the name durable as it was read. Whoever gave it may have died between the write and the sync.
// A job that is resumed needs that, or after a power failure the same command would start it anew.
func (n *Name) Sync() error { return n.register.folder.SyncDir() }

func isJobID(id string) bool {
	for _, digit := range id {
		if (digit < '0' || digit > '9') && (digit < 'a' || digit > 'f') {
			return false
		}
	}
	return id != ""
}

// Give passes the name to a job. It wraps ErrLive if another has taken it since it
// was read, and objstorage.ErrUnknownOutcome if the job may have it in spite of the error.
func (n *Name) Give(ctx context.Context, jobID string) error {
	if err := n.register.folder.MakePath(); err != nil {
		return err
	}
	lock, err := lockJob(n.register.folder)
	if err != nil {
		return err
	}
	defer lock.release()
	if err := n.register.write(ctx, n.generation, &wire.Name{JobId: jobID}); errors.Is(err, errRemoved) {
		return nil
	} else if !errors.Is(err, errConflict) {
		return err
	}
	var record wire.Name
	if _, err := n.register.read(ctx, &record); err != nil {
		return objstorage.UnknownOutcome(err)
	}
	if record.JobId != jobID {
		return fmt.Errorf("%w: job %s took the name meanwhile", ErrLive, record.JobId)
	}
	return nil
}

// RepairName writes the job's name again if its file is damaged, and returns the damage that it has repaired, if any.
// That is safe because no other job can have the name of one that runs. Any goroutine may call it.
func (m *Manifest) RepairName(ctx context.Context) (repaired error) {
	if m.claim.Name == "" || !m.ownership.held() {
		return nil
	}
	name, damage := ReadName(ctx, m.folder.Parent(), m.claim.Name)
	if name != nil && errors.Is(damage, objstorage.ErrDamaged) && name.Give(ctx, m.folder.Base()) == nil {
		return damage
	}
	return nil
}

// freeName deletes a name if the job in a folder still has it. It leaves one that is damaged, which may be another job's.
func freeName(ctx context.Context, job objstorage.Location, name string) error {
	if name == "" {
		return nil
	}
	n, err := ReadName(ctx, job.Parent(), name)
	if errors.Is(err, objstorage.ErrDamaged) {
		return nil
	}
	if err != nil || n.JobID != job.Base() {
		return err
	}
	return n.register.folder.RemoveFolderAndDrafts(ctx)
}
