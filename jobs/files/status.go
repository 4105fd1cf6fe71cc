package files

import (
	"encoding/binary"
	"hash/fnv"
	"time"
)

// status is what the file system says of a file. Times are Unix nanoseconds.
type status struct {
	regular  bool
	size     int64
	inode    uint64
	born     int64 // 0 where the file system does not record it
	changed  int64 // ctime, which unlike mtime no program can set back
	modified int64
	device   uint64
	unlinked bool // the file has been deleted
}

// identity returns a number that stays with a file when it is renamed. It includes the creation time, because inode
// numbers are reused.
func (s status) identity() uint64 { return digest(s.inode, uint64(s.born)) }

// stamp returns a number that changes when a file is written to or replaced.
func (s status) stamp() uint64 { return digest(s.identity(), uint64(s.changed), uint64(s.size)) }

// clockGranularity is longer than a tick of any file system's clock.
const clockGranularity = 2 * time.Second

// reliableStamp returns the stamp, or 0 if the file changed so recently that another change might get the same stamp.
func (s status) reliableStamp() uint64 {
	if s.age() < clockGranularity {
		return 0
	}
	return s.stamp()
}

func (s status) age() time.Duration { return time.Since(time.Unix(0, s.changed)) }

func digest(words ...uint64) uint64 {
	h := fnv.New64a()
	var b [8]byte
	for _, w := range words {
		binary.LittleEndian.PutUint64(b[:], w)
		h.Write(b[:])
	}
	return h.Sum64()
}
