package format

import (
	"bytes"
	"fmt"
	"slices"
)

// Row splits the lines of one CSV row into cells.
type Row struct {
	separator byte
	// padded rows have spaces around their cells that are not part of them.
	padded bool
	widest int    // or 0
	text   []byte // the cells, unquoted, end to end
	ends   []int32
	quotes []int32 // the columns that are in quotes
	open   bool
	quoted bool // the last cell
}

// spareColumns limits how far a row whose quotes keep reopening may run past the header's columns. After the error each
// of its lines is tried as a row, so without a limit the time would be quadratic.
const spareColumns = 100

// Reset begins a row of a file with the given columns.
func (r *Row) Reset(c *Columns) {
	*r = Row{separator: c.separator, padded: c.padded, widest: len(c.names) + spareColumns, text: r.text[:0], ends: r.ends[:0], quotes: r.quotes[:0]}
}

// Open reports whether the row stops inside quotes, and so needs another line.
func (r *Row) Open() bool { return r.open }

// Blank reports whether the row has only separators and space. A lone "" is not
// blank: it is how a file of one column holds an empty string.
func (r *Row) Blank() bool {
	return len(bytes.TrimSpace(r.text)) == 0 && (len(r.ends) > 1 || !r.quoted)
}

// totalLabels begin a spreadsheet's row of totals.
var (
	totalLabels    = []string{"total", "total:", "totals", "totals:", "grand total", "grand total:", "sum", "sum:"}
	totalPrefilter = newPrefilter(totalLabels)
)

// HasTotalLabel reports whether a complete row begins with a word such as "Total", and has more cells.
func (r *Row) HasTotalLabel() bool {
	label := r.cell(0)
	return totalPrefilter.mayHold(label) && len(r.ends) > 1 && isOneOf(totalLabels, label)
}

// Add takes the row's next line, without its line break.
func (r *Row) Add(line []byte) error {
	if r.open {
		r.text = append(r.text, '\n')
	}
	for {
		if !r.open {
			if rest := r.trimLeft(line); len(rest) > 0 && rest[0] == '"' {
				line = rest[1:]
				r.open = true
			}
		}
		if r.quoted = r.open; r.quoted {
			line = r.unquote(line)
			if r.open && r.widest > 0 && len(r.ends) > r.widest {
				return fmt.Errorf("a quote is opened, and the row runs on %d columns past the header's; write a quote inside quotes twice", spareColumns)
			} else if r.open {
				return nil
			}
		}
		end := bytes.IndexByte(line, r.separator)
		cell := line
		if end >= 0 {
			cell = line[:end]
		}
		if r.quoted || r.padded {
			cell = bytes.Trim(cell, " \t")
		}
		if r.quoted && len(cell) > 0 {
			return fmt.Errorf("column %d has %s after its closing quote; write a quote inside quotes twice", len(r.ends)+1, excerpt(cell))
		}
		if r.quoted {
			r.quotes = append(r.quotes, int32(len(r.ends)))
		}
		r.text = append(r.text, cell...)
		r.ends = append(r.ends, int32(len(r.text)))
		if end < 0 {
			return nil
		}
		line = line[end+1:]
	}
}

// trimLeft passes over the spaces that may stand before an opening quote.
func (r *Row) trimLeft(line []byte) []byte {
	for len(line) > 0 && (line[0] == ' ' || line[0] == '\t' && r.separator != '\t') {
		line = line[1:]
	}
	return line
}

// unquote takes quoted text, and returns what follows its closing quote.
func (r *Row) unquote(line []byte) []byte {
	for {
		text, rest, found := bytes.Cut(line, []byte(`"`))
		r.text = append(r.text, text...)
		if !found || len(rest) == 0 || rest[0] != '"' {
			r.open = !found
			return rest
		}
		r.text = append(r.text, '"')
		line = rest[1:]
	}
}

func (r *Row) isQuoted(i int) bool {
	_, found := slices.BinarySearch(r.quotes, int32(i))
	return found
}

func (r *Row) cell(i int) []byte {
	if i == 0 {
		return r.text[:r.ends[0]]
	}
	return r.text[r.ends[i-1]:r.ends[i]]
}
