package logs

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"
)

// A log is begun anew once it has fileBytes, and so many old files are kept beside it.
const (
	fileBytes = 10 << 20
	filesKept = 3
)

// File is a log that is being written. One goroutine uses it at a time.
// It stands in for lumberjack, each of whose logs leaves a goroutine behind.
type File struct {
	path string
	open *os.File // nil if a rotation could not make it
	size int64
}

// Open appends to a log. Should this process crash, its last words go to the log that was opened last.
func Open(path string) (*File, error) {
	f := &File{path: path}
	if err := f.reopen(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) reopen() (err error) {
	if f.open, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	if info, err := f.open.Stat(); err == nil {
		f.size = info.Size()
	}
	_ = debug.SetCrashOutput(f.open, debug.CrashOptions{})
	return nil
}

// Write takes whole lines, and keeps them in one file.
func (f *File) Write(lines []byte) (int, error) {
	if f.size > 0 && f.size+int64(len(lines)) > fileBytes {
		f.rotate()
	}
	if f.open == nil {
		if err := f.reopen(); err != nil {
			return 0, err
		}
	}
	n, err := f.open.Write(lines)
	f.size += int64(n)
	return n, err
}

// rotate leaves what fails to the next write.
func (f *File) rotate() {
	_ = f.Close()
	_ = os.Rename(f.path, f.path+time.Now().UTC().Format("-2006-01-02T15-04-05.000000"))
	f.open = nil
	f.size = 0
	old, _ := rotated(f.path)
	for _, name := range old[:max(len(old)-filesKept, 0)] {
		_ = os.Remove(name)
	}
}

// Close ends the writing.
func (f *File) Close() error { return f.open.Close() }

// rotated returns a log's old files, oldest first.
func rotated(path string) (names []string, err error) {
	siblings, err := os.ReadDir(filepath.Dir(path))
	for _, sibling := range siblings {
		if strings.HasPrefix(sibling.Name(), filepath.Base(path)+"-") {
			names = append(names, filepath.Join(filepath.Dir(path), sibling.Name()))
		}
	}
	return names, err
}
