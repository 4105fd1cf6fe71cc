package store

import (
	"bytes"
	"io"
)

// Backing stores the files of a store's tables. It is safe for concurrent use.
//
// A backing may return damaged bytes without an error, so the store checks everything that it reads.
type Backing interface {
	Create() FileWriter
}

// FileWriter is a file that is being written.
type FileWriter interface {
	io.Writer
	// Finish returns the file. The caller must close it, even if there is an error.
	Finish() (File, error)
}

// File holds the bytes of a table.
type File interface {
	// NewReader returns a reader for one goroutine.
	NewReader() io.ReaderAt
	// Close releases the file. If the file belongs to a Backing, this deletes it.
	Close() error
}

// NewMemory returns the Backing of the memory backend.
func NewMemory() Backing { return memory{} }

type memory struct{}

func (memory) Create() FileWriter { return new(memoryFile) }

// memoryFile keeps its bytes in pieces, so that a large file is never copied as it grows.
type memoryFile struct{ pieces [][]byte }

const memoryPieceBytes = 1 << 20

func (f *memoryFile) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0; {
		if len(f.pieces) == 0 {
			f.pieces = [][]byte{nil}
		} else if len(f.pieces[len(f.pieces)-1]) == memoryPieceBytes {
			f.pieces = append(f.pieces, make([]byte, 0, memoryPieceBytes))
		}
		last := &f.pieces[len(f.pieces)-1]
		n := min(len(rest), memoryPieceBytes-len(*last))
		*last = append(*last, rest[:n]...)
		rest = rest[n:]
	}
	return len(content), nil
}

func (f *memoryFile) ReadAt(into []byte, offset int64) (n int, err error) {
	for n < len(into) && err == nil {
		piece := (offset + int64(n)) / memoryPieceBytes
		within := (offset + int64(n)) % memoryPieceBytes
		if piece >= int64(len(f.pieces)) {
			return n, io.EOF
		}
		var read int
		read, err = bytes.NewReader(f.pieces[piece]).ReadAt(into[n:min(len(into), n+memoryPieceBytes-int(within))], within)
		n += read
	}
	return n, err
}

func (f *memoryFile) Finish() (File, error)  { return f, nil }
func (f *memoryFile) NewReader() io.ReaderAt { return f }
func (*memoryFile) Close() error             { return nil }

// rangeFile is a copy of part of a table. It is read with the offsets of the whole table.
type rangeFile struct {
	File
	offset int64
}

func (f rangeFile) NewReader() io.ReaderAt { return rangeReader{f.File.NewReader(), f.offset} }

type rangeReader struct {
	io.ReaderAt
	offset int64
}

func (r rangeReader) ReadAt(into []byte, offset int64) (int, error) {
	return r.ReaderAt.ReadAt(into, offset-r.offset)
}
