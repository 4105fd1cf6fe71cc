// Package memfs is an objstorage.FileSystem in memory, for tests and the simulator.
// It fails on demand, and at a reboot it forgets what was not synced.
package memfs

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/weir-io/weir/savepoint/objstorage"
)

// FS is one disk. It is safe for concurrent use.
type FS struct {
	mu     sync.Mutex
	root   *inode
	locked map[string]bool
	writes int
	at     int
	fault  Fault
}

// Fault is what goes wrong with one write.
type Fault string

// After a Crash every call fails until the reboot.
const (
	Crash        Fault = "crash"
	Refusal      Fault = "refusal"
	LostResponse Fault = "error after the effect"
)

// ErrInjected is the error of a call that meets a fault.
var ErrInjected = errors.New("input/output error")

// inode is a folder if it has entries.
type inode struct {
	entries, syncedEntries map[string]*inode
	content                []byte
	synced                 int
}

func newFolder() *inode {
	return &inode{entries: map[string]*inode{}, syncedEntries: map[string]*inode{}}
}

// New returns an empty disk.
func New() *FS { return &FS{root: newFolder(), locked: map[string]bool{}} }

// FailAt arranges a fault for one write. The next write has the number 1. Each call that changes or syncs something is a write.
func (m *FS) FailAt(write int, fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes = 0
	m.at = write
	m.fault = fault
}

// Struck reports whether the fault has come.
func (m *FS) Struck() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writes >= m.at
}

// Reboot keeps each change that was not synced with some probability, and lets no more faults come.
func (m *FS) Reboot(random *rand.Rand, kept float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.root.reboot(random, kept)
	m.locked = map[string]bool{}
	m.fault = ""
}

func (n *inode) reboot(random *rand.Rand, kept float64) {
	if n.entries == nil {
		if random.Float64() >= kept {
			n.content = n.content[:n.synced+random.IntN(len(n.content)-n.synced+1)]
		}
		n.content = slices.Clip(n.content)
		n.synced = len(n.content)
		return
	}
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(n.entries)), maps.Keys(n.syncedEntries)))) {
		if random.Float64() >= kept {
			n.entries[name] = n.syncedEntries[name]
		}
		if n.entries[name] == nil {
			delete(n.entries, name)
		} else {
			n.entries[name].reboot(random, kept)
		}
	}
	n.syncedEntries = maps.Clone(n.entries)
}

// Files lists every file under a folder.
func (m *FS) Files(dir string) (files []string) {
	names, _ := m.ReadDir(dir)
	for _, name := range names {
		if _, err := m.ReadDir(path.Join(dir, name)); err == nil {
			files = append(files, m.Files(path.Join(dir, name))...)
		} else {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

func (m *FS) find(name string) (*inode, error) {
	n := m.root
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		n = n.entries[part]
		if n == nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
	}
	return n, nil
}

// read calls use with the inode at a path.
func (m *FS) read(name string, use func(*inode) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fault == Crash && m.writes >= m.at {
		return ErrInjected
	}
	n, err := m.find(name)
	if err != nil {
		return err
	}
	return use(n)
}

// write calls change with the inode at a path, and counts that as one write.
func (m *FS) write(name string, change func(*inode) error) error {
	return m.read(name, func(n *inode) error {
		m.writes++
		if m.writes != m.at || m.fault == "" {
			return change(n)
		}
		if m.fault == LostResponse {
			_ = change(n)
		}
		return ErrInjected
	})
}

func (m *FS) add(name string, n *inode) error {
	return m.write(path.Dir(name), func(dir *inode) error {
		if dir.entries[path.Base(name)] != nil {
			return fs.ErrExist
		}
		dir.entries[path.Base(name)] = n
		return nil
	})
}

// Mkdir implements objstorage.FileSystem.
func (m *FS) Mkdir(name string) error {
	if m.read(name, func(*inode) error { return nil }) == nil {
		return fs.ErrExist
	}
	return m.add(name, newFolder())
}

type memFile struct {
	*inode
	fs *FS
}

// Create implements objstorage.FileSystem.
func (m *FS) Create(name string) (objstorage.WritableFile, error) {
	f := memFile{new(inode), m}
	return f, m.write(path.Dir(name), func(dir *inode) error {
		dir.entries[path.Base(name)] = f.inode
		return nil
	})
}

func (f memFile) Write(p []byte) (int, error) {
	return len(p), f.fs.write("/", func(*inode) error {
		f.content = append(f.content, p...)
		return nil
	})
}

func (f memFile) Sync() error {
	return f.fs.write("/", func(*inode) error {
		f.synced = len(f.content)
		return nil
	})
}

func (memFile) Close() error { return nil }

type memReader struct{ *bytes.Reader }

func (memReader) Close() error { return nil }

// Open implements objstorage.FileSystem.
func (m *FS) Open(name string) (r objstorage.ReadableFile, err error) {
	err = m.read(name, func(n *inode) error {
		r = memReader{bytes.NewReader(n.content)}
		return nil
	})
	return r, err
}

// Size implements objstorage.FileSystem.
func (m *FS) Size(name string) (size int64, err error) {
	err = m.read(name, func(n *inode) error {
		size = int64(len(n.content))
		return nil
	})
	return size, err
}

// Rename implements objstorage.FileSystem, which renames only within a folder.
func (m *FS) Rename(from, to string) error {
	return m.write(path.Dir(from), func(dir *inode) error {
		n := dir.entries[path.Base(from)]
		if n == nil {
			return fs.ErrNotExist
		}
		delete(dir.entries, path.Base(from))
		dir.entries[path.Base(to)] = n
		return nil
	})
}

// Link implements objstorage.FileSystem.
func (m *FS) Link(from, to string) error {
	var target *inode
	if err := m.read(from, func(n *inode) error {
		target = n
		return nil
	}); err != nil {
		return err
	}
	return m.add(to, target)
}

// Remove implements objstorage.FileSystem.
func (m *FS) Remove(name string) error {
	return m.write(name, func(n *inode) error {
		if len(n.entries) > 0 {
			return errors.New("directory not empty")
		}
		dir, err := m.find(path.Dir(name))
		delete(dir.entries, path.Base(name))
		return err
	})
}

// ReadDir implements objstorage.FileSystem.
func (m *FS) ReadDir(name string) (names []string, err error) {
	err = m.read(name, func(n *inode) error {
		names = slices.Sorted(maps.Keys(n.entries))
		if n.entries == nil {
			return errors.New("not a directory")
		}
		return nil
	})
	return names, err
}

// SyncDir implements objstorage.FileSystem.
func (m *FS) SyncDir(name string) error {
	return m.write(name, func(n *inode) error {
		n.syncedEntries = maps.Clone(n.entries)
		return nil
	})
}

// Lock implements objstorage.FileSystem.
func (m *FS) Lock(name string) (release func(), err error) {
	var locked map[string]bool // those of one boot
	err = m.read(path.Dir(name), func(*inode) error {
		locked = m.locked
		if locked[name] {
			return objstorage.ErrLocked
		}
		locked[name] = true
		return nil
	})
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(locked, name)
	}, err
}

// SyncFile implements objstorage.FileSystem.
func (m *FS) SyncFile(name string) error {
	return m.write(name, func(n *inode) error {
		n.synced = len(n.content)
		return nil
	})
}

// Flip inverts one bit of a file, under all its names and for all who have it open.
func (m *FS) Flip(name string, bit int64) error {
	return m.read(name, func(n *inode) error {
		n.content[bit/8] ^= 1 << (bit % 8)
		return nil
	})
}
