package objstorage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// Blobs is a folder of files that are written whole, and whose names say what they hold.
// Plugins are kept in such folders. What is not there gives fs.ErrNotExist.
type Blobs struct{ Folder Location }

// Has returns nil if there is such a file.
func (b Blobs) Has(ctx context.Context, name string) error {
	_, err := b.Folder.Join(name).Size(ctx)
	return err
}

// Put stores a file, unless one has its name.
func (b Blobs) Put(ctx context.Context, name string, content io.Reader) error {
	file := b.Folder.Join(name)
	if err := b.Folder.MakePath(); err != nil {
		return err
	}
	err := file.write(ctx, true, copyFrom(content))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Get copies a file.
func (b Blobs) Get(ctx context.Context, name string, to io.Writer) error {
	file := b.Folder.Join(name)
	size, err := file.Size(ctx)
	if err != nil {
		return err
	}
	content, err := file.Read(ctx, 0, size)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}

// Names lists the files.
func (b Blobs) Names(ctx context.Context) ([]string, error) { return b.Folder.List(ctx) }

// Remove deletes a file, if it is there.
func (b Blobs) Remove(ctx context.Context, name string) error { return b.Folder.Join(name).Remove(ctx) }

// CheckFencing makes sure that the storage refuses to create a file twice even if no lock is held, as a cluster needs.
func (b Blobs) CheckFencing(ctx context.Context) error {
	probe := b.Folder.Join("_trial-" + randomName())
	if err := errors.Join(b.Folder.MakePath(), probe.WriteNew(ctx, nil)); err != nil {
		return err
	}
	defer func() { _ = probe.Remove(ctx) }()
	if probe.OnDisk() {
		second := b.Folder.Join(probe.Base() + "-link")
		defer func() { _ = second.Remove(ctx) }()
		if err := probe.Link(ctx, second); err != nil {
			return fmt.Errorf("it has no hard links, so two supervisors of a job could not be kept apart: %w", err)
		}
	}
	if err := probe.WriteNew(ctx, nil); !errors.Is(err, fs.ErrExist) {
		return errors.Join(err, errors.New("it ignores conditional writes (If-None-Match), so two supervisors of a job could not be kept apart"))
	}
	return nil
}
