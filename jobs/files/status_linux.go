package files

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func statPath(path string) (status, error) { return statx(unix.AT_FDCWD, path, 0, path) }

func statFile(f *os.File) (status, error) {
	return statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, f.Name())
}

func statx(fd int, path string, flags int, name string) (status, error) {
	var x unix.Statx_t
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(fd, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x)
	}
	if err != nil {
		return status{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	s := status{
		regular:  x.Mode&unix.S_IFMT == unix.S_IFREG,
		size:     int64(x.Size),
		inode:    x.Ino,
		changed:  x.Ctime.Sec*1e9 + int64(x.Ctime.Nsec),
		modified: x.Mtime.Sec*1e9 + int64(x.Mtime.Nsec),
		device:   unix.Mkdev(x.Dev_major, x.Dev_minor),
		unlinked: x.Nlink == 0,
	}
	if x.Mask&unix.STATX_BTIME != 0 {
		s.born = x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
	}
	return s, nil
}
