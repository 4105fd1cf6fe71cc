package format

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// setNumber fills a number from decimal text. A JSON number is taken literally. Other text may come from a spreadsheet,
// and so may be ambiguous.
func setNumber(text []byte, v reflect.Value, isJSON bool) error {
	if n, ok := plainInteger(text); ok && v.Kind() == reflect.Int64 {
		v.SetInt(n)
		return nil
	}
	err := parseNumber(string(text), v)
	if err == nil {
		return nil
	}
	if digits, ok := bytes.CutPrefix(text, []byte("\u2212")); ok { // the minus sign of some locales
		return setNumber(append([]byte("-"), digits...), v, isJSON)
	}
	if !isJSON && dottedThousands.Match(text) {
		return fmt.Errorf("%s is ambiguous: the point may mark thousands or decimals; write digits only", excerpt(text))
	}
	if digits, padded := wholeDigits(text); digits != "" && !v.CanFloat() {
		if padded && !isJSON {
			return errRounded(text)
		}
		if parseNumber(digits, v) == nil {
			return nil
		}
		err = strconv.ErrRange
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%s is out of range for %s", excerpt(text), v.Kind())
	case bytes.ContainsRune(text, ',') && len(bytes.Trim(text, "+-.,0123456789")) == 0:
		return fmt.Errorf("%s is ambiguous: the comma may mark thousands or decimals; write it like 1234 or 1234.5", excerpt(text))
	case v.CanFloat():
		return fmt.Errorf("%s is not a number", excerpt(text))
	}
	return fmt.Errorf("%s is not a whole number in plain digits", excerpt(text))
}

// plainInteger is the quick way to read a text that is just a small integer.
func plainInteger(text []byte) (int64, bool) {
	s := scanner{text: text}
	n, ok := s.smallInteger()
	return n, ok && s.at == len(text)
}

func errRounded(text []byte) error {
	return fmt.Errorf("%s may have been rounded; write all of its digits", excerpt(text))
}

func parseNumber(text string, v reflect.Value) error {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(trimZeroFraction(text), 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(trimZeroFraction(text), 10, v.Type().Bits())
		v.SetUint(n)
		return err
	case strings.ContainsAny(text, "nNxX_"): // NaN, Inf and Go's own literals
		return strconv.ErrSyntax
	}
	f, err := strconv.ParseFloat(text, v.Type().Bits())
	v.SetFloat(f)
	return err
}

// trimZeroFraction keeps the common 12.0 and 12.00 off the slow path.
func trimZeroFraction(text string) string {
	if whole, fraction, _ := strings.Cut(text, "."); fraction == "0" || fraction == "00" {
		return whole
	}
	return text
}

var (
	decimal         = regexp.MustCompile(`^(?:\+|(-))?(\d+)(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?$`)
	dottedThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+$`)
)

// wholeDigits rewrites a whole number without its point or exponent, and returns "" for any other text. padded says
// that the exponent stood for digits that were not written.
func wholeDigits(text []byte) (digits string, padded bool) {
	m := decimal.FindStringSubmatch(string(text))
	if m == nil {
		return "", false
	}
	exponent, _ := strconv.Atoi(m[4]) // 0 if there is none
	sign := m[1]
	digits = m[2] + m[3]
	point := max(len(m[2])+exponent, 0)
	switch {
	case strings.Trim(digits, "0") == "":
		return "0", false
	case point > len(digits):
		return sign + digits + strings.Repeat("0", point-len(digits)), true
	case strings.Trim(digits[point:], "0") != "":
		return "", false
	}
	return sign + digits[:point], false
}
