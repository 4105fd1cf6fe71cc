package files

import (
	"io"
	"os"
	"time"
)

// heldFile is a prepared file that its worker keeps open until the commit. If a consumer
// empties the folder meanwhile, dot files included, the worker stages the file again from it.
type heldFile struct {
	file *os.File
	// modified is the file's modification time when it was staged. Another process changes that time before it
	// publishes the file.
	modified time.Time
}

// stage makes an open file durable under a transaction's staged name.
func (h *heldFile) stage(t transaction) error {
	if err := h.file.Sync(); err != nil {
		return err
	}
	if err := h.noteTime(); err != nil {
		return err
	}
	if err := os.Rename(h.file.Name(), t.stagedPath()); err != nil {
		return err
	}
	return syncFolder(t.Folder)
}

func (h *heldFile) noteTime() error {
	info, err := h.file.Stat()
	if err == nil {
		h.modified = info.ModTime()
	}
	return err
}

// stageCopy stages a copy of the file, and holds the copy from then on.
func (h *heldFile) stageCopy(t transaction, w writer) error {
	copied, err := createIn(t.Folder, stagedFile.name(w, "copy"))
	if err != nil {
		return err
	}
	if _, err := io.Copy(copied, io.NewSectionReader(h.file, 0, t.Size)); err != nil {
		discard(copied)
		return err
	}
	h.close()
	h.file = copied
	return h.stage(t)
}

// isUnpublished reports whether the file is still open, and no other process has begun to publish it. h may be nil.
func (h *heldFile) isUnpublished() bool {
	if h == nil {
		return false
	}
	info, err := h.file.Stat()
	return err == nil && info.ModTime().Equal(h.modified)
}

// close closes the file, and may be called more than once. Its error does not matter, since the file has been synced or
// is no longer needed.
func (h *heldFile) close() { _ = h.file.Close() }

// discard closes and deletes a file that was never staged. If that fails, the next attempt deletes it.
func discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}
