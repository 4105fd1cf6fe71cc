package format

import (
	"bytes"
	"fmt"
	"reflect"
	"time"

	"github.com/weir-io/weir/jobs"
)

var timeType = reflect.TypeFor[jobs.Time]()

// time consumes a jobs.Time, whose first byte is c.
func (s *scanner) time(c byte, p *plan, v reflect.Value) error {
	if n, ok := s.smallInteger(); ok {
		v.SetInt(n)
		return nil
	}
	if c == '"' {
		text, err := s.string()
		if err != nil {
			return err
		}
		return p.fromText(text, v)
	}
	text, err := s.raw()
	if err != nil {
		return err
	}
	return setTime(text, v, true)
}

// setTime fills a jobs.Time. A number follows the rules of any integer, and the
// type itself judges whatever is in no common form.
func setTime(text []byte, v reflect.Value, isJSON bool) error {
	if t, ok := commonTime(text); ok {
		v.SetInt(t.UnixMilli())
		return nil
	}
	if err := parseNumber(string(text), v); err == nil {
		return nil
	}
	if decimal.Match(text) {
		if err := setNumber(text, v, isJSON); err != nil {
			return fmt.Errorf("as epoch milliseconds, %w", err)
		}
		return nil
	}
	return v.Addr().Interface().(*jobs.Time).UnmarshalText(text)
}

// commonTime respells a time as strict RFC 3339, which the time package reads with no layout.
func commonTime(text []byte) (t time.Time, ok bool) {
	const date, seconds = len(time.DateOnly), len(time.DateTime)
	var room [len(time.RFC3339Nano) + 1]byte
	if len(text) < seconds || len(text) >= len(room) || text[date] != 'T' && text[date] != ' ' {
		return t, false
	}
	strict := append(room[:0], text...)
	if strict[date] = 'T'; !bytes.ContainsAny(text[seconds:], "Z+-") {
		strict = append(strict, 'Z')
	}
	err := t.UnmarshalText(strict)
	return t, err == nil
}
