package format

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weir-io/weir/jobs"
)

// sqlNull is how MySQL, PostgreSQL and Hive write a missing value. Nobody means it as text.
const sqlNull = `\N`

var (
	// unlikelyTexts are null markers that are ambiguous even in a required field.
	unlikelyTexts = []string{"NULL", "(null)", "#N/A", "<NA>"}
	// possibleTexts are null markers that are also words, names or codes.
	possibleTexts = []string{"null", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "None", "nil"}

	allNulls    = slices.Concat([]string{sqlNull}, unlikelyTexts, possibleTexts)
	commonNulls = newPrefilter(allNulls)
)

var errMayBeNull = errors.New("ambiguous: it may be text or mark a missing value")

// statedNulls returns the null markers of a field's tag, or else those of the dialect.
func statedNulls(sf reflect.StructField, dialect jobs.Dialect) []string {
	if list, ok := sf.Tag.Lookup("null"); ok {
		return SplitNulls(list)
	}
	return dialect.Null
}

// SplitNulls reads null markers that are separated by commas. The result is never nil.
func SplitNulls(list string) []string {
	if list == "" {
		return []string{}
	}
	return strings.Split(list, ",")
}

func isCommonNull(cell []byte) bool { return isOneOf(allNulls, cell) }

// fillOrNull sets a field of record from a cell that may stand for no value.
func (c *Columns) fillOrNull(f *field, cell []byte, quoted bool, record reflect.Value) error {
	isText := f.plan.target().isText()
	switch {
	case quoted && isText:
	case !quoted && len(cell) == 0:
		return errEmpty
	case slices.Contains(f.nulls, string(cell)), f.nulls == nil && string(cell) == sqlNull:
		return f.markedNull(cell)
	case f.nulls == nil && isText && c.isDoubtful(f, string(cell)):
		p := f.plan
		return fmt.Errorf("%s is %w; state that it is missing with %s, or text with %s",
			cell, errMayBeNull, p.settingHint("null", "--null", string(cell)), p.settingHint("null", "--null", ""))
	}
	v := f.in(record)
	err := f.plan.fromText(cell, v)
	if err != nil && isCommonNull(cell) && !jobs.IsTransient(err) {
		v.SetZero()
		return f.markedNull(cell)
	}
	return err
}

// isDoubtful reports whether an unquoted cell in a text field may mark a missing value. A file that quotes its header,
// as R does, would have quoted real text.
func (c *Columns) isDoubtful(f *field, cell string) bool {
	return slices.Contains(unlikelyTexts, cell) || (f.optional || c.quoted) && slices.Contains(possibleTexts, cell)
}

func (f *field) markedNull(cell []byte) error {
	if f.optional {
		return errNull
	}
	return absent(fmt.Sprintf("is %s, which marks a missing value", bytes.TrimSpace(cell)))
}

// isText reports whether a word such as NULL could be a value of the type.
func (p *plan) isText() bool {
	return p.kind == reflect.String && p.typ != numberType || p.kind == reflect.Interface || !p.unmarshalsItself() && p.isBytes()
}

func (p *plan) unmarshalsItself() bool { return !p.isTime && (p.ownJSON || p.ownText) }
