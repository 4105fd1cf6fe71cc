// Package timetext reads times from numbers and text. It never guesses: a value
// that may mean two times is an error until its format is stated.
package timetext

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Format is what a job has stated about its times. The zero value states nothing.
type Format struct {
	name   string
	unit   *unit
	order  order
	layout string
}

// Choices lists what ParseFormat takes, for messages.
const Choices = "seconds, milliseconds, microseconds, nanoseconds, spreadsheet-days, " +
	`day-first, month-first, or a Go layout such as "02/01/2006 15:04"`

// ParseFormat takes one of Choices, or "".
func ParseFormat(name string) (Format, error) {
	for _, u := range units {
		if u.name == name {
			return Format{name: name, unit: u}, nil
		}
	}
	switch order(name) {
	case "", dayFirst, monthFirst:
		return Format{name: name, order: order(name)}, nil
	}
	if !holdsDate(name) {
		return Format{}, fmt.Errorf("%q is not a time format; write %s", name, Choices)
	}
	// The time package takes a zone name that it does not know for UTC.
	if strings.Contains(name, "MST") && !strings.Contains(name, "-07") && !strings.Contains(name, "Z07") {
		return Format{}, fmt.Errorf("the time layout %q has a zone's name and no offset, and names such as CST are ambiguous", name)
	}
	return Format{name: name, layout: name}, nil
}

// holdsDate reports whether a layout has a year, a month and a day.
func holdsDate(layout string) bool {
	sample := time.Date(2024, time.November, 23, 0, 0, 0, 0, time.UTC)
	parsed, err := time.Parse(layout, sample.Format(layout))
	return err == nil && parsed.Equal(sample)
}

// UnclearError is a value that cannot be read until its format is stated.
type UnclearError struct {
	problem string
	// Formats are those that the value may have, the likeliest first.
	Formats []string
}

func (e *UnclearError) Error() string { return e.problem }

func unclear(problem string, formats ...string) error { return &UnclearError{problem, formats} }

// Lengths are bounded, since the arithmetic on numbers is exact.
var number = regexp.MustCompile(`^[-+]?\d{1,40}(\.\d{0,40})?([eE][-+]?\d{1,2})?$`)

// Parse reads a number or a date. A date with no zone is in UTC.
func (f Format) Parse(text []byte) (time.Time, error) {
	if f.layout != "" {
		t, err := time.ParseInLocation(f.layout, string(text), time.UTC)
		if err != nil {
			return t, fmt.Errorf("%.80q is not a time of the layout %q", text, f.layout)
		}
		return t, nil
	}
	if t, ok := commonTime(text); ok {
		return t, nil
	}
	if number.Match(text) {
		return f.fromNumber(string(text))
	}
	return f.fromDate(string(text))
}
