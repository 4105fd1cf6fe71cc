package objstorage

import (
	"context"
	"io"
)

// storage is what a Location needs of a disk or a bucket. Paths are absolute,
// with slashes. What does not exist gives fs.ErrNotExist.
type storage interface {
	// address returns a path as a user would write it.
	address(path string) string
	// makeDir makes a folder durably, unless it exists. Its parent must exist.
	makeDir(path string) error
	// create starts a file. If exclusive, publishing it fails with fs.ErrExist where there is one.
	create(ctx context.Context, path string, exclusive bool) (Draft, error)
	size(ctx context.Context, path string) (int64, error)
	// read streams a part of a file, which must lie within it.
	read(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error)
	// link gives a file a second name, durably, without its bytes passing through here.
	link(ctx context.Context, from, to string) error
	// list returns the files and folders in a folder, in order, but no drafts.
	list(ctx context.Context, dir string) ([]string, error)
	// remove deletes a file or an empty folder.
	remove(ctx context.Context, path string) error
	// syncDir makes the names in a folder, and their removal, durable.
	syncDir(path string) error
	// removeDrafts deletes what is left of the files in a folder that were never published.
	removeDrafts(ctx context.Context, dir string, chosen func(name string) bool) error
	// lock holds a file until it is released or the process ends. It fails with
	// ErrLocked if another does, and with errors.ErrUnsupported on a bucket.
	lock(path string) (release func(), err error)
}

// Draft is a file that appears whole and durable when it is published, or not at all.
type Draft interface {
	io.Writer
	// Publish wraps ErrUnknownOutcome if the file may have appeared in spite of the error.
	Publish() error
	// Discard does nothing after Publish.
	Discard()
}
