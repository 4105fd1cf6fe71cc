package badgerdb

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// The folder need not be durable, but what waits to be written must stay small. Otherwise a disk takes a second
// or more for the next sync. Reads stop while Badger syncs a full file, and records stop while a sink syncs its own.
const (
	// The log is synced in the background once it has writebackBytes that are not, and writes wait at maxUnsyncedBytes.
	writebackBytes   = 16 << 20
	maxUnsyncedBytes = 48 << 20
)

// writeback sends a database's log to the disk as it is written.
type writeback struct {
	unsynced atomic.Int64
	syncing  sync.Mutex
	pending  sync.WaitGroup
}

// paceWrites counts bytes that have been written, and waits if the disk has fallen behind.
func (d *DB) paceWrites(bytes int) {
	w := &d.writeback
	switch unsynced := w.unsynced.Add(int64(bytes)); {
	case unsynced >= maxUnsyncedBytes:
		w.syncing.Lock()
		d.syncAndUnlock()
	case unsynced >= writebackBytes && w.syncing.TryLock():
		w.pending.Go(d.syncAndUnlock)
	}
}

func (d *DB) syncAndUnlock() {
	w := &d.writeback
	defer w.syncing.Unlock()
	bytes := w.unsynced.Load()
	if bytes < writebackBytes { // another has synced meanwhile
		return
	}
	if err := d.badger.Sync(); err != nil {
		d.failure.Store(new(fmt.Errorf("writing working state in %s: %w", d.disk.dir, err)))
	}
	w.unsynced.Add(-bytes)
}
