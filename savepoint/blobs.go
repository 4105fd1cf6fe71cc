package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
)

// Blobs is a folder of files that are written whole, and whose names say what they hold.
// A cluster keeps its plugins and its mark in such folders. What is not there gives fs.ErrNotExist.
type Blobs struct{ Folder Location }

// Has returns nil if there is such a file.
func (b Blobs) Has(ctx context.Context, name string) error {
	_, err := b.Folder.storage.size(ctx, b.Folder.Join(name).path)
	return err
}

// Put stores a file, unless one has its name.
func (b Blobs) Put(ctx context.Context, name string, content io.Reader) error {
	file := b.Folder.Join(name)
	if err := b.Folder.makePath(); err != nil {
		return err
	}
	d, err := file.storage.create(ctx, file.path, true)
	if err != nil {
		return err
	}
	defer d.discard()
	if _, err := io.Copy(d, content); err != nil {
		return err
	}
	if err := d.publish(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Get copies a file.
func (b Blobs) Get(ctx context.Context, name string, to io.Writer) error {
	file := b.Folder.Join(name)
	size, err := file.storage.size(ctx, file.path)
	if err != nil {
		return err
	}
	content, err := file.storage.read(ctx, file.path, 0, size)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}

// Names lists the files.
func (b Blobs) Names(ctx context.Context) ([]string, error) { return b.Folder.list(ctx) }

// Remove deletes a file, if it is there.
func (b Blobs) Remove(ctx context.Context, name string) error { return b.Folder.Join(name).remove(ctx) }

// CheckFencing makes sure that the storage refuses to create a file twice even if no lock is held, as a cluster needs.
func (b Blobs) CheckFencing(ctx context.Context) error {
	trial := b.Folder.Join("_trial-" + unique())
	if err := errors.Join(b.Folder.makePath(), trial.write(ctx, nil, true)); err != nil {
		return err
	}
	defer func() { _ = trial.remove(ctx) }()
	if _, isDisk := trial.storage.(disk); isDisk {
		second := b.Folder.Join(filepath.Base(trial.path) + "-link")
		defer func() { _ = second.remove(ctx) }()
		if err := trial.storage.link(ctx, trial.path, second.path); err != nil {
			return fmt.Errorf("it has no hard links, so two leaders could not be kept apart: %w", err)
		}
	}
	if err := trial.write(ctx, nil, true); !errors.Is(err, fs.ErrExist) {
		return errors.Join(err, errors.New("it ignores conditional writes (If-None-Match), so two leaders could not be kept apart"))
	}
	return nil
}

// CheckShared makes sure that this host sees the ledger in which a job's attempt was begun, and not a folder of the same name.
func CheckShared(ctx context.Context, job Location, attempt uint64) error {
	record, _, err := readLedger(ctx, job)
	if errors.Is(err, fs.ErrNotExist) || err == nil && record.Attempt < attempt {
		return fmt.Errorf("%s is not the folder that the leader sees there; a job's checkpoints need storage that every node shares", job)
	}
	return err
}
