package badgerdb

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// minFreeBytes leaves room for the flushes and compactions under way. Badger
// writes through memory maps, so a full disk would be a SIGBUS with no cause given.
const minFreeBytes = 64 << 20

func checkFreeSpace(dir string) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return fmt.Errorf("checking free space in %s: %w", dir, err)
	}
	if free := fs.Bavail * uint64(fs.Bsize); free < minFreeBytes {
		return fmt.Errorf("only %d MiB are free in %s; free some space, or choose another --work-dir", free>>20, dir)
	}
	return nil
}
