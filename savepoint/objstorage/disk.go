package objstorage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// disk is the storage of local and mounted file systems.
type disk struct{ files FileSystem }

// A draft of NAME is .NAME.draft until it is published. Several writers may create an exclusive file at once, so its draft is .NAME.RANDOM.draft.
const draftSuffix = ".draft"

func targetOfDraft(name string) (string, bool) {
	name, hidden := strings.CutPrefix(name, ".")
	name, isDraft := strings.CutSuffix(name, draftSuffix)
	return name, hidden && isDraft
}

func (disk) address(path string) string { return path }

func (d disk) makeDir(path string) error {
	err := d.files.Mkdir(path)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err = d.files.SyncDir(filepath.Dir(path)); err != nil {
		_ = d.files.Remove(path) // otherwise the next call would assume that it is durable
	}
	return err
}

type diskDraft struct {
	WritableFile
	files               FileSystem
	temporary, path     string
	exclusive, finished bool
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

func (d disk) create(_ context.Context, path string, exclusive bool) (Draft, error) {
	name := filepath.Base(path)
	if exclusive {
		name += "." + randomName()
	}
	temporary := filepath.Join(filepath.Dir(path), "."+name+draftSuffix)
	file, err := d.files.Create(temporary)
	return &diskDraft{WritableFile: file, files: d.files, temporary: temporary, path: path, exclusive: exclusive}, err
}

func (d *diskDraft) Publish() error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	err := d.rename()
	if errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "create", Path: d.path, Err: fs.ErrExist}
	}
	if err == nil {
		d.finished = true
		err = d.files.SyncDir(filepath.Dir(d.path))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
	}
	return nil
}

// rename makes an exclusive file by a link, which fails if another has come first.
// Where there are no links, it leaves that to the caller's lock.
func (d *diskDraft) rename() error {
	if !d.exclusive {
		return d.files.Rename(d.temporary, d.path)
	}
	switch err := d.files.Link(d.temporary, d.path); {
	case err == nil:
		_ = d.files.Remove(d.temporary) // if this fails, RemoveDrafts deletes it later
		return nil
	case !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission):
		return err
	}
	if _, err := d.files.Size(d.path); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return d.files.Rename(d.temporary, d.path)
}

func (d *diskDraft) Discard() {
	if !d.finished {
		_ = d.Close()
		_ = d.files.Remove(d.temporary)
		d.finished = true
	}
}

func (d disk) size(_ context.Context, path string) (int64, error) { return d.files.Size(path) }

// diskReader ends a long copy when its context does.
type diskReader struct {
	io.Closer
	part      io.Reader
	cancelled func() error
}

func (r diskReader) Read(into []byte) (int, error) {
	if err := r.cancelled(); err != nil {
		return 0, err
	}
	return r.part.Read(into)
}

func (d disk) read(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	file, err := d.files.Open(path)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return diskReader{file, io.LimitReader(file, length), func() error { return context.Cause(ctx) }}, nil
}

// link syncs the file first, since another program may just have copied it there. It refuses
// a symbolic link, whose second name would still depend on what that points at.
func (d disk) link(_ context.Context, from, to string) error {
	if err := d.files.SyncFile(from); err != nil {
		return err
	}
	if err := d.files.Link(from, to); err != nil {
		return err
	}
	return d.files.SyncDir(filepath.Dir(to))
}

func (d disk) list(_ context.Context, dir string) ([]string, error) {
	names, err := d.files.ReadDir(dir)
	return slices.DeleteFunc(names, func(name string) bool {
		_, isDraft := targetOfDraft(name)
		return isDraft
	}), err
}

func (d disk) remove(_ context.Context, path string) error { return d.files.Remove(path) }

func (d disk) syncDir(path string) error { return d.files.SyncDir(path) }

func (d disk) removeDrafts(_ context.Context, dir string, chosen func(string) bool) error {
	names, err := d.files.ReadDir(dir)
	err = IgnoreMissing(err)
	for _, name := range names {
		if target, isDraft := targetOfDraft(name); isDraft && chosen(target) {
			err = errors.Join(err, IgnoreMissing(d.files.Remove(filepath.Join(dir, name))))
		}
	}
	return err
}

func (d disk) lock(path string) (func(), error) { return d.files.Lock(path) }
