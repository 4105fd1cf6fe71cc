package actors

import (
	"io"
	"sync/atomic"

	"github.com/weir-io/weir/store"
)

// restoreProgress counts the entries of keyed state that a worker's subtasks restore.
type restoreProgress struct {
	stored   uint64 // in the whole snapshot
	restored atomic.Uint64
	// over stops the count, since stores go on reading the snapshot's tables while the job runs.
	over atomic.Bool
}

func (p *restoreProgress) add(entries uint64) {
	if !p.over.Load() {
		p.restored.Add(entries)
	}
}

// RestoreProgress returns how many entries this worker has restored, and how many the snapshot has. Any goroutine may call it.
func (a *Attempt) RestoreProgress() (restored, stored uint64) {
	return a.restoring.restored.Load(), a.restoring.stored
}

// countedFile is a table that is attached without being decoded. Its entries are estimated from the bytes that are read.
type countedFile struct {
	store.File
	progress       *restoreProgress
	entriesPerByte float64
}

func (f countedFile) NewReader() io.ReaderAt { return countedReader{f.File.NewReader(), f} }

type countedReader struct {
	reader io.ReaderAt
	file   countedFile
}

func (r countedReader) ReadAt(into []byte, offset int64) (int, error) {
	n, err := r.reader.ReadAt(into, offset)
	r.file.progress.add(uint64(float64(n) * r.file.entriesPerByte))
	return n, err
}
