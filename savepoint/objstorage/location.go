package objstorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
)

// Location is a file or folder on a disk or in a bucket. Locations can be compared.
type Location struct {
	resolver Resolver
	storage  storage
	path     string
}

// String returns l in a form that Parse reads from any working folder.
func (l Location) String() string {
	if l.storage == nil {
		return ""
	}
	return l.storage.address(l.path)
}

// Resolver returns the resolver that l came from. Use it for any location that is read from a file at l.
func (l Location) Resolver() Resolver { return l.resolver }

// Join returns the location of a name inside l.
func (l Location) Join(name string) Location {
	l.path = path.Join(l.path, name)
	return l
}

// Parent returns the folder that holds l. The root is its own parent.
func (l Location) Parent() Location { return l.Join("..") }

// Base returns the last name in the path.
func (l Location) Base() string { return path.Base(l.path) }

// OnDisk reports whether l is on a disk, and not in a bucket.
func (l Location) OnDisk() bool {
	_, isDisk := l.storage.(disk)
	return isDisk
}

// SameStorage reports whether two locations are in one file system, or in one bucket.
func (l Location) SameStorage(other Location) bool { return l.storage == other.storage }

// Lock holds a file until it is released or the process ends. It fails with
// ErrLocked if another holds it, and with errors.ErrUnsupported in a bucket.
func (l Location) Lock() (release func(), err error) { return l.storage.lock(l.path) }

// Size returns the size of a file.
func (l Location) Size(ctx context.Context) (int64, error) { return l.storage.size(ctx, l.path) }

// Read streams a part of a file, which must lie within it.
func (l Location) Read(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	return l.storage.read(ctx, l.path, offset, length)
}

// ReadRange returns a part of a file, which must lie within it. It takes one request in a bucket.
func (l Location) ReadRange(ctx context.Context, offset, length int64) ([]byte, error) {
	in, err := l.Read(ctx, offset, length)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content := make([]byte, length)
	if _, err := io.ReadFull(in, content); err != nil {
		return nil, fmt.Errorf("reading %s: %w", l, err)
	}
	return content, nil
}

// ReadAll returns a whole file. A file of more than limit bytes counts as damaged.
func (l Location) ReadAll(ctx context.Context, limit int64) ([]byte, error) {
	size, err := l.Size(ctx)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, l.Damaged("it has %d bytes, and the limit is %d", size, limit)
	}
	return l.ReadRange(ctx, 0, size)
}

// Open opens a file on a disk for reads at any offset. It fails with errors.ErrUnsupported in a bucket.
func (l Location) Open() (ReadableFile, error) {
	if d, isDisk := l.storage.(disk); isDisk {
		return d.files.Open(l.path)
	}
	return nil, errors.ErrUnsupported
}

// Create starts a file, which replaces any other at l when it is published.
func (l Location) Create(ctx context.Context) (Draft, error) {
	return l.storage.create(ctx, l.path, false)
}

// Write makes or replaces a file.
func (l Location) Write(ctx context.Context, content []byte) error {
	return l.write(ctx, false, copyFrom(bytes.NewReader(content)))
}

// WriteNew makes a file, or fails with fs.ErrExist if there is one.
func (l Location) WriteNew(ctx context.Context, content []byte) error {
	return l.write(ctx, true, copyFrom(bytes.NewReader(content)))
}

// WriteFrom makes or replaces a file with what fill writes.
func (l Location) WriteFrom(ctx context.Context, fill func(io.Writer) error) error {
	return l.write(ctx, false, fill)
}

func (l Location) write(ctx context.Context, exclusive bool, fill func(io.Writer) error) error {
	draft, err := l.storage.create(ctx, l.path, exclusive)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err := fill(draft); err != nil {
		return err
	}
	return draft.Publish()
}

func copyFrom(in io.Reader) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.Copy(out, in)
		return err
	}
}

// Link gives a file a second name, durably, without its bytes passing through this process.
// It fails with errors.ErrUnsupported if that name is in another storage.
func (l Location) Link(ctx context.Context, to Location) error {
	if !l.SameStorage(to) {
		return errors.ErrUnsupported
	}
	return l.storage.link(ctx, l.path, to.path)
}

// Remove deletes a file or an empty folder, if it is there.
func (l Location) Remove(ctx context.Context) error {
	return IgnoreMissing(l.storage.remove(ctx, l.path))
}

// RemoveFiles deletes several files, a few at a time.
func RemoveFiles(ctx context.Context, files []Location) error {
	return InParallel(ctx, files, func(ctx context.Context, file Location) error { return file.Remove(ctx) })
}
