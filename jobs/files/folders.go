package files

import (
	"os"
	"sync"
)

const maxHeldFolders = 512

// heldFolders keeps folders open. An open handle is the only way to tell a folder that was deleted from one that is
// just unavailable, for example unmounted.
type heldFolders struct {
	mu   sync.Mutex
	open map[uint64]*os.File // by identity; nil once the attempt has ended
}

// hold opens a folder. If that fails it does nothing, and the folder will never be known to be deleted.
func (h *heldFolders) hold(identity uint64, path string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open == nil || h.open[identity] != nil || len(h.open) >= maxHeldFolders {
		return
	}
	if dir, err := openIdentity(path, identity); err == nil {
		h.open[identity] = dir.file
	}
}

func (h *heldFolders) isDeleted(identity uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open[identity] == nil {
		return false
	}
	st, err := statFile(h.open[identity])
	return err == nil && st.unlinked
}

func (h *heldFolders) releaseAllBut(needed map[uint64]bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for identity, dir := range h.open {
		if !needed[identity] {
			dir.Close()
			delete(h.open, identity)
		}
	}
}

func (h *heldFolders) releaseAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, dir := range h.open {
		dir.Close()
	}
	h.open = nil
}
