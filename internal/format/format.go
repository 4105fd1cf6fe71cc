// Package format turns JSON and CSV text into typed records, and records into JSON Lines. It does no I/O. It is
// internal to the connectors, and not an API for other programs.
//
// Decoding never guesses: a value that is missing, out of range or ambiguous is an error. Input that fills no field is
// not checked. A decoded record shares no memory with the text. A Decoder or an Encoder belongs to one goroutine.
package format

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/weir-io/weir/internal/timetext"
	"github.com/weir-io/weir/jobs"
)

// Decoder fills records of type T.
type Decoder[T any] struct {
	root *plan
	scan scanner
}

// NewDecoder fails if T holds a type that text cannot fill, or a time format is not valid.
func NewDecoder[T any](dialect jobs.Dialect) (*Decoder[T], error) {
	t := reflect.TypeFor[T]()
	root, err := newPlanner(dialect).plan(t, dialect.Time)
	if err != nil {
		return nil, fmt.Errorf("cannot read records of type %s: %w", t, err)
	}
	return &Decoder[T]{root: root}, nil
}

// JSON fills a zero record from one JSON value.
func (d *Decoder[T]) JSON(text []byte, record *T) error {
	err := d.scan.document(text, d.root, reflect.ValueOf(record).Elem())
	if isAbsent(err) {
		return fmt.Errorf("the record %w", err)
	}
	return err
}

// NeedsDialect reports whether err is about a value that could be read if its format were stated.
func NeedsDialect(err error) bool {
	unclear, isTime := errors.AsType[*timetext.UnclearError](err)
	return isTime && len(unclear.Formats) > 0 || errors.Is(err, errMayBeNull)
}

// absent says why there is no value. The field decides whether that is an error.
type absent string

func (a absent) Error() string { return string(a) }

const (
	errMissing absent = "is missing"
	errNull    absent = "is null"
	errEmpty   absent = "is empty"
)

// isAbsent reports whether err itself is an absent. It does not unwrap, since a wrapped one is about an inner value.
func isAbsent(err error) bool {
	_, ok := err.(absent) //nolint:errorlint // see above
	return ok
}

var errUTF8 = errors.New("the text is not valid UTF-8; save the file as UTF-8")

// within names the place of an error in a record.
func within(place string, err error) error {
	if isAbsent(err) {
		return fmt.Errorf("%s %w", place, err)
	}
	return fmt.Errorf("%s: %w", place, err)
}

// excerpt quotes the start of a user's text for an error.
func excerpt(text []byte) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}
