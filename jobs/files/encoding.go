package files

import (
	"bytes"
	"errors"
	"regexp"
	"unicode/utf16"
	"unicode/utf8"
)

// encoding is how a file spells characters, as its byte-order mark says. Lines
// are cut before they are decoded, because positions count the file's own bytes.
type encoding uint8

const (
	utf8Text encoding = iota
	utf8Marked
	utf16Little
	utf16Big
)

var marks = [...]string{utf8Marked: "\xef\xbb\xbf", utf16Little: "\xff\xfe", utf16Big: "\xfe\xff"}

func (e encoding) markLength() int64 { return int64(len(marks[e])) }

// width is the size of a code unit.
func (e encoding) width() int {
	if e >= utf16Little {
		return 2
	}
	return 1
}

// unit returns the first code unit of data.
func (e encoding) unit(data []byte) rune {
	switch e {
	case utf16Little:
		return rune(data[0]) | rune(data[1])<<8
	case utf16Big:
		return rune(data[0])<<8 | rune(data[1])
	}
	return rune(data[0])
}

// index returns where c next occurs, or else where the last whole code unit ends.
func (e encoding) index(data []byte, from int, c byte) int {
	if e >= utf16Little {
		for from+1 < len(data) && e.unit(data[from:]) != rune(c) {
			from += 2
		}
		return from
	}
	if i := bytes.IndexByte(data[from:], c); i >= 0 {
		return from + i
	}
	return len(data)
}

var errUTF16 = badRecord{errors.New("the text is not valid UTF-16; save the file as UTF-8")}

// decode appends UTF-16 text to dst as UTF-8.
func (e encoding) decode(dst, data []byte) ([]byte, error) {
	for ; len(data) >= 2; data = data[2:] {
		r := e.unit(data)
		if utf16.IsSurrogate(r) {
			if data = data[2:]; len(data) < 2 {
				return dst, errUTF16
			}
			if r = utf16.DecodeRune(r, e.unit(data)); r == utf8.RuneError {
				return dst, errUTF16
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	if len(data) > 0 {
		return dst, errUTF16
	}
	return dst, nil
}

// notText lists how files begin that people mistake for text.
var notText = []struct{ magic, what string }{
	{"\x1f\x8b", "compressed with gzip; unpack it"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"},
	{"\xfd7zXZ", "compressed with xz; unpack it"},
	{"\x04\x22\x4d\x18", "compressed with lz4; unpack it"},
	{"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel or Office file; save it as CSV"},
	{"PAR1\x15", "a Parquet file; export it as JSON Lines or CSV"},
	{"Obj\x01", "an Avro file; export it as JSON Lines or CSV"},
	{"\xff\xfe\x00\x00", "UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "UTF-32; save it as UTF-8"},
}

var bzip2Magic = regexp.MustCompile(`^BZh[1-9]1AY&SY`)

// readMark learns the encoding at the start of a file, and refuses what is not text.
func (l *lines) readMark(path string) error {
	const enough = 512
	if err := l.need(enough); err != nil {
		return err
	}
	head := l.buffer[:min(len(l.buffer), enough)]
	for _, kind := range notText {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return refuse("%s is %s", path, kind.what)
		}
	}
	if bzip2Magic.Match(head) {
		return refuse("%s is compressed with bzip2; unpack it", path)
	}
	for e := utf8Marked; e <= utf16Big; e++ {
		if bytes.HasPrefix(head, []byte(marks[e])) {
			l.encoding, l.at = e, len(marks[e])
			return nil
		}
	}
	if firstLine, _, _ := bytes.Cut(head, []byte("\n")); bytes.IndexByte(firstLine, 0) >= 0 {
		return refuse("%s has NUL bytes: it is binary, or UTF-16 with no byte-order mark; save it as UTF-8, or move it out of the input", path)
	}
	return nil
}
