package format

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/timetext"
	"github.com/weir-io/weir/jobs"
)

var (
	jobsTimeType = reflect.TypeFor[jobs.Time]()
	goTimeType   = reflect.TypeFor[time.Time]()
)

// time consumes a time, whose first byte is c.
func (s *scanner) time(c byte, p *plan, v reflect.Value) error {
	if c == '"' {
		text, err := s.string()
		if err != nil {
			return err
		}
		return p.fromText(text, v)
	}
	start := s.at
	if n, ok := s.smallInteger(); ok && p.setWholeTime(n, v) {
		return nil
	}
	s.at = start
	text, err := s.raw()
	if err != nil {
		return err
	}
	return p.setTime(text, v, true)
}

// setWholeTime is the quick way to fill a jobs.Time from a whole number. It reports whether it did.
func (p *plan) setWholeTime(n int64, v reflect.Value) bool {
	millis, ok := p.timeFormat.Milliseconds(n)
	if !ok || p.kind != reflect.Int64 {
		return false
	}
	v.SetInt(millis)
	return true
}

// setTime fills a time from text, or from a JSON number.
func (p *plan) setTime(text []byte, v reflect.Value, isJSON bool) error {
	if n, ok := plainInteger(text); ok && p.setWholeTime(n, v) {
		return nil
	}
	if !isJSON && bytes.ContainsAny(text, "eE") {
		if _, padded := wholeDigits(text); padded {
			return errRounded(text)
		}
	}
	t, err := p.timeFormat.Parse(text)
	switch {
	case err != nil:
		return p.withTimeHint(err)
	case p.kind == reflect.Int64:
		v.SetInt(t.UnixMilli())
	default:
		*v.Addr().Interface().(*time.Time) = t
	}
	return nil
}

// withTimeHint adds the way in which this job can state the format of an unclear time.
func (p *plan) withTimeHint(err error) error {
	unclear, ok := errors.AsType[*timetext.UnclearError](err)
	if !ok {
		return err
	}
	if len(unclear.Formats) == 0 {
		return fmt.Errorf("%w; state its layout, as with %s", err, p.settingHint("time", "--time-format", "02/01/2006 15:04"))
	}
	var ways []string
	for _, format := range unclear.Formats {
		ways = append(ways, p.settingHint("time", "--time-format", format))
	}
	return fmt.Errorf("%w; state the format with %s", err, strings.Join(ways, " or "))
}

// settingHint returns the tag or the flag with which this job would set a value.
func (p *plan) settingHint(tag, flag, value string) string {
	switch {
	case !p.fromFlags:
		return fmt.Sprintf("the tag `%s:%q`", tag, value)
	case value == "" || strings.ContainsAny(value, " #"):
		return flag + " '" + value + "'"
	}
	return flag + " " + value
}
