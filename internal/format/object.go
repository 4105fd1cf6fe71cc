package format

import (
	"errors"
	"reflect"
	"slices"
)

// object fills a struct. Each field takes the key that matches its name best.
func (s *scanner) object(p *plan, v reflect.Value) error {
	var room [64]match
	matched := room[:]
	if len(p.fields) > len(room) {
		matched = make([]match, len(p.fields))
	}
	var failures pendingFailures
	key := &p.keys.start
	count := 0
	depth := s.depth + 1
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
		f := &p.fields[i]
		start := s.at
		earlier := matched[i]
		matched[i] = named.match
		switch {
		case earlier == noMatch && !f.quoted:
			count++
			err = s.value(f.plan, f.in(v))
		case earlier == noMatch:
			count++
			err = s.quoted(f.plan, f.in(v))
		case earlier == named.match:
			err = s.fillAgain(f, f.in(v))
		default:
			failures.forget(f)
			f.in(v).SetZero()
			err = s.fill(f, f.in(v))
		}
		if err == nil || f.optional && isAbsent(err) {
			continue
		}
		if errors.Is(err, errTooDeep) {
			return errTooDeep // unwrapped, or it would name a thousand levels
		}
		s.at = start
		s.depth = depth
		if named.match == exactName || s.skip() != nil {
			return f.wrapError(err)
		}
		failures.add(f, err)
	}
	if len(failures) > 0 {
		return failures[0].field.wrapError(failures[0].err)
	}
	if err != nil || count == len(p.fields) {
		return err
	}
	for i := range p.fields {
		if f := &p.fields[i]; matched[i] == noMatch && !f.optional {
			return f.wrapError(errMissing)
		}
	}
	return nil
}

// pendingFailures are the errors of keys that match a field only in another letter case. Each counts only if no exact
// key follows.
type pendingFailures []failure

type failure struct {
	field *field
	err   error
}

func (l *pendingFailures) add(f *field, err error) {
	if !slices.ContainsFunc(*l, func(known failure) bool { return known.field == f }) {
		*l = append(*l, failure{f, err})
	}
}

func (l *pendingFailures) forget(f *field) {
	*l = slices.DeleteFunc(*l, func(known failure) bool { return known.field == f })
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
