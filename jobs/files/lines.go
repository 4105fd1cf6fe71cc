package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// maxLine bounds a line, or a CSV row of several lines, in the file's own bytes.
	maxLine   = 16 << 20
	readBytes = 32 << 10
)

var (
	errNoLine   = errors.New("no whole line is left")
	errTooLong  = fmt.Errorf("the record is longer than the limit of %d MiB; are its line breaks missing?", maxLine>>20)
	errLineGrew = errors.New("the last line has grown")
)

// lines cuts a file into lines, at LF, CRLF or CR. It holds every byte since its
// last reset, so that they can be checksummed at once, and a record taken back.
type lines struct {
	file     *os.File
	size     int64 // nothing beyond it is read, as only so much was verified
	final    bool  // the end of the file ends a line
	encoding encoding
	base     int64 // the offset of buffer in the file
	buffer   []byte
	cursor
	decoded []byte
}

type cursor struct {
	at   int
	line int64 // how many lines lie before at
	// No LF lies between at and lf, and no CR between at and cr.
	lf, cr int
}

func (l *lines) reset(file *os.File, size int64, final bool, e encoding, from Position) {
	buffer, decoded := l.buffer[:0], l.decoded
	if cap(buffer) > 4*batchBytes { // a long line's memory is not kept
		buffer, decoded = nil, nil
	}
	*l = lines{
		file: file, size: size, final: final, encoding: e,
		base: from.Offset, buffer: buffer, cursor: cursor{line: from.Line}, decoded: decoded,
	}
}

func (l *lines) offset() int64 { return l.base + int64(l.at) }

// fill reads more of the file, and reports whether there was any.
func (l *lines) fill() (bool, error) {
	held := len(l.buffer)
	want := int(min(int64(max(readBytes, held-l.at)), l.size-l.base-int64(held)))
	if want <= 0 {
		return false, nil
	}
	l.buffer = slices.Grow(l.buffer, want)
	n, err := l.file.ReadAt(l.buffer[held:held+want], l.base+int64(held))
	l.buffer = l.buffer[:held+n]
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s was shortened while it was being read", l.file.Name())
	}
	return err == nil, err
}

// need reads until n bytes lie ahead, or the file ends.
func (l *lines) need(n int) error {
	for len(l.buffer)-l.at < n {
		if more, err := l.fill(); !more {
			return err
		}
	}
	return nil
}

// skipTo passes over what stands before the first record.
func (l *lines) skipTo(offset, line int64) error {
	n := int(offset - l.offset())
	if err := l.need(n); err != nil {
		return err
	}
	l.at, l.line = l.at+n, line
	return l.finishLine(l.encoding.markLength())
}

// finishLine passes over the part of the previous line's break that was not yet
// in the file when that line was read. No line ends at the offset first.
func (l *lines) finishLine(first int64) error {
	if l.offset() <= first || l.offset() >= l.size {
		return nil
	}
	width := l.encoding.width()
	var previous [2]byte
	if _, err := l.file.ReadAt(previous[:width], l.offset()-int64(width)); err != nil {
		return err
	}
	switch l.encoding.unit(previous[:]) {
	case '\n':
		return nil
	case '\r':
		_, err := l.take('\n')
		return err
	}
	cr, err := l.take('\r')
	if err != nil {
		return err
	}
	lf, err := l.take('\n')
	if err == nil && !cr && !lf && len(l.buffer)-l.at >= width {
		return errLineGrew
	}
	return err
}

// take consumes the character c if it comes next.
func (l *lines) take(c rune) (bool, error) {
	width := l.encoding.width()
	if err := l.need(width); err != nil || len(l.buffer)-l.at < width || l.encoding.unit(l.buffer[l.at:]) != c {
		return false, err
	}
	l.at += width
	return true, nil
}

// next returns the next line as UTF-8, without its break. It is valid until the
// next call. Text in another encoding that is not valid is a badRecord.
func (l *lines) next() ([]byte, error) {
	start, width := l.at, l.encoding.width()
	var end int
	for {
		l.lf = l.encoding.index(l.buffer, max(l.lf, start), '\n')
		if l.cr < len(l.buffer) {
			l.cr = l.encoding.index(l.buffer, max(l.cr, start), '\r')
		}
		if end = min(l.lf, max(l.cr, start)); end-start > maxLine {
			return nil, errTooLong
		}
		if end+width <= len(l.buffer) {
			l.at = end + width
			if end != l.lf {
				if _, err := l.take('\n'); err != nil {
					return nil, err
				}
			}
			break
		}
		if more, err := l.fill(); err != nil {
			return nil, err
		} else if !more {
			if end = len(l.buffer); !l.final || end == start {
				return nil, errNoLine
			}
			l.at = end
			break
		}
	}
	l.line++
	if l.encoding == utf8Text || l.encoding == utf8Marked {
		return l.buffer[start:end], nil
	}
	var err error
	l.decoded, err = l.encoding.decode(l.decoded[:0], l.buffer[start:end])
	return l.decoded, err
}

func isBlank(line []byte) bool {
	return len(line) == 0 || line[0] != '{' && len(bytes.TrimSpace(line)) == 0
}
