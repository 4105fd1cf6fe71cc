package files

import (
	"bytes"
	"errors"
	"unicode/utf8"

	textencoding "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// encoding is a file's character encoding, as given by its byte-order mark. Lines are split before they are decoded,
// because positions count the file's own bytes.
type encoding struct {
	codec        textencoding.Encoding // nil for UTF-8
	mark, lf, cr []byte
}

var (
	plainUTF8 = encoding{lf: []byte("\n"), cr: []byte("\r")}
	marked    = []encoding{
		{mark: []byte(byteOrderMark), lf: plainUTF8.lf, cr: plainUTF8.cr},
		utf16Encoding(unicode.LittleEndian),
		utf16Encoding(unicode.BigEndian),
	}
)

func utf16Encoding(order unicode.Endianness) encoding {
	codec := unicode.UTF16(order, unicode.IgnoreBOM)
	spell := func(text string) []byte {
		spelled, _ := codec.NewEncoder().Bytes([]byte(text)) // cannot fail for valid text
		return spelled
	}
	return encoding{codec, spell(byteOrderMark), spell("\n"), spell("\r")}
}

var errUTF16 = badRecord{errors.New("the text is not valid UTF-16; save the file as UTF-8")}

// decode returns a line as UTF-8.
func (e encoding) decode(line []byte) ([]byte, error) {
	text, err := e.codec.NewDecoder().Bytes(line)
	if err == nil && bytes.ContainsRune(text, utf8.RuneError) {
		// The decoder replaces invalid input with U+FFFD. To tell that from a real U+FFFD, encode the text again and
		// compare.
		var again []byte
		if again, err = e.codec.NewEncoder().Bytes(text); !bytes.Equal(again, line) {
			return nil, errUTF16
		}
	}
	if err != nil {
		return nil, errUTF16
	}
	return text, nil
}

// readMark detects the encoding from the start of a file. It returns an error if the file is not text.
func (l *lines) readMark(path string) error {
	const enough = 512
	if err := l.need(enough); err != nil && (!isEnd(err) || len(l.buffer) == 0) {
		return err
	}
	start := l.buffer[:min(len(l.buffer), enough)]
	for _, e := range marked {
		if bytes.HasPrefix(start, e.mark) {
			l.encoding = e
			l.at = len(e.mark)
		}
	}
	if bytes.HasPrefix(start, make([]byte, 8)) {
		return refuse("%s begins with NUL bytes, as a log does that was truncated under a writer which does not append; "+
			"have the writer append, as >> does in a shell, and remove the NUL bytes from the file", path)
	}
	if nul := make([]byte, len(l.encoding.lf)); indexOfCharacter(start, l.at, nul) < indexOfCharacter(start, l.at, l.encoding.lf) {
		return refuse("%s has NUL bytes, so it is binary, or UTF-16 with no byte-order mark; save it as UTF-8, "+
			"end its name in .gz or .zst if it is compressed so, or move or exclude it from the input", path)
	}
	return nil
}
