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
	// The margin is what a write must leave free, for Badger's flushes and for the job's own checkpoints,
	// which may share the disk. It is a quarter of the database's size, within these bounds.
	leastMargin = 2 << 20
	mostMargin  = 64 << 20
	// With less than tightBytes free, writes wait for sweeps, and a sweep does not wait for a file of the log to fill up.
	tightBytes = 256 << 20
)

// reserved is what the writes under way may take. A worker's databases share one disk.
var reserved atomic.Int64

// disk checks for room before each write. Badger writes through memory maps, so a full disk would be a SIGBUS with no cause given.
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

// reserve sets room aside until it is released, or returns a shortageError.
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
	if free >= bytes+mostMargin {
		return nil
	}
	used, _ := usage(d.dir)
	needed := bytes + min(max(used/4, leastMargin), mostMargin)
	if free < needed {
		return shortageError{dir: d.dir, used: used, needed: needed, free: free}
	}
	return nil
}

func (d *disk) isTight() bool { return d.lastFree.Load() < tightBytes }

// usage returns the space that a folder's files take, and that the largest takes. Badger's files are sparse.
func usage(dir string) (total, largest int64) {
	const blockBytes = 512
	entries, _ := os.ReadDir(dir) // a folder that cannot be read fails the write itself
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes := info.Sys().(*syscall.Stat_t).Blocks * blockBytes
			total += bytes
			largest = max(largest, bytes)
		}
	}
	return total, largest
}
