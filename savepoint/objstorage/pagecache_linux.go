package objstorage

import (
	"os"

	"golang.org/x/sys/unix"
)

// These are only hints. An error of the disk is left for Sync to find.

func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// uncache drops pages from the cache, except those that have yet to reach the disk.
func uncache(f *os.File, until int64) { _ = unix.Fadvise(int(f.Fd()), 0, until, unix.FADV_DONTNEED) }
