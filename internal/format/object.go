package format

import (
	"errors"
	"reflect"
)

// object fills a struct. Each field takes the key that matches its name best.
func (s *scanner) object(p *plan, v reflect.Value) error {
	var room [64]match
	matched := room[:]
	if len(p.fields) > len(room) {
		matched = make([]match, len(p.fields))
	}
	// The failure of a key in another letter case counts only if no exact key follows.
	var failures []error
	key, count := &p.keys.start, 0
	more, err := s.enter('}')
	for ; more; more, err = s.next('}') {
		var named namedField
		if named, key, err = s.field(p, key); err != nil {
			return err
		}
		i := named.index
		if i < 0 || named.match < matched[i] {
			if err := s.skip(); err != nil {
				return err
			}
			continue
		}
		f, start, depth := &p.fields[i], s.at, s.depth
		switch {
		case matched[i] == noMatch && !f.quoted:
			err = s.value(f.plan, f.in(v))
		case matched[i] == named.match:
			err = s.fillAgain(f, f.in(v))
		default:
			if failures != nil {
				failures[i] = nil
			}
			f.in(v).SetZero()
			err = s.fill(f, f.in(v))
		}
		if matched[i] == noMatch {
			count++
		}
		matched[i] = named.match
		if err == nil || f.optional && isAbsent(err) {
			continue
		}
		if errors.Is(err, errTooDeep) {
			return errTooDeep // without its thousand places
		}
		err = f.judge(err)
		s.at, s.depth = start, depth
		if named.match == exactName || s.skip() != nil {
			return err
		}
		if failures == nil {
			failures = make([]error, len(p.fields))
		}
		if failures[i] == nil {
			failures[i] = err
		}
	}
	for _, failure := range failures {
		if failure != nil {
			return failure
		}
	}
	if err != nil || count == len(p.fields) {
		return err
	}
	for i := range p.fields {
		if f := &p.fields[i]; matched[i] == noMatch && !f.optional {
			return f.judge(errMissing)
		}
	}
	return nil
}

// fill consumes the value of a field into v, which is zero.
func (s *scanner) fill(f *field, v reflect.Value) error {
	if f.quoted {
		return s.quoted(f.plan, v)
	}
	return s.value(f.plan, v)
}

var errTwice = errors.New("it is given twice, with different values")

// fillAgain consumes a repeated key's value, which must be the one that v has.
func (s *scanner) fillAgain(f *field, v reflect.Value) error {
	again := reflect.New(v.Type()).Elem()
	err := s.fill(f, again)
	if (err == nil || isAbsent(err)) && !sameValue(v, again) {
		return errTwice
	}
	return err
}

func sameValue(a, b reflect.Value) bool { return reflect.DeepEqual(a.Interface(), b.Interface()) }
