package format

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// separators are those that a header may use, the likeliest first.
const separators = ",;\t|"

// longName is the longest line in which a column's quoted name may continue.
const longName = 64 << 10

// recordNames finds the fields of a record by the names of columns.
type recordNames struct {
	*plan
	byWords   map[string]int // a field's index by wordsOf its name, or -1 if that is ambiguous
	prefilter *prefilter
	// refusesNames says that some required field cannot hold a column's name, so a header never parses as a record.
	refusesNames bool
}

func newRecordNames(p *plan) *recordNames {
	r := &recordNames{plan: p, byWords: map[string]int{"": -1}}
	var spellings []string
	for i, f := range p.fields {
		words := wordsOf(f.name)
		addUnique(r.byWords, words, i)
		spellings = append(spellings, f.name)
		if words != "" {
			spellings = append(spellings, words)
		}
		r.refusesNames = r.refusesNames || !f.optional && f.refusesNames()
	}
	r.prefilter = newPrefilter(spellings)
	return r
}

func (f *field) refusesNames() bool {
	p := f.plan.target()
	return !p.isText() && !p.unmarshalsItself()
}

// find returns the field that a column's name fits, or -1.
func (r *recordNames) find(name []byte) (int, match) {
	if i, m := r.lookup(name); m != noMatch {
		return i, m
	}
	if i, ok := r.byWords[wordsOf(string(name))]; ok && i >= 0 {
		return i, sameWords
	}
	return -1, noMatch
}

// wordsOf normalises a name, so that "Unit Price", "unit_price" and "UnitPrice" are equal.
func wordsOf(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// header is a row read as a header.
type header struct {
	*Columns
	named   int      // how many fields it names
	lacks   []string // the required fields that it does not name, in quotes
	invalid bool     // some name is not UTF-8
}

// header gives each field the column whose name fits it best.
func (r *recordNames) header(row *Row) header {
	h := header{Columns: &Columns{
		record: r, separator: row.separator, quoted: len(row.quotes) == len(row.ends),
		of: slices.Repeat([]int{-1}, len(r.fields)),
	}}
	matched := make([]match, len(r.fields))
	for column := range row.ends {
		name := bytes.TrimSpace(row.cell(column))
		h.names = append(h.names, wordsOf(string(name)))
		h.padded = h.padded || len(name) < len(row.cell(column))
		h.invalid = h.invalid || !utf8.Valid(name)
		switch i, m := r.find(name); {
		case m == noMatch:
		case m > matched[i]:
			h.of[i] = column
			matched[i] = m
			h.duplicates = slices.DeleteFunc(h.duplicates, func(t duplicateColumn) bool { return t.field == i })
		case m == matched[i]:
			h.duplicates = append(h.duplicates, duplicateColumn{i, column})
		}
	}
	for i, f := range r.fields {
		switch {
		case h.of[i] >= 0:
			h.named++
			if f.plan.target().isTime {
				h.undecided = append(h.undecided, i)
			}
		case !f.optional:
			h.lacks = append(h.lacks, fmt.Sprintf("%q", f.name))
		}
	}
	return h
}

// checkEncoding fails if the header may name a field in another encoding.
func (h header) checkEncoding() error {
	for i, f := range h.record.fields {
		if h.invalid && h.of[i] < 0 && !f.hasASCIIName() {
			return fmt.Errorf("the header has no column %q: %w", f.name, errUTF8)
		}
	}
	return nil
}

// HeaderSearch looks for the first line that names a record's fields: all that
// are required, and at least one.
type HeaderSearch struct {
	record *recordNames
	lines  int
	open   []*Row // possible headers that go on in the next line
	// nearest is the row that named the most fields, for the error.
	nearest     header
	nearestLine int
}

// SearchHeader begins a search. It returns nil if CSV cannot fill a T.
func (d *Decoder[T]) SearchHeader() *HeaderSearch {
	p := d.root.target()
	if len(p.fields) == 0 {
		return nil
	}
	return &HeaderSearch{record: newRecordNames(p)}
}

// Add takes the file's next line, and returns the columns if it ends the header.
func (s *HeaderSearch) Add(line []byte) (*Columns, error) {
	s.lines++
	rows := s.open
	s.open = nil
	if len(line) > longName {
		rows = nil
	}
	for _, separator := range []byte(separators) {
		rows = append(rows, &Row{separator: separator})
	}
	var best header
	for _, row := range rows {
		if row.Add(line) != nil {
			continue
		}
		if row.open {
			s.open = append(s.open, row)
			continue
		}
		h := s.record.header(row)
		if h.named > s.nearest.named {
			s.nearest = h
			s.nearestLine = s.lines
		}
		if h.named > best.named && len(h.lacks) == 0 {
			best = h
		}
	}
	if best.named == 0 {
		return nil, nil
	}
	best.label = fmt.Sprint("the header in line ", s.lines)
	return best.Columns, best.checkEncoding()
}

// Failure says what the lines so far lack.
func (s *HeaderSearch) Failure() error {
	if s.nearest.named > 0 {
		if err := s.nearest.checkEncoding(); err != nil {
			return err
		}
		return fmt.Errorf("no CSV header: line %d comes nearest, but has no column %s", s.nearestLine, strings.Join(s.nearest.lacks, " or "))
	}
	var names []string
	for _, f := range s.record.fields {
		names = append(names, f.name)
	}
	return fmt.Errorf("no CSV header: the rows need a line above them that names their columns, such as %s", strings.Join(names, ","))
}
