package format

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/weir-io/weir/jobs"
)

// document fills v from a text that holds exactly one value.
func (s *scanner) document(text []byte, p *plan, v reflect.Value) error {
	s.text = text
	s.at = 0
	s.depth = 0
	err := s.value(p, v)
	if err != nil && !isAbsent(err) {
		return err
	}
	s.peek()
	if s.at < len(text) {
		return s.expected("the end of the record")
	}
	return err
}

// value consumes a value into v, which is zero.
func (s *scanner) value(p *plan, v reflect.Value) error {
	c := s.peek()
	if c == 'n' && s.take("null") {
		return errNull
	}
	if p.isTime {
		return s.time(c, p, v)
	}
	if p.ownJSON || p.ownText {
		return s.custom(p, v)
	}
	switch p.kind {
	case reflect.String:
		if c == '"' && p.typ != numberType {
			text, err := s.string()
			v.SetString(string(text))
			return err
		}
		if c != '"' && p.typ == numberType {
			text, err := s.number()
			v.SetString(string(text))
			return err
		}
	case reflect.Int64:
		if n, ok := s.smallInteger(); ok {
			v.SetInt(n)
			return nil
		}
	case reflect.Int, reflect.Int32:
		start := s.at
		if n, ok := s.smallInteger(); ok && !v.OverflowInt(n) {
			v.SetInt(n)
			return nil
		}
		s.at = start
	case reflect.Bool:
		if s.take("true") || s.take("false") {
			v.SetBool(c == 't')
			return nil
		}
	case reflect.Struct:
		if c == '{' {
			return s.object(p, v)
		}
	case reflect.Map:
		if c == '{' {
			return s.entries(p, v)
		}
	case reflect.Slice, reflect.Array:
		if c == '[' {
			return s.list(p, v)
		}
	case reflect.Pointer:
		return p.point(v, func(target reflect.Value) error { return s.value(p.elem, target) })
	case reflect.Interface:
		return s.dynamic(c, v)
	}
	return s.converted(c, p, v)
}

// converted fills v from a value that is parsed as text: a number, or a string
// that holds a number, a boolean or base64.
func (s *scanner) converted(c byte, p *plan, v reflect.Value) error {
	want := "a number"
	switch p.kind {
	case reflect.String:
		want = "a string"
	case reflect.Bool:
		want = "true or false"
	case reflect.Struct, reflect.Map:
		want = "an object"
	case reflect.Slice, reflect.Array:
		want = "an array"
	default:
		if c == '-' || c-'0' <= 9 {
			text, err := s.number()
			if err != nil {
				return err
			}
			return setNumber(text, v, true)
		}
	}
	if c == '"' && (isScalar(p.kind) || p.isBytes()) {
		text, err := s.string()
		if err != nil {
			return err
		}
		return p.fromText(text, v)
	}
	text, err := s.raw()
	switch {
	case err != nil:
		return err
	case string(text) == `""`:
		return errEmpty
	}
	return fmt.Errorf("expected %s, found the JSON %s", want, excerpt(text))
}

// custom fills a type that unmarshals itself. UnmarshalText is given numbers too.
func (s *scanner) custom(p *plan, v reflect.Value) error {
	if !p.ownJSON && s.peek() == '"' {
		text, err := s.string()
		if err != nil {
			return err
		}
		return p.fromText(text, v)
	}
	text, err := s.raw()
	switch {
	case err != nil:
		return err
	case string(text) == `""` && p.kind != reflect.String:
		return errEmpty
	case p.ownJSON:
		return v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(text)
	case text[0] == '{' || text[0] == '[':
		return fmt.Errorf("expected a string, found the JSON %s", excerpt(text))
	}
	return p.fromText(text, v)
}

// quoted fills v from the JSON inside a string.
func (s *scanner) quoted(p *plan, v reflect.Value) error {
	if s.peek() != '"' {
		return s.value(p, v)
	}
	text, err := s.string()
	if err != nil {
		return err
	}
	return new(scanner).document(text, p, v)
}

func (s *scanner) entries(p *plan, v reflect.Value) error {
	v.Set(reflect.MakeMap(p.typ))
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	return s.members('}', func() error {
		name, err := s.key()
		if err != nil {
			return err
		}
		s.unescaped = nil // name may lie in it
		key.SetZero()
		elem.SetZero()
		if err = p.key.fromText(name, key); err == nil {
			err = s.element(p.elem, elem)
		}
		if err != nil {
			return within("key "+excerpt(name), err)
		}
		if earlier := v.MapIndex(key); earlier.IsValid() && !sameValue(earlier, elem) {
			return fmt.Errorf("key %s is given twice, with different values", excerpt(name))
		}
		v.SetMapIndex(key, elem)
		return nil
	})
}

func (s *scanner) list(p *plan, v reflect.Value) error {
	if p.kind == reflect.Slice {
		v.Set(reflect.MakeSlice(p.typ, 0, 0))
	}
	n := 0
	err := s.members(']', func() error {
		n++
		if p.kind == reflect.Slice {
			v.Grow(1)
			v.SetLen(n)
		}
		if n > v.Len() {
			return s.skip()
		}
		if err := s.element(p.elem, v.Index(n-1)); err != nil {
			return within(fmt.Sprint("element ", n), err)
		}
		return nil
	})
	if err == nil && n != v.Len() {
		return fmt.Errorf("expected %d elements, found %d", v.Len(), n)
	}
	return err
}

// element fills a member of a map or a list, which may be absent if it can be nil.
func (s *scanner) element(p *plan, v reflect.Value) error {
	err := s.value(p, v)
	if isAbsent(err) {
		switch p.kind {
		case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
			return nil
		}
	}
	return err
}

var numberType = reflect.TypeFor[json.Number]()

// dynamicPlans are those of the types that an interface is filled with.
var dynamicPlans = func() map[reflect.Type]*plan {
	plans := map[reflect.Type]*plan{}
	for _, t := range []reflect.Type{
		reflect.TypeFor[map[string]any](), reflect.TypeFor[[]any](), reflect.TypeFor[string](), reflect.TypeFor[bool](), numberType,
	} {
		p, err := newPlanner(jobs.Dialect{}).plan(t, "")
		if err != nil {
			panic(err)
		}
		plans[t] = p
	}
	return plans
}()

// dynamic fills an interface. Numbers become json.Number, so they stay exact.
func (s *scanner) dynamic(c byte, v reflect.Value) error {
	t := numberType
	switch c {
	case '{':
		t = reflect.TypeFor[map[string]any]()
	case '[':
		t = reflect.TypeFor[[]any]()
	case '"':
		t = reflect.TypeFor[string]()
	case 't', 'f':
		t = reflect.TypeFor[bool]()
	}
	target := reflect.New(t).Elem()
	err := s.value(dynamicPlans[t], target)
	v.Set(target)
	return err
}
