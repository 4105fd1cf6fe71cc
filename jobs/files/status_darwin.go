package files

import (
	"io/fs"
	"os"
	"syscall"
)

func statPath(path string) (status, error) { return statusOf(os.Stat(path)) }

func statFile(f *os.File) (status, error) { return statusOf(f.Stat()) }

func statusOf(info fs.FileInfo, err error) (status, error) {
	if err != nil {
		return status{}, err
	}
	x := info.Sys().(*syscall.Stat_t)
	return status{
		regular:  info.Mode().IsRegular(),
		size:     info.Size(),
		inode:    x.Ino,
		born:     x.Birthtimespec.Nano(),
		changed:  x.Ctimespec.Nano(),
		modified: x.Mtimespec.Nano(),
		device:   uint64(x.Dev),
		unlinked: x.Nlink == 0,
	}, nil
}
