package pluginstore

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/weir-io/weir/savepoint/objstorage"
)

const jobStorage = "the folder of the job's checkpoints"

// Archive is the copies of one job's plugins that lie with its checkpoints, so that it can roll back in another home or cluster.
type Archive struct {
	Store Store
	JobID string
	Blobs objstorage.Blobs
}

// Add copies a plugin from the store, unless the archive has it whole.
func (a Archive) Add(ctx context.Context, hash string) error {
	file, err := a.Store.Fetch(ctx, a.JobID, hash)
	if err != nil {
		return err
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	return writeBlob(ctx, a.Blobs, hash, content)
}

// Ensure is Store.Has, but gives the store the archive's copy if it has none.
func (a Archive) Ensure(ctx context.Context, hash string) (file string, err error) {
	file, missing := a.Store.Has(ctx, a.JobID, hash)
	if !errors.Is(missing, ErrUnusable) {
		return file, missing
	}
	var content bytes.Buffer
	if err := readBlob(ctx, a.Blobs, jobStorage, hash, &content); errors.Is(err, ErrUnusable) {
		return "", missing
	} else if err != nil {
		return "", err
	}
	if err := a.Store.Put(ctx, a.JobID, hash, &content); err != nil {
		return "", err
	}
	return a.Store.Fetch(ctx, a.JobID, hash)
}

// Keep leaves the archive with just the plugins that are needed, as far as it or the store has them.
func (a Archive) Keep(ctx context.Context, needed []string) error {
	present, err := a.Blobs.Names(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, hash := range present {
		if !slices.Contains(needed, hash) {
			err = errors.Join(err, a.Blobs.Remove(ctx, hash))
		}
	}
	for _, hash := range needed {
		if slices.Contains(present, hash) {
			continue
		}
		if failed := a.Add(ctx, hash); !errors.Is(failed, ErrUnusable) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
