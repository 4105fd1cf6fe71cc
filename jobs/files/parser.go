package files

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"unicode/utf8"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// parser turns lines into records.
type parser[T any] struct {
	// begin reads the start of a file, and returns its layout. Records will then be read from the position from. It
	// returns nil if the file is still too short.
	begin func(path string, l *lines, from Position) (*layout, error)
	// next consumes one record or one blank line. It also consumes a record for which it returns a badRecord.
	next func(file *layout, l *lines, record *T) (found bool, err error)
}

// layout is what the lines read so far say about the rest of a file.
type layout struct {
	encoding         encoding
	start, startLine int64 // the bytes and lines before the first record

	// These are zero unless the file is CSV.
	path        string
	columns     *format.Columns
	laterHeader string // the text of the header that columns came from, unless that is the first
}

func layoutAt(l *lines) *layout {
	return &layout{encoding: l.encoding, start: l.offset(), startLine: l.line}
}

// badRecord is an error in one record. Reading can continue after it.
type badRecord struct{ error }

func (b badRecord) Unwrap() error { return b.error }

// asMalformed turns a decoder's error into a badRecord, unless the error is transient.
func asMalformed(err error) error {
	if err == nil || jobs.IsTransient(err) {
		return err
	}
	return badRecord{err}
}

// byteOrderMark can also occur in the middle of files that were concatenated.
const byteOrderMark = "\ufeff"

// noHeader is the error for a CSV file without a header. Unless final is set, a header may still come in later lines.
type noHeader struct {
	error
	final bool
}

func newLineParser(s settings) (parser[string], error) {
	if s.format != "" {
		return parser[string]{}, fmt.Errorf("files.Lines reads text as it stands, and not as %q; use files.Read, or leave files.As out", s.format)
	}
	return parser[string]{beginText, nextLine}, nil
}

func beginText(path string, l *lines, _ Position) (*layout, error) {
	if err := l.readMark(path); err != nil {
		return nil, err
	}
	return layoutAt(l), nil
}

func nextLine(_ *layout, l *lines, record *string) (bool, error) {
	line, err := l.next()
	if err != nil {
		return false, err
	}
	if !utf8.Valid(line) {
		return false, badRecord{errors.New("the text is not valid UTF-8; save the file as UTF-8")}
	}
	*record = string(line)
	return true, nil
}

// A header must begin within this many non-blank lines, and this many bytes.
const (
	headerLines = 100
	headerBytes = 1 << 20
)

var extensions = map[string]Format{".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSONLines, ".csv": CSV, ".tsv": CSV}

var arrayStart = regexp.MustCompile(`^\[\s*(\{|$)`)

type recordParser[T any] struct {
	forced  Format
	dialect jobs.Dialect
	decoder *format.Decoder[T]
	row     format.Row
}

func newRecordParser[T any](s settings) (parser[T], error) {
	forced := s.format
	if forced != "" && forced != JSONLines && forced != CSV {
		return parser[T]{}, fmt.Errorf("unknown file format %q; use %q or %q", forced, JSONLines, CSV)
	}
	decoder, err := format.NewDecoder[T](s.dialect)
	p := &recordParser[T]{forced: forced, dialect: s.dialect, decoder: decoder}
	return parser[T]{p.begin, p.next}, err
}

func (p *recordParser[T]) begin(path string, l *lines, from Position) (*layout, error) {
	if err := l.readMark(path); err != nil {
		return nil, err
	}
	kind := p.forced
	if kind == "" {
		kind = extensions[extension(plainName(path))]
	}
	search := p.decoder.SearchHeader()
	if search == nil {
		if kind == CSV {
			return nil, refuse("%s is CSV, which cannot fill a %s; read it into a struct that has no Unmarshal method of its own", path, reflect.TypeFor[T]())
		}
		return layoutAt(l), nil
	}
	top := layoutAt(l)
	first := l.cursor
	tried := 0
	for tried < headerLines && l.at < headerBytes {
		number := l.line + 1
		line, err := l.next()
		switch {
		case errors.Is(err, errNoLine) && tried == 0:
			return nil, nil
		case errors.Is(err, errNoLine):
			return nil, headless(path, kind, search, false)
		case kind == JSONLines && errors.Is(err, errUTF16):
			return top, nil // reading the record reports it
		case errors.Is(err, errTooLong), errors.Is(err, errUTF16):
			return nil, refuse("%s:%d: %w", path, number, err)
		case err != nil:
			return nil, err
		}
		text := bytes.TrimSpace(line)
		if kind != CSV && tried == 0 && arrayStart.Match(text) {
			return nil, refuse("%s is a JSON array, not JSON Lines; put each record on a line of its own, as `jq -c '.[]'` does", path)
		}
		if len(text) > 0 && (kind == JSONLines || kind == "" && text[0] == '{') {
			return top, nil
		}
		columns, err := search.Add(line)
		if err != nil {
			return nil, refuse("%s:%d: %w", path, number, err)
		}
		if columns != nil {
			return p.beginCSV(path, l, columns, first, from)
		}
		if hasValues(text) {
			tried++
		}
	}
	if kind == JSONLines {
		return top, nil
	}
	return nil, headless(path, kind, search, true)
}

func headless(path string, kind Format, search *format.HeaderSearch, final bool) error {
	err := search.Failure()
	if kind == "" {
		err = fmt.Errorf("not JSON Lines, and %w", err)
	}
	if final {
		err = fmt.Errorf("%w (searched the first %d lines or %d MiB)", err, headerLines, headerBytes>>20)
	}
	return jobs.Permanent(&noHeader{fmt.Errorf("%s: %w", path, err), final})
}

func (p *recordParser[T]) next(file *layout, l *lines, record *T) (bool, error) {
	start := l.at
	line, err := l.next()
	if err != nil || isBlank(line) {
		return false, err
	}
	if file.columns != nil {
		return p.nextRow(file, l, line, start, record)
	}
	if line[0] != '{' {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		if isBlank(line) {
			return false, nil
		}
	}
	if err := p.decoder.JSON(line, record); err != nil {
		return false, asMalformed(err)
	}
	return true, nil
}
