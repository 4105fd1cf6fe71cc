package files

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/jobs"
)

// isSeparatorHint reports whether a line is Excel's "sep=" hint.
func isSeparatorHint(line []byte) bool {
	return len(line) == len("sep=;") && bytes.HasPrefix(line, []byte("sep="))
}

// yearTitle matches a title such as "Sales, 2024", which would otherwise parse as a row with a text and a number.
var yearTitle = regexp.MustCompile(`^\pL[^,]*, (19|20)\d\d$`)

// beginCSV makes the layout of a file whose header has just been read. top is the cursor of the file's first line.
func (p *recordParser[T]) beginCSV(path string, l *lines, columns *format.Columns, top cursor, from Position) (*layout, error) {
	file := layoutAt(l)
	file.path = path
	file.columns = columns
	if from.Line <= file.startLine {
		l.cursor = top
		if err := p.checkPreamble(file, l); err != nil {
			return nil, err
		}
		return file, nil
	}
	if from.Header != "" {
		later, err := columns.RestoreHeader([]byte(from.Header))
		if err != nil {
			return nil, refuse("%s:%d: %w", path, from.Line+1, err)
		}
		file.columns = later
		file.laterHeader = from.Header
	}
	file.columns.Resume()
	return file, nil
}

// checkPreamble returns an error if a row between the cursor and the header parses as a record, since that record would
// be lost.
func (p *recordParser[T]) checkPreamble(file *layout, l *lines) error {
	if p.dialect.SkipPreamble {
		return nil
	}
	var count, firstLine int64
	for l.line+1 < file.startLine {
		number := l.line + 1
		isRecord, err := p.readsAsRecord(file, l)
		if err != nil {
			return err
		}
		if !isRecord {
			continue
		}
		if count == 0 {
			firstLine = number
		}
		count++
	}
	if count == 0 {
		return nil
	}
	rows := fmt.Sprintf("line %d, above this header, reads as a record", firstLine)
	if count > 1 {
		rows = fmt.Sprintf("the %d rows above this header read as records, from line %d on", count, firstLine)
	}
	way := "the option files.In(jobs.Dialect{SkipPreamble: true})"
	if p.dialect.FromFlags {
		way = "--skip-preamble"
	}
	return refuse("%s:%d: %s, and would be lost; move the header to the top, or pass over all that is above it with %s",
		file.path, file.startLine, rows, way)
}

// readsAsRecord consumes a row above the header, and reports whether it parses as a record.
func (p *recordParser[T]) readsAsRecord(file *layout, l *lines) (bool, error) {
	start := l.at
	line, err := l.next()
	if err != nil {
		return false, err
	}
	if isSeparatorHint(line) || !file.columns.Padded() && yearTitle.Match(line) {
		return false, nil
	}
	afterFirst := l.cursor
	_, err = p.readRow(file.columns, l, line, start)
	if err != nil || l.line >= file.startLine { // an unmatched quote in a title may swallow the rows below
		l.cursor = afterFirst
		return false, nil //nolint:nilerr // such a row is no record
	}
	if p.row.Blank() {
		return false, nil
	}
	err = p.decoder.CSV(file.columns, &p.row, new(T))
	if jobs.IsTransient(err) {
		return false, err
	}
	return err == nil || format.NeedsDialect(err), nil
}

// nextRow consumes a row whose first line is line, which begins at index start of the buffer. If the row is another
// header, it replaces the file's columns.
func (p *recordParser[T]) nextRow(file *layout, l *lines, line []byte, start int, record *T) (found bool, err error) {
	number := l.line
	line, beginsFile := bytes.CutPrefix(line, []byte(byteOrderMark))
	text, err := p.readRow(file.columns, l, line, start)
	switch {
	case err == nil && p.row.Blank():
		return false, nil
	case err == nil:
		err = asMalformed(p.decoder.CSV(file.columns, &p.row, record))
	}
	if err != nil && !errors.As(err, new(badRecord)) {
		return false, err
	}
	if isSeparatorHint(text) {
		return false, nil
	}
	if err != nil || beginsFile || file.columns.MayBeHeader(&p.row) {
		later, headerErr := file.columns.LaterHeader(text, format.Evidence{IsRecord: err == nil, BeginsFile: beginsFile})
		switch {
		case errors.Is(headerErr, format.ErrMayBeHeader):
			return false, badRecord{headerErr}
		case headerErr != nil:
			return false, refuse("%s:%d: %w", file.path, number, headerErr)
		case later != nil:
			file.columns = later
			file.laterHeader = string(text)
			return false, nil
		}
	}
	if err != nil {
		return false, err
	}
	if err := file.columns.CheckDayNumbers(&p.row); err != nil {
		return false, refuse("%s:%d: %w", file.path, number, err)
	}
	if p.row.HasTotalLabel() && number > file.startLine+1 && isAtEnd(l) {
		return false, badRecord{errors.New("the last row looks like a row of totals, which would be counted twice; if it is a record, move it up")}
	}
	return true, nil
}

// isAtEnd reports whether the file ends after nothing but blank lines and separators.
func isAtEnd(l *lines) bool {
	here := l.cursor
	defer func() { l.cursor = here }()
	for {
		line, err := l.next()
		if err != nil {
			return l.final && errors.Is(err, errNoLine)
		}
		if hasValues(line) {
			return false
		}
	}
}

func hasValues(line []byte) bool { return len(bytes.Trim(line, ",;\t| ")) > 0 }

// readRow splits a row into fields, and reads more lines while a quote is open. It returns the row's lines, joined by
// LF. If the quote is never closed, it consumes only the first line as a bad record, since the others may be rows of
// their own.
func (p *recordParser[T]) readRow(columns *format.Columns, l *lines, line []byte, start int) (text []byte, err error) {
	p.row.Reset(columns)
	if err := p.row.Add(line); err != nil {
		return line, badRecord{err}
	}
	if !p.row.Open() {
		return line, nil
	}
	afterFirst := l.cursor
	firstLength := len(line)
	text = bytes.Clone(line)
	for err == nil && p.row.Open() {
		switch line, err = l.next(); {
		case errors.Is(err, errNoLine) && l.final:
			err = errors.New("a quote is opened and never closed")
		case err != nil && !errors.Is(err, errUTF16):
			return nil, err
		case err != nil:
		case l.at-start > maxLine+len("\r\n"):
			err = fmt.Errorf("a quote is opened and not closed within %d MiB", maxLine>>20)
		default:
			text = append(append(text, '\n'), line...)
			err = p.row.Add(line)
		}
	}
	if err != nil {
		l.cursor = afterFirst
		return text[:firstLength], badRecord{err}
	}
	return text, nil
}
