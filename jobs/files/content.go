package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// unknownSize is the size of a compressed file's content.
const unknownSize = math.MaxInt64

// maxWindow bounds the memory that a zstd file may ask for, as the zstd command does.
const maxWindow = 128 << 20

// decompressors has the extensions of compressed files.
var decompressors = map[string]func(io.Reader) (io.ReadCloser, error){
	".gz": func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) },
	".zst": func(r io.Reader) (io.ReadCloser, error) {
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	},
}

func extension(name string) string { return strings.ToLower(filepath.Ext(name)) }

// cutCompression returns the name that a file had before it was compressed, and the compression's extension or "".
// An upload's suffix may follow that extension, as in a.csv.gz.part.
func cutCompression(name string) (plain, compression string) {
	last := extension(name)
	rest := strings.TrimSuffix(name, filepath.Ext(name))
	if decompressors[last] != nil {
		return rest, last
	}
	isText := extensions[last] != "" || last == ".log" || last == ".txt"
	if inner := extension(rest); decompressors[inner] != nil && !isText {
		return strings.TrimSuffix(rest, filepath.Ext(rest)), inner
	}
	return name, ""
}

func isCompressed(name string) bool { return plainName(name) != name }

func plainName(name string) string {
	plain, _ := cutCompression(name)
	return plain
}

var (
	errIncomplete = errors.New("the compressed data stops before its end")
	errCorrupt    = errors.New("the file cannot be decompressed")
)

// open does not block on a pipe that has taken the file's name.
func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// content is a file's bytes, decompressed if its name says so. A compressed
// file is cheap to read forwards only: going back starts it again.
type content struct {
	file       *os.File
	decompress func(io.Reader) (io.ReadCloser, error) // nil for a plain file
	// keep is the lowest offset that will be read again.
	keep int64

	decompressor io.ReadCloser
	window       []byte // the last bytes that decompressor gave
	end          int64  // the offset after them
	err          error  // that ended the decompressor
}

func openContent(path string) (*content, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	_, compression := cutCompression(path)
	return &content{file: file, decompress: decompressors[compression], keep: unknownSize}, nil
}

func (c *content) compressed() bool { return c.decompress != nil }

// sizeOr returns the size of the content of a file that has so many bytes on the disk.
func (c *content) sizeOr(onDisk int64) int64 {
	if c.compressed() {
		return unknownSize
	}
	return onDisk
}

// ReadAt implements io.ReaderAt. Besides the file system's errors it has errIncomplete and errCorrupt.
func (c *content) ReadAt(p []byte, offset int64) (int, error) {
	if !c.compressed() {
		return c.file.ReadAt(p, offset)
	}
	if offset < c.start() || c.decompressor == nil && c.err == nil {
		c.restart()
	}
	for c.err == nil && c.end < offset+int64(len(p)) {
		c.discardBefore(min(offset, c.keep))
		held := len(c.window)
		c.window = slices.Grow(c.window, readBytes)
		n, err := c.decompressor.Read(c.window[held : held+readBytes])
		c.window = c.window[:held+n]
		c.end += int64(n)
		c.err = decompressionError(err)
	}
	n := copy(p, c.window[min(offset, c.end)-c.start():])
	if n < len(p) {
		return n, c.err
	}
	return n, nil
}

func (c *content) start() int64 { return c.end - int64(len(c.window)) }

// discardBefore moves the window's bytes only once that frees half of it.
func (c *content) discardBefore(offset int64) {
	if n := min(offset, c.end) - c.start(); n >= int64(len(c.window))/2 {
		c.window = c.window[:copy(c.window, c.window[n:])]
	}
}

func (c *content) restart() {
	c.rewind()
	decompressor, err := c.decompress(io.NewSectionReader(c.file, 0, unknownSize))
	c.err = decompressionError(err)
	if err == nil {
		c.decompressor = decompressor
	}
}

func decompressionError(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF), errors.As(err, new(*fs.PathError)):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errIncomplete
	}
	return fmt.Errorf("%w: %w", errCorrupt, err)
}

// isEnd reports whether an error of ReadAt says that there are no more bytes to be had.
func isEnd(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, errIncomplete) || errors.Is(err, errCorrupt)
}

// rewind frees the decompressor.
func (c *content) rewind() {
	if c.decompressor != nil {
		c.decompressor.Close()
	}
	c.decompressor = nil
	c.window = nil
	c.end = 0
	c.err = nil
}

func (c *content) close() {
	c.rewind()
	c.file.Close()
}
