package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// maxLine bounds a line, or a CSV row of several lines, in the file's own bytes.
	maxLine   = 16 << 20
	readBytes = 32 << 10
	// longestBreak is the size of LF or CR in UTF-16.
	longestBreak = 2
)

var (
	errNoLine    = errors.New("no whole line is left")
	errTooLong   = fmt.Errorf("the record is longer than the limit of %d MiB; are its line breaks missing?", maxLine>>20)
	errLineGrew  = errors.New("the last line has grown")
	errShortened = errors.New("the file was shortened while it was being read")
)

// text is the part of a file's content that may be read.
type text struct {
	from  io.ReaderAt
	size  int64 // or unknownSize
	final bool  // a last line without a line break is complete
	// objects says that such a line is also complete if it is a whole JSON object.
	objects bool
}

// lines splits a text into lines at LF, CRLF or CR. It keeps every byte since its last reset, so that they can be
// checksummed in one call, and so that the cursor can move back.
type lines struct {
	text
	encoding encoding
	base     int64 // the offset of buffer in the file
	buffer   []byte
	cursor
	previous [longestBreak]byte
}

type cursor struct {
	at   int
	line int64 // how many lines lie before at
	// No LF lies between at and lf, and no CR between at and cr.
	lf, cr int
}

func (l *lines) reset(t text, e encoding, from Position) {
	buffer := l.buffer[:0]
	if cap(buffer) > 4*batchBytes { // drop a buffer that grew for a long line
		buffer = nil
	}
	*l = lines{text: t, encoding: e, base: from.Offset, buffer: buffer, cursor: cursor{line: from.Line}}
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
	n, err := l.from.ReadAt(l.buffer[held:held+want], l.base+int64(held))
	l.buffer = l.buffer[:held+n]
	switch {
	case errors.Is(err, io.EOF) && l.size != unknownSize:
		return false, errShortened
	case n > 0, errors.Is(err, io.EOF):
		return n > 0, nil
	}
	return false, err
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

// skipTo moves the cursor past the preamble and header, to the first record.
func (l *lines) skipTo(offset, line int64) error {
	n := int(offset - l.offset())
	if err := l.need(n); err != nil {
		return err
	}
	l.at += n
	l.line = line
	return l.finishLine()
}

// finishLine skips the part of the previous line's break that had not been written yet when that line was read.
func (l *lines) finishLine() error {
	e := &l.encoding
	if l.offset() <= int64(len(e.mark)) || l.offset() >= l.size {
		return nil
	}
	previous := l.previous[:len(e.lf)]
	if _, err := l.from.ReadAt(previous, l.offset()-int64(len(previous))); errors.Is(err, io.EOF) {
		return errShortened
	} else if err != nil || bytes.Equal(previous, e.lf) {
		return err
	}
	if bytes.Equal(previous, e.cr) {
		_, err := l.take(e.lf)
		return err
	}
	cr, err := l.take(e.cr)
	if err != nil {
		return err
	}
	lf, err := l.take(e.lf)
	if err == nil && !cr && !lf && len(l.buffer)-l.at >= len(e.lf) {
		return errLineGrew
	}
	return err
}

// take consumes a character if it comes next.
func (l *lines) take(character []byte) (bool, error) {
	if err := l.need(len(character)); err != nil || !bytes.HasPrefix(l.buffer[l.at:], character) {
		return false, err
	}
	l.at += len(character)
	return true, nil
}

// indexOfCharacter returns the index of the next occurrence of an encoded character. If there is none, it returns the
// end of the last whole character.
func indexOfCharacter(data []byte, from int, character []byte) int {
	width := len(character)
	if width == 1 {
		if i := bytes.IndexByte(data[from:], character[0]); i >= 0 {
			return from + i
		}
		return len(data)
	}
	for from+width <= len(data) && !bytes.HasPrefix(data[from:], character) {
		from += width
	}
	return from
}

// next returns the next line as UTF-8, without its break. The line is valid until the next call. Invalid UTF-16 is a
// badRecord.
func (l *lines) next() ([]byte, error) {
	start := l.at
	width := len(l.encoding.lf)
	var end int
	for {
		l.lf = indexOfCharacter(l.buffer, max(l.lf, start), l.encoding.lf)
		if l.cr < len(l.buffer) {
			l.cr = indexOfCharacter(l.buffer, max(l.cr, start), l.encoding.cr)
		}
		if end = min(l.lf, max(l.cr, start)); end-start > maxLine {
			return nil, errTooLong
		}
		if end+width <= len(l.buffer) {
			l.at = end + width
			if end != l.lf {
				if _, err := l.take(l.encoding.lf); err != nil {
					return nil, err
				}
			}
			break
		}
		if more, err := l.fill(); err != nil {
			return nil, err
		} else if !more {
			if end = len(l.buffer); end == start || !l.endsLine(start) {
				return nil, errNoLine
			}
			l.at = end
			break
		}
	}
	l.line++
	return l.decoded(start, end)
}

func (l *lines) decoded(start, end int) ([]byte, error) {
	if l.encoding.codec == nil {
		return l.buffer[start:end], nil
	}
	return l.encoding.decode(l.buffer[start:end])
}

// endsLine reports whether the last line, which begins at start and has no line break, is complete.
func (l *lines) endsLine(start int) bool {
	if l.final || !l.objects {
		return l.final
	}
	line, err := l.decoded(start, len(l.buffer))
	return err == nil && bytes.HasPrefix(line, []byte("{")) && json.Valid(line)
}

func isBlank(line []byte) bool {
	return len(line) == 0 || line[0] != '{' && len(bytes.TrimSpace(line)) == 0
}
