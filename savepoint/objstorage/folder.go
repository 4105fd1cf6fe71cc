package objstorage

import (
	"context"
	"errors"
	"io/fs"
)

// A bucket has no folders. There, making or syncing one does nothing, and one exists while it holds a file.

// MakeDirInParent makes a folder durably, unless it exists. It fails with fs.ErrNotExist if its parent does not.
func (l Location) MakeDirInParent() error { return l.storage.makeDir(l.path) }

// MakeDir makes a folder and any missing parents, durably.
func (l Location) MakeDir() error {
	err := l.MakeDirInParent()
	if !errors.Is(err, fs.ErrNotExist) || l.Parent() == l {
		return err
	}
	if err := l.Parent().MakeDir(); err != nil {
		return err
	}
	return l.MakeDirInParent()
}

// MakePath is MakeDir that also syncs every folder above l, since another program may have made them and not synced them.
func (l Location) MakePath() error {
	if err := l.MakeDir(); err != nil {
		return err
	}
	for ; l.Parent() != l; l = l.Parent() {
		_ = l.Parent().SyncDir() // it may be read-only, or not ours to open
	}
	return nil
}

// SyncDir makes the names in a folder, and their removal, durable.
func (l Location) SyncDir() error { return l.storage.syncDir(l.path) }

// List returns the names of the files and folders in a folder, in order. It leaves out drafts.
func (l Location) List(ctx context.Context) ([]string, error) { return l.storage.list(ctx, l.path) }

// RemoveDrafts deletes what interrupted writes of the chosen files have left in a folder.
// It reports no error, since a bucket may not allow it and no reader sees a draft.
func (l Location) RemoveDrafts(ctx context.Context, chosen func(name string) bool) {
	_ = l.storage.removeDrafts(ctx, l.path, chosen)
}

// RemoveFolder deletes a folder that holds only files, if it is there.
func (l Location) RemoveFolder(ctx context.Context) error {
	names, err := l.List(ctx)
	if IgnoreMissing(err) != nil {
		return err
	}
	files := make([]Location, len(names))
	for i, name := range names {
		files[i] = l.Join(name)
	}
	if err := RemoveFiles(ctx, files); err != nil {
		return err
	}
	return l.Remove(ctx)
}

// RemoveFolderAndDrafts is RemoveFolder for a folder in which a write may have been interrupted.
func (l Location) RemoveFolderAndDrafts(ctx context.Context) error {
	l.RemoveDrafts(ctx, func(string) bool { return true })
	return l.RemoveFolder(ctx)
}
