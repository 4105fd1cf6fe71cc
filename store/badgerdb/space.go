package badgerdb

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// The margin is the space that a write must leave free, for Badger's flushes and for the job's checkpoints, which
	// may share the disk. It is a quarter of the database's size, within these limits.
	minMargin = 2 << 20
	maxMargin = 64 << 20
	// With less than lowSpaceBytes free, writes wait for the GC, and the GC does not wait for a log file to fill up.
	lowSpaceBytes = 256 << 20
)

// reserved is the disk space that the writes in progress may take. It is global because a worker's databases share one
// disk.
var reserved atomic.Int64

// disk checks for free space before each write. Badger writes through memory maps, so a full disk would otherwise cause
// a SIGBUS with no explanation.
type disk struct {
	dir      string
	measure  func(dir string) (free int64, err error)
	lastFree atomic.Int64
}

func freeBytes(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, fmt.Errorf("checking free space in %s: %w", dir, err)
	}
	return int64(fs.Bavail) * int64(fs.Bsize), nil //nolint:unconvert // the types differ between systems
}

// shortageError says that the disk has no room for a write.
type shortageError struct {
	dir                string
	used, needed, free int64
}

func (e shortageError) Error() string {
	const mib = 1 << 20
	return fmt.Sprintf("the disk of %s has %.1f MiB free, and the job's state there needs %.1f MiB beyond the %.1f MiB that it has; "+
		"free some space, or choose another --work-dir", e.dir, float64(e.free)/mib, float64(e.needed)/mib, float64(e.used)/mib)
}

func isShortage(err error) bool {
	_, short := errors.AsType[shortageError](err)
	return short
}

// reserve sets disk space aside until release is called. It returns a shortageError if there is too little.
func (d *disk) reserve(bytes int64) (release func(), err error) {
	release = func() { reserved.Add(-bytes) }
	if err := d.checkRoom(reserved.Add(bytes)); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (d *disk) checkRoom(bytes int64) error {
	free, err := d.measure(d.dir)
	if err != nil {
		return err
	}
	d.lastFree.Store(free)
	if free >= bytes+maxMargin {
		return nil
	}
	used, _ := usage(d.dir)
	needed := bytes + min(max(used/4, minMargin), maxMargin)
	if free < needed {
		return shortageError{dir: d.dir, used: used, needed: needed, free: free}
	}
	return nil
}

func (d *disk) isLow() bool { return d.lastFree.Load() < lowSpaceBytes }

// usage returns the disk space of all the files in a folder, and of the largest. It counts blocks, since Badger's files
// are sparse.
func usage(dir string) (total, largest int64) {
	const blockBytes = 512
	entries, _ := os.ReadDir(dir) // if the folder cannot be read, the write itself will fail
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes := info.Sys().(*syscall.Stat_t).Blocks * blockBytes
			total += bytes
			largest = max(largest, bytes)
		}
	}
	return total, largest
}
