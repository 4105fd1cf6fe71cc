package format

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Columns is what a CSV header says about the rows below it.
type Columns struct {
	record    *recordNames
	label     string // names the header in errors
	separator byte
	padded    bool
	quoted    bool     // every name is in quotes
	names     []string // by wordsOf
	of        []int    // for each field, its column or -1
	twins     []twin
	// unsettled are the time fields whose columns may yet turn out to hold day numbers.
	unsettled []int
}

// Padded reports whether the header has spaces around its names.
func (c *Columns) Padded() bool { return c.padded }

// twin is a further column whose name fits a field as well as the first.
type twin struct{ field, column int }

// CSV fills a zero record from a complete row.
func (d *Decoder[T]) CSV(c *Columns, row *Row, record *T) error {
	if len(row.ends) != len(c.names) || len(c.twins) > 0 {
		if err := c.checkShape(row); err != nil {
			return err
		}
	}
	p := d.root
	v := reflect.ValueOf(record).Elem()
	if p.kind == reflect.Pointer {
		v.Set(reflect.New(p.elem.typ))
		p = p.elem
		v = v.Elem()
	}
	for i, column := range c.of {
		if column < 0 {
			continue
		}
		f := &p.fields[i]
		cell := row.cell(column)
		var err error
		switch {
		case !utf8.Valid(cell):
			err = errUTF8
		case f.nulls != nil || len(cell) == 0 || commonNulls.mayHold(cell):
			err = c.fillOrNull(f, cell, row.isQuoted(column), v)
		default:
			err = f.plan.fromText(cell, f.in(v))
		}
		if err != nil {
			if err = f.judge(err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Columns) checkShape(row *Row) error {
	switch n := len(row.ends); {
	case n < len(c.names):
		return fmt.Errorf("%s has %d columns and the row has only %d", c.label, len(c.names), n)
	case n > len(c.names):
		return fmt.Errorf("%s has %d columns and the row has %d; a value that holds %q needs quotes", c.label, len(c.names), n, c.separator)
	}
	for _, t := range c.twins {
		if first := c.of[t.field]; !bytes.Equal(row.cell(first), row.cell(t.column)) {
			return fmt.Errorf("columns %d and %d are both named %q, and their values differ; rename or remove one",
				first+1, t.column+1, c.record.fields[t.field].name)
		}
	}
	return nil
}

// CheckDayNumbers fails if a time column begins with a spreadsheet's day numbers. One
// such number could also be milliseconds, so each column is judged by its first telling value.
func (c *Columns) CheckDayNumbers(row *Row) error {
	if len(c.unsettled) == 0 {
		return nil
	}
	return c.settle(row)
}

func (c *Columns) settle(row *Row) error {
	for i := len(c.unsettled) - 1; i >= 0; i-- {
		f := &c.record.fields[c.unsettled[i]]
		p := f.plan.target()
		cell := bytes.TrimSpace(row.cell(c.of[c.unsettled[i]]))
		if len(cell) == 0 || isCommonNull(cell) {
			continue
		}
		if n, err := strconv.ParseInt(trimZeroFraction(string(cell)), 10, 64); err == nil {
			err = p.timeFormat.CheckDayNumber(n)
			if err != nil && n%1000 == 0 {
				continue // a whole number of seconds tells nothing
			}
			if err != nil {
				return f.judge(p.withTimeHint(err))
			}
		}
		c.unsettled = slices.Delete(c.unsettled, i, i+1)
	}
	return nil
}

// Resume says that rows below the header have been read and checked before.
func (c *Columns) Resume() { c.unsettled = nil }
