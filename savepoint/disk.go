package savepoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// disk is the storage of local and mounted file systems.
type disk struct{}

func (d disk) makeDir(path string) error {
	err := os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		if err = d.makeDir(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncParent(path)
}

func syncParent(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

type diskDraft struct {
	*renameio.PendingFile
	path string
}

func (disk) create(path string) (draft, error) {
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666))
	return diskDraft{f, path}, err
}

func (d diskDraft) publish() error {
	if err := d.Sync(); err != nil {
		return err
	}
	err := d.CloseAtomicallyReplace()
	if err == nil {
		err = syncParent(d.path)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
	}
	return nil
}

func (d diskDraft) discard() { _ = d.Cleanup() }

type diskFile struct {
	*os.File
	bytes int64
}

func (f diskFile) size() int64 { return f.bytes }

func (disk) open(path string) (file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	return diskFile{f, info.Size()}, err
}

func (disk) link(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	return syncParent(to)
}

func (disk) list(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (disk) remove(path string) error { return os.Remove(path) }

func (disk) lock(path string) (func(), error) {
	l := flock.New(path)
	if held, err := l.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, errLocked
	}
	return func() { _ = l.Unlock() }, nil
}
