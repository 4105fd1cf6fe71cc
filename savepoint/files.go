package savepoint

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// fileSystem is the system calls that disk makes, so that a test can crash at each.
// No change is durable until its file, or for a name its folder, has been synced.
type fileSystem interface {
	mkdir(path string) error
	create(path string) (syncWriter, error)
	open(path string) (readFile, error)
	size(path string) (int64, error)
	rename(from, to string) error
	link(from, to string) error
	remove(path string) error
	readDir(path string) ([]string, error)
	syncDir(path string) error
	// syncFile refuses a symbolic link.
	syncFile(path string) error
	lock(path string) (release func(), err error)
}

type readFile interface {
	io.ReadSeekCloser
	io.ReaderAt
}

type syncWriter interface {
	io.WriteCloser
	Sync() error
}

var localFiles fileSystem = osFiles{}

type osFiles struct{ passing bool }

func (osFiles) mkdir(path string) error      { return os.Mkdir(path, 0o777) }
func (osFiles) rename(from, to string) error { return os.Rename(from, to) }
func (osFiles) link(from, to string) error   { return os.Link(from, to) }
func (osFiles) remove(path string) error     { return os.Remove(path) }

func (o osFiles) create(path string) (syncWriter, error) {
	file, err := os.Create(path)
	return &osFile{file: file, passing: o.passing}, err
}

func (o osFiles) open(path string) (readFile, error) {
	file, err := os.Open(path)
	return &osFile{file: file, passing: o.passing}, err
}

func (osFiles) size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	return info.Size(), nil
}

func (osFiles) readDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFiles) syncDir(path string) error  { return syncPath(path, 0) }
func (osFiles) syncFile(path string) error { return syncPath(path, syscall.O_NOFOLLOW) }

func syncPath(path string, flags int) error {
	file, err := os.OpenFile(path, os.O_RDONLY|flags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (osFiles) lock(path string) (func(), error) {
	l := flock.New(path)
	if held, err := l.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, errLocked
	}
	return func() { _ = l.Unlock() }, nil
}
