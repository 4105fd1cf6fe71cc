package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Concatenated CSV files have headers in the middle. The functions in this file tell those from records.

// ErrMayBeHeader is a row that reads as a record, and also as a header.
var ErrMayBeHeader = errors.New("the row reads as a record, and also as the header of a file that was joined to this one; " +
	"if it is a header, give it the columns of the one above")

// Evidence is what is known of a row apart from its cells.
type Evidence struct {
	// IsRecord says that it fills a record under the present header.
	IsRecord bool
	// BeginsFile says that it had a byte-order mark.
	BeginsFile bool
}

// MayBeHeader quickly rules out most of the rows that fill a record.
func (c *Columns) MayBeHeader(row *Row) bool {
	if c.record.refusesNames {
		return false
	}
	names := c.record.prefilter
	start := int32(0)
	for _, end := range row.ends {
		if names.mayHold(row.text[start:end]) {
			return true
		}
		start = end
	}
	return false
}

// LaterHeader returns the columns of a row that is a header, and otherwise nil. Text
// is the row's lines, joined by LF. After any error but ErrMayBeHeader, the rows below cannot be read.
func (c *Columns) LaterHeader(text []byte, e Evidence) (*Columns, error) {
	h := c.record.bestHeader(text)
	if h.named == 0 {
		return nil, nil
	}
	isHeader, err := c.isHeader(h, e)
	switch {
	case !isHeader:
		return nil, err
	case len(h.lacks) > 0:
		return nil, fmt.Errorf("the row is the header of a file that was joined to this one, and has no column %s; "+
			"add the column, or remove the rows below it", strings.Join(h.lacks, " or "))
	}
	return h.Columns, h.checkEncoding()
}

// RestoreHeader returns the columns of a text that LaterHeader took, perhaps for another type of record.
func (c *Columns) RestoreHeader(text []byte) (*Columns, error) {
	h := c.record.bestHeader(text)
	if h.named == 0 || len(h.lacks) > 0 {
		return nil, fmt.Errorf("the header %s lacks a column that the job needs", excerpt(text))
	}
	return h.Columns, h.checkEncoding()
}

// bestHeader splits text at the separator that names the most fields.
func (r *recordNames) bestHeader(text []byte) (best header) {
	if len(text) > longName {
		return best
	}
	for _, separator := range []byte(separators) {
		row, ok := splitRow(text, separator)
		if !ok {
			continue
		}
		if h := r.header(row); h.named > best.named {
			best = h
			best.label = "the header " + excerpt(text)
		}
	}
	return best
}

func splitRow(text []byte, separator byte) (*Row, bool) {
	row := &Row{separator: separator}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if i > 0 && !row.open || row.Add(line) != nil {
			return nil, false
		}
	}
	return row, !row.open
}

// isHeader decides whether a row that names at least one field is a header.
func (c *Columns) isHeader(h header, e Evidence) (bool, error) {
	known, unknown, hasNumber := c.countNames(h)
	complete := len(h.lacks) == 0
	switch {
	case complete && (e.BeginsFile || known > 1 && !e.IsRecord):
		return true, nil
	case hasNumber:
		return false, nil
	case !complete:
		return known > 1 && known > unknown || !e.IsRecord && known+unknown > 1 && h.namesTypedField(), nil
	case !e.IsRecord:
		return len(h.names) != len(c.names) || h.separator != c.separator || h.namesTypedField(), nil
	case h.named > 1, known > 1 && unknown == 0:
		return true, nil
	case known == 1 && len(h.names) == len(c.names):
		return false, nil // one value happens to be a name, as in "ann,user" below "user,role"
	}
	return false, ErrMayBeHeader
}

// countNames counts the different cells of h that name a field or one of c's columns,
// and the others. hasNumber says that one of the others begins with a digit.
func (c *Columns) countNames(h header) (known, unknown int, hasNumber bool) {
	present := map[string]bool{}
	for _, name := range c.names {
		present[name] = true
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(h.names))) {
		_, isField := c.record.byWords[name]
		switch {
		case name == "":
		case isField || present[name]:
			known++
		default:
			unknown++
			hasNumber = hasNumber || name[0]-'0' <= 9
		}
	}
	return known, unknown, hasNumber
}

// namesTypedField reports whether h names a field whose values are never names.
func (h header) namesTypedField() bool {
	for i, column := range h.of {
		if column >= 0 && h.record.fields[i].refusesNames() {
			return true
		}
	}
	return false
}
