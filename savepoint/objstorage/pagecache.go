package objstorage

import "os"

// Uncached returns a location whose bytes are not going to be read again soon. They are kept out of the page
// cache, where they would push out working state. Taking fresh pages for them also cost more than the rest of a copy.
func (l Location) Uncached() Location {
	if l.storage == (disk{osFiles{}}) {
		l.storage = disk{osFiles{uncached: true}}
	}
	return l
}

// DropFromCache has the next read of a file come from the disk, where alone rot can be seen.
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

// osFile is read or written from its start on.
type osFile struct {
	file     *os.File
	uncached bool
	at, done int64
}

// Write sends a large file to the disk as it goes, so that Sync has little left to wait for.
func (f *osFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if f.at += int64(n); f.at-f.done >= 2*cacheStep {
		startWriteback(f.file, f.done, cacheStep)
		f.passed()
	}
	return n, err
}

func (f *osFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if f.at += int64(n); f.at-f.done >= cacheStep {
		f.passed()
	}
	return n, err
}

func (f *osFile) passed() {
	if f.done += cacheStep; f.uncached {
		uncache(f.file, f.done)
	}
}

func (f *osFile) ReadAt(p []byte, offset int64) (int, error)   { return f.file.ReadAt(p, offset) }
func (f *osFile) Seek(offset int64, whence int) (int64, error) { return f.file.Seek(offset, whence) }
func (f *osFile) Sync() error                                  { return f.file.Sync() }
func (f *osFile) Close() error                                 { return f.file.Close() }
