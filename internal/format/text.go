package format

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"

	"github.com/weir-io/weir/jobs"
)

// fromText fills v from bare text: a CSV cell, a JSON key, or what is inside a
// JSON string. Space around anything but a string is ignored.
func (p *plan) fromText(text []byte, v reflect.Value) error {
	if p.kind == reflect.Pointer {
		return p.point(v, func(target reflect.Value) error { return p.elem.fromText(text, target) })
	}
	if p.kind != reflect.String || p.typ == numberType {
		if text = bytes.TrimSpace(text); len(text) == 0 {
			return errEmpty
		}
	}
	switch {
	case p.isTime:
		return p.setTime(text, v, false)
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
		return setNumber(text, v, false)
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
	if string(text) != "null" && json.Valid(text) {
		if err := u.UnmarshalJSON(text); err == nil || jobs.IsTransient(err) {
			return err
		}
	}
	v.SetZero()
	return u.UnmarshalJSON(appendString(nil, string(text)))
}
