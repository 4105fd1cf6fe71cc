package files

import (
	"context"
	"hash/crc32"
	"io"
	"sync"
)

// Position is how far a file has been read. Snapshots store it.
type Position struct {
	// Offset and Line count the bytes and the lines that have been read, after any decompression.
	Offset, Line int64
	// Checksum is the CRC-32C of all those bytes.
	Checksum uint32
	// Size is the file's size when it was last read. If it is above Offset, part of the file was unread. For a
	// compressed file, whose full size is not known, it is then Offset+1.
	Size int64
	// Identity is a hash of the file's inode number and creation time. It recognises the file after a rename.
	Identity uint64
	// Stamp is a hash of the file's identity, size and change time, or 0. A file that still has this stamp is known to
	// match Checksum.
	Stamp uint64
	// Header is the CSV header that applies to the rows at Offset, or "" if that is the file's first header.
	Header string
	// Origin is the name that the file was found under, and Name the one that it has now.
	// Each is "" if it is the split's id.
	Origin, Name string
	// Head has a checksum of each of the file's first lines, by which a copy is recognised.
	Head [8]uint32
	// Folder is the identity of the file's folder.
	Folder uint64
	// Alone says that the source followed this single file. The rotations that were beside it when the job started then
	// have positions too, but are never read.
	Alone bool
}

// at returns the position, updated with the file's current address.
func (p Position) at(id string, a address) Position {
	unlessID := func(name string) string {
		if splitID(name) == id {
			return ""
		}
		return splitID(name)
	}
	p.Origin = unlessID(a.origin)
	p.Name = unlessID(a.name)
	p.Identity = a.Identity
	p.Folder = a.Folder
	p.Head = a.Head
	p.Alone = a.Alone
	p.Stamp = 0
	return p
}

// castagnoli is built on first use, so that a job without files does not pay for it.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// prefix is the length and the checksum of the first bytes of a file.
type prefix struct {
	length   int64
	checksum uint32
}

func (p Position) span() span { return span{0, p.Offset, p.Checksum} }

func (p prefix) plus(data []byte) prefix {
	return prefix{p.length + int64(len(data)), crc32.Update(p.checksum, castagnoli(), data)}
}

var checkBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// extend reads the file from the end of p up to the given length, or to its end if that comes first, and returns the
// longer prefix.
func (p prefix) extend(ctx context.Context, file io.ReaderAt, length int64) (prefix, error) {
	buffer := checkBuffers.Get().(*[256 << 10]byte)
	defer checkBuffers.Put(buffer)
	for p.length < length {
		if err := ctx.Err(); err != nil {
			return p, err
		}
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), length-p.length)], p.length)
		p = p.plus(buffer[:n])
		if err == io.EOF {
			break
		} else if err != nil {
			return p, err
		}
	}
	return p, nil
}
