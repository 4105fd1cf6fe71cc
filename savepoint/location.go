// Package savepoint reads and writes snapshots, and judges whether a job can be
// restored from one. It is part of the engine and offered to no other program.
//
// A snapshot is a folder of runs, which hold keyed state, and a _metadata file,
// which describes them and holds all other state. The metadata is written last:
// without it there is no snapshot. A savepoint whose output has been committed
// also has a _committed marker. Every byte of every file is under a checksum,
// and no finished file is ever changed.
package savepoint

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// storage is all that snapshots ask of a file system. Paths are absolute, with slashes.
type storage interface {
	// makeDir makes a folder and its parents, durably.
	makeDir(path string) error
	create(path string) (draft, error)
	open(path string) (file, error)
	// link gives a file a second name without copying it, durably.
	link(from, to string) error
	list(dir string) ([]string, error)
	// remove deletes a file or an empty folder.
	remove(path string) error
	// lock holds a file until it is released or the process ends. It fails with errLocked if another does.
	lock(path string) (release func(), err error)
}

// draft is a file that appears whole and durable when it is published, or not at all.
type draft interface {
	io.Writer
	// publish wraps ErrUnknownOutcome if the file may have appeared in spite of the error.
	publish() error
	// discard does nothing after publish.
	discard()
}

type file interface {
	io.ReaderAt
	io.Closer
	size() int64
}

// ErrUnknownOutcome marks a failed write that may have taken effect all the same.
var ErrUnknownOutcome = errors.New("the outcome of the write is unknown")

var errLocked = errors.New("locked")

// Location is a file or folder of some storage.
type Location struct {
	storage storage
	path    string
}

// ParseLocation reads a path or a file:// URL.
func ParseLocation(text string) (Location, error) {
	if text == "" {
		return Location{}, errors.New("the location is empty")
	}
	name := text
	if scheme, _, found := strings.Cut(text, "://"); strings.HasPrefix(text, "file:/") {
		u, err := url.Parse(text)
		if err != nil {
			return Location{}, err
		}
		if u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
			return Location{}, fmt.Errorf("%s is not a local file URL; write file:///absolute/path, or a plain path", text)
		}
		name = u.Path
	} else if found && !strings.Contains(scheme, "/") {
		return Location{}, fmt.Errorf("%s: weir cannot use %s:// locations; give a path or a file:// URL", text, scheme)
	}
	absolute, err := filepath.Abs(name)
	return Location{storage: disk{}, path: absolute}, err
}

// Join returns the location of a name inside l.
func (l Location) Join(name string) Location { return Location{l.storage, path.Join(l.path, name)} }

// String returns l in a form that ParseLocation reads from any working folder.
func (l Location) String() string { return l.path }

func (l Location) parent() Location { return Location{l.storage, path.Dir(l.path)} }

func (l Location) write(content []byte) error {
	d, err := l.storage.create(l.path)
	if err != nil {
		return err
	}
	defer d.discard()
	if _, err := d.Write(content); err != nil {
		return err
	}
	return d.publish()
}

func (l Location) read(limit int64) ([]byte, error) {
	f, err := l.storage.open(l.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.size() > limit {
		return nil, damaged(l, "it has %d bytes, and the limit is %d", f.size(), limit)
	}
	content := make([]byte, f.size())
	_, err = io.ReadFull(io.NewSectionReader(f, 0, f.size()), content)
	return content, err
}

// removeFolder deletes a folder that holds only files.
func (l Location) removeFolder() error {
	names, err := l.storage.list(l.path)
	for _, name := range names {
		err = errors.Join(err, l.storage.remove(l.Join(name).path))
	}
	if err != nil {
		return err
	}
	return l.storage.remove(l.path)
}
