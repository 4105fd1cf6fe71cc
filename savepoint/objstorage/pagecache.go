package objstorage

import "os"

// Uncached returns a location whose bytes are kept out of the page cache. It is for files that will not be read again soon.
// They would push out working state, and allocating their pages costs more than the rest of a copy.
func (l Location) Uncached() Location {
	if l.storage == (disk{osFiles{}}) {
		l.storage = disk{osFiles{uncached: true}}
	}
	return l
}

// DropFromCache makes the next read of a file come from the disk, so that it finds damage there.
func (l Location) DropFromCache() {
	if l.storage != (disk{osFiles{}}) {
		return
	}
	if file, err := os.Open(l.path); err == nil {
		uncache(file, 0)
		_ = file.Close()
	}
}

const cacheStep = 8 << 20

// osFile is read or written in order. It gives the kernel its hints in steps of cacheStep.
type osFile struct {
	file     *os.File
	uncached bool
	at       int64 // the bytes read or written so far
	done     int64 // the end of the last step
}

// Write sends a large file to the disk as it goes, so that Sync has little left to wait for.
func (f *osFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	f.at += int64(n)
	if f.at-f.done >= 2*cacheStep {
		startWriteback(f.file, f.done, cacheStep)
		f.finishStep()
	}
	return n, err
}

func (f *osFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	f.at += int64(n)
	if f.at-f.done >= cacheStep {
		f.finishStep()
	}
	return n, err
}

func (f *osFile) finishStep() {
	f.done += cacheStep
	if f.uncached {
		uncache(f.file, f.done)
	}
}

func (f *osFile) ReadAt(p []byte, offset int64) (int, error)   { return f.file.ReadAt(p, offset) }
func (f *osFile) Seek(offset int64, whence int) (int64, error) { return f.file.Seek(offset, whence) }
func (f *osFile) Sync() error                                  { return f.file.Sync() }
func (f *osFile) Close() error                                 { return f.file.Close() }
