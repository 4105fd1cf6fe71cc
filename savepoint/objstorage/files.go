package objstorage

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// FileSystem is the system calls that reach a disk, so that a test or a simulator can make each of them fail.
// No change is durable until its file, or for a name its folder, has been synced. Paths are absolute.
// An implementation must be safe for concurrent use, and comparable, since locations are compared.
type FileSystem interface {
	Mkdir(path string) error
	Create(path string) (WritableFile, error)
	Open(path string) (ReadableFile, error)
	Size(path string) (int64, error)
	Rename(from, to string) error
	Link(from, to string) error
	Remove(path string) error
	// ReadDir returns the names in a folder, in order.
	ReadDir(path string) ([]string, error)
	SyncDir(path string) error
	// SyncFile refuses a symbolic link.
	SyncFile(path string) error
	// Lock holds a file until it is released or the process ends. It fails with ErrLocked if another holds it.
	Lock(path string) (release func(), err error)
}

// ReadableFile is a file that is open for reading.
type ReadableFile interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// WritableFile is a new file that is open for writing.
type WritableFile interface {
	io.WriteCloser
	Sync() error
}

// osFiles is the real disk.
type osFiles struct{ uncached bool }

func (osFiles) Mkdir(path string) error      { return os.Mkdir(path, 0o777) }
func (osFiles) Rename(from, to string) error { return os.Rename(from, to) }
func (osFiles) Link(from, to string) error   { return os.Link(from, to) }
func (osFiles) Remove(path string) error     { return os.Remove(path) }

func (o osFiles) Create(path string) (WritableFile, error) {
	file, err := os.Create(path)
	return &osFile{file: file, uncached: o.uncached}, err
}

func (o osFiles) Open(path string) (ReadableFile, error) {
	file, err := os.Open(path)
	return &osFile{file: file, uncached: o.uncached}, err
}

func (osFiles) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	return info.Size(), nil
}

func (osFiles) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFiles) SyncDir(path string) error  { return syncPath(path, 0) }
func (osFiles) SyncFile(path string) error { return syncPath(path, syscall.O_NOFOLLOW) }

func syncPath(path string, flags int) error {
	file, err := os.OpenFile(path, os.O_RDONLY|flags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (osFiles) Lock(path string) (func(), error) {
	l := flock.New(path)
	if held, err := l.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, ErrLocked
	}
	return func() { _ = l.Unlock() }, nil
}
