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
	record     *recordNames
	label      string // names the header in errors
	separator  byte
	padded     bool
	quoted     bool     // every name is in quotes
	names      []string // the columns' names, normalised by wordsOf
	of         []int    // for each field, its column or -1
	duplicates []duplicateColumn
	// undecided lists the time fields whose columns may still turn out to hold day numbers.
	undecided []int
}

// Padded reports whether the header has spaces around its names.
func (c *Columns) Padded() bool { return c.padded }

// duplicateColumn is a further column whose name fits a field as well as the first column's does.
type duplicateColumn struct{ field, column int }

// CSV fills a zero record from a complete row.
func (d *Decoder[T]) CSV(c *Columns, row *Row, record *T) error {
	if len(row.ends) != len(c.names) || len(c.duplicates) > 0 {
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
			if err = f.wrapError(err); err != nil {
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
	for _, t := range c.duplicates {
		if first := c.of[t.field]; !bytes.Equal(row.cell(first), row.cell(t.column)) {
			return fmt.Errorf("columns %d and %d are both named %q, and their values differ; rename or remove one",
				first+1, t.column+1, c.record.fields[t.field].name)
		}
	}
	return nil
}

// CheckDayNumbers fails if a time column begins with a spreadsheet's day numbers. One such number could also be
// milliseconds, so each column is judged once, by its first conclusive value.
func (c *Columns) CheckDayNumbers(row *Row) error {
	if len(c.undecided) == 0 {
		return nil
	}
	return c.decideTimeColumns(row)
}

func (c *Columns) decideTimeColumns(row *Row) error {
	for i := len(c.undecided) - 1; i >= 0; i-- {
		f := &c.record.fields[c.undecided[i]]
		p := f.plan.target()
		cell := bytes.TrimSpace(row.cell(c.of[c.undecided[i]]))
		if len(cell) == 0 || isCommonNull(cell) {
			continue
		}
		if n, err := strconv.ParseInt(trimZeroFraction(string(cell)), 10, 64); err == nil {
			err = p.timeFormat.CheckDayNumber(n)
			if err != nil && n%1000 == 0 {
				continue // a whole number of seconds is inconclusive
			}
			if err != nil {
				return f.wrapError(p.withTimeHint(err))
			}
		}
		c.undecided = slices.Delete(c.undecided, i, i+1)
	}
	return nil
}

// Resume says that rows below the header have been read and checked before.
func (c *Columns) Resume() { c.undecided = nil }
