package format

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
)

// fromText fills v from bare text: a CSV cell, a JSON key, or what is inside a
// JSON string. Space around anything but a string is ignored.
func (p *plan) fromText(text []byte, v reflect.Value) error {
	if p.kind != reflect.String || p.typ == numberType {
		if p.kind == reflect.Pointer && len(text) > 0 {
			return p.point(v, func(target reflect.Value) error { return p.elem.fromText(text, target) })
		}
		if text = bytes.TrimSpace(text); len(text) == 0 {
			return errEmpty
		}
	}
	switch {
	case p.ownText:
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(text)
	case p.ownJSON:
		return textToUnmarshaler(text, v)
	case p.typ == numberType:
		if number, _ := (&scanner{text: text}).number(); len(number) < len(text) {
			return fmt.Errorf("%s is not a number", excerpt(text))
		}
		v.SetString(string(text))
	case p.kind == reflect.String:
		v.SetString(string(text))
	case p.kind == reflect.Bool:
		b, err := strconv.ParseBool(string(text))
		if err != nil {
			return fmt.Errorf("%s is neither true nor false", excerpt(text))
		}
		v.SetBool(b)
	case isScalar(p.kind):
		if v.Kind() < reflect.Float32 && bytes.IndexByte(text, '.') >= 0 && dottedThousands.Match(text) {
			return fmt.Errorf("%s is ambiguous: the point may mark thousands or decimals; write digits only", excerpt(text))
		}
		return setNumber(text, v)
	case p.kind == reflect.Interface && text[0] != '{' && text[0] != '[':
		v.Set(reflect.ValueOf(string(text)))
	case p.isBytes():
		b, err := base64.StdEncoding.AppendDecode(nil, text)
		if err != nil {
			return fmt.Errorf("%s is not base64", excerpt(text))
		}
		v.SetBytes(b)
	default:
		return new(scanner).document(text, p, v)
	}
	return nil
}

// point sets the pointer v to a new value, if fill succeeds.
func (p *plan) point(v reflect.Value, fill func(reflect.Value) error) error {
	target := reflect.New(p.elem.typ)
	err := fill(target.Elem())
	if err == nil {
		v.Set(target)
	}
	return err
}

// textToUnmarshaler offers the text as the JSON that it is, or else as a string.
func textToUnmarshaler(text []byte, v reflect.Value) error {
	u := v.Addr().Interface().(json.Unmarshaler)
	if string(text) == "null" && v.Kind() != reflect.String {
		return errNull
	}
	if string(text) != "null" && json.Valid(text) && u.UnmarshalJSON(text) == nil {
		return nil
	}
	v.SetZero()
	return u.UnmarshalJSON(appendString(nil, string(text)))
}

var dottedThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+$`)

// setNumber fills a number from decimal text. An integer may end in a point and
// zeros, but has no exponent: that is how spreadsheets write one they have rounded.
func setNumber(text []byte, v reflect.Value) error {
	var err error
	switch {
	case v.CanInt():
		var n int64
		n, err = strconv.ParseInt(string(trimZeroFraction(text)), 10, v.Type().Bits())
		v.SetInt(n)
	case v.CanUint():
		var n uint64
		n, err = strconv.ParseUint(string(trimZeroFraction(bytes.TrimPrefix(text, []byte("+")))), 10, v.Type().Bits())
		v.SetUint(n)
	case bytes.ContainsAny(text, "nNxX_"): // NaN, Inf and Go's own literals
		err = strconv.ErrSyntax
	default:
		var f float64
		f, err = strconv.ParseFloat(string(text), v.Type().Bits())
		v.SetFloat(f)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange), v.CanUint() && text[0] == '-':
		return fmt.Errorf("%s is out of range for %s", excerpt(text), v.Kind())
	case bytes.ContainsRune(text, ',') && len(bytes.Trim(text, "+-.,0123456789")) == 0:
		return fmt.Errorf("%s is ambiguous: the comma may mark thousands or decimals; write it like 1234 or 1234.5", excerpt(text))
	case v.CanFloat():
		return fmt.Errorf("%s is not a number", excerpt(text))
	}
	return fmt.Errorf("%s is not a whole number in plain digits", excerpt(text))
}

func trimZeroFraction(text []byte) []byte {
	if point := bytes.IndexByte(text, '.'); point > 0 && len(bytes.TrimLeft(text[point+1:], "0")) == 0 {
		return text[:point]
	}
	return text
}
