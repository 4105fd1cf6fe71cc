package statetext

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir-io/weir/internal/codec"
)

// maxLineBytes has room for the largest value, in base64 or as ordinary text.
const maxLineBytes = 256 << 20

func atLine(number uint64, err error) error { return fmt.Errorf("line %d: %w", number, err) }

// eachLine visits the lines that are not blank. The text is UTF-8, or UTF-16 with a byte-order mark.
func eachLine(in io.Reader, limit int, visit func(*line) error) error {
	lines := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(in, 256<<10), unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, min(limit, 64<<10)), limit)
	l := &line{number: 1}
	for ; lines.Scan(); l.number++ {
		// Files that were joined may each have brought a byte-order mark.
		text := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		err := l.parse(text)
		if err == nil {
			err = visit(l)
		}
		if err != nil {
			return atLine(l.number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return atLine(l.number, fmt.Errorf("it is longer than the limit of %d bytes", limit))
	}
	return lines.Err()
}

// A line is a JSON object that is being imported. It notes which fields were read, and keeps the first error for done.
type line struct {
	number uint64
	whole  codec.Literal
	fields []field
	err    error
}

type field struct {
	name  []byte
	value codec.Literal
	taken bool
}

func (l *line) parse(text []byte) error {
	const oneLine = "each line must be one whole object, as jq writes with -c"
	whole, err := codec.ParseLiteral(text)
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")):
		return errors.New("it begins a JSON array, not an object; put each object on a line of its own, as `jq -c '.[]'` does")
	case errors.Is(err, codec.ErrJSONCutShort):
		return fmt.Errorf("%w; %s", err, oneLine)
	case err != nil && bytes.Contains(text, []byte("}\r{")):
		return errors.New("the lines end in CR alone; save the file with LF or CRLF")
	case err != nil:
		return err
	case !whole.IsObject():
		return fmt.Errorf("%s is not an object; %s", whole, oneLine)
	}
	l.open(whole)
	return nil
}

func (l *line) open(object codec.Literal) {
	l.whole = object
	l.fields = l.fields[:0]
	l.err = nil
	for name, value := range object.Members() {
		l.fields = append(l.fields, field{name: name.Text(), value: value})
	}
}

// take returns a field, or nil.
func (l *line) take(name string) (value codec.Literal) {
	for i := range l.fields {
		if f := &l.fields[i]; string(f.name) == name {
			if value != nil {
				l.check(name, errors.New("it is given twice"))
			}
			value = f.value
			f.taken = true
		}
	}
	return value
}

func (l *line) check(name string, err error) {
	if l.err == nil && err != nil {
		l.err = codec.Within(name, err)
	}
}

// done returns the first error, or refuses a field that was never read.
func (l *line) done() error {
	for _, f := range l.fields {
		if !f.taken && l.err == nil {
			return fmt.Errorf("the field %.60q does not belong in this line", f.name)
		}
	}
	return l.err
}

// bytes returns a string that is valid until the next line.
func (l *line) bytes(name string) []byte {
	text, err := l.take(name).TextOrBytes()
	l.check(name, err)
	return text
}

func (l *line) text(name string) string { return string(l.bytes(name)) }

// textIfAny returns "" for a field that is not there.
func (l *line) textIfAny(name string) string {
	if l.take(name) == nil {
		return ""
	}
	return l.text(name)
}

func (l *line) boolean(name string) bool {
	b, err := l.take(name).Bool()
	l.check(name, err)
	return b
}

func (l *line) count(name string, least, most uint64) uint64 {
	n, err := l.take(name).Integer(codec.Uint64)
	if err == nil && (n < least || n > most) {
		err = fmt.Errorf("%d is not from %d to %d", n, least, most)
	}
	l.check(name, err)
	return n
}

func (l *line) watermark() *int64 {
	value := l.take("watermark")
	if string(value) == "null" {
		return nil
	}
	millis, err := value.Integer(codec.Int64)
	l.check("watermark", err)
	return new(int64(millis))
}

func (l *line) each(name string, visit func(codec.Literal) error) {
	array := l.take(name)
	if !array.IsArray() {
		l.check(name, errors.New("it is missing, or not an array"))
	}
	for element := range array.Elements() {
		l.check(name, visit(element))
	}
}

// encode adds to dst a key or a value, unless the field has no name.
func (l *line) encode(dst []byte, name string, j *codec.JSON) []byte {
	if name == "" {
		return dst
	}
	out, err := j.Encode(dst, l.take(name))
	l.check(name, err)
	return out
}
