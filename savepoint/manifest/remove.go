package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weir-io/weir/savepoint/objstorage"
)

// Remove deletes the manifest, the documents and the plugins of a job that has ended, and frees its name, if it has one.
// It calls removeCheckpoints once the manifest is gone, while it holds the job's lock. The folder stays if it holds anything else.
func Remove(ctx context.Context, job objstorage.Location, name string, claim Claim, removeCheckpoints func() error) error {
	if _, err := job.List(ctx); errors.Is(err, fs.ErrNotExist) {
		return freeName(ctx, job, name)
	} else if err != nil {
		return err
	}
	lock, err := lockJob(job)
	defer lock.release()
	if err == nil {
		err = checkRemovable(ctx, job, claim, lock)
	}
	if err != nil {
		return fmt.Errorf("cannot delete the checkpoints in %s: %w", job, err)
	}
	if err := freeName(ctx, job, name); err != nil {
		return err
	}
	// The manifest goes first: Document.Write relies on that.
	if err := job.Join(FolderName).RemoveFolderAndDrafts(ctx); err != nil {
		return err
	}
	err = errors.Join(
		removeCheckpoints(),
		History.register(job).folder.RemoveFolderAndDrafts(ctx),
		Events.register(job).folder.RemoveFolderAndDrafts(ctx),
		Plugins(job).Folder.RemoveFolderAndDrafts(ctx),
		job.Join(leaseFile).Remove(ctx),
		job.Join(lockFile).Remove(ctx),
	)
	job.RemoveDrafts(ctx, func(name string) bool { return name == leaseFile })
	_ = job.Remove(ctx) // it stays if it is not empty
	return err
}

// checkRemovable fails if the job has a live owner. A manifest that is missing or damaged names none.
func checkRemovable(ctx context.Context, job objstorage.Location, claim Claim, lock jobLock) error {
	record, _, err := readRecord(ctx, job)
	if objstorage.IgnoreMissing(err) != nil && !errors.Is(err, objstorage.ErrDamaged) {
		return err
	}
	if claim.ownerMayLive(record, lock) {
		if err := awaitExpiry(ctx, job, claim); err != nil {
			return err
		}
	}
	return claim.checkFence(ctx) // a later supervisor may have resumed the job
}
