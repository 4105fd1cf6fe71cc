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

// unknownSize stands for the size of a compressed file's content, which is not known in advance.
const unknownSize = math.MaxInt64

// maxWindow bounds the memory that a zstd file may ask for, as the zstd command does.
const maxWindow = 128 << 20

// decompressors maps the extension of each supported compression to its reader.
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

// open opens a file for reading. It does not block if a named pipe has taken the file's place.
func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// content is a file's bytes, decompressed if its name has a compression's extension. In a compressed file only forward
// reads are cheap: reading backwards restarts the decompression.
type content struct {
	file       *os.File
	decompress func(io.Reader) (io.ReadCloser, error) // nil for a plain file
	// keep is the lowest offset that will be read again.
	keep int64

	decompressor io.ReadCloser
	window       []byte // the most recent output of decompressor
	end          int64  // the offset just after window
	err          error  // the error that stopped decompressor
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

// sizeOr returns unknownSize for a compressed file, and otherwise the given size on disk.
func (c *content) sizeOr(onDisk int64) int64 {
	if c.compressed() {
		return unknownSize
	}
	return onDisk
}

// ReadAt implements io.ReaderAt. Besides the file system's errors, it may return errIncomplete or errCorrupt.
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

// discardBefore drops the window's bytes before an offset. To limit copying, it waits until that frees half of the
// window.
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

// isEnd reports whether an error of ReadAt means that no more bytes can be read.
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
