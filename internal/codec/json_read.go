package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// pathError is an error in some JSON, together with where in the value it is.
type pathError struct {
	steps []string // from the inside out
	cause error
}

func (m *pathError) Error() string {
	const most = 12
	steps := slices.Clone(m.steps)
	slices.Reverse(steps)
	if len(steps) > most {
		steps = slices.Replace(steps, most/2, len(steps)-most/2, "…")
	}
	return strings.Join(steps, "") + ": " + m.cause.Error()
}

// Within says where in a value an error arose. The steps of nested calls form a path, as in value.Orders[2].
func Within(step string, err error) error {
	if err == nil {
		return nil
	}
	m, nested := errors.AsType[*pathError](err)
	if !nested {
		m = &pathError{cause: err}
	}
	m.steps = append(m.steps, step)
	return m
}

func atIndex(i int, err error) error {
	if err == nil {
		return nil
	}
	return Within(fmt.Sprintf("[%d]", i), err)
}

// Encode adds to dst the encoding that some JSON stands for. It guesses nothing:
// every field must be there, and every number must fit. The caller names the value with Within.
func (j *JSON) Encode(dst []byte, l Literal) (_ []byte, err error) {
	j.members = j.members[:0]
	if !j.isKey {
		return j.read(dst, l, j.root, 0)
	}
	if j.scratch, err = j.read(j.scratch[:0], l, j.root, 0); err != nil {
		return nil, err
	}
	start := len(dst)
	if dst = valueToKey(dst, j.root, j.scratch); len(dst)-start > MaxKeyBytes {
		return nil, fmt.Errorf("it takes %d bytes, and the limit is %d", len(dst)-start, MaxKeyBytes)
	}
	return dst, nil
}

// read appends the encoding of l. depth is the number of references that enclose it.
func (j *JSON) read(dst []byte, l Literal, s *shape, depth int) ([]byte, error) {
	if l == nil {
		return nil, errMissing
	}
	switch s.Kind {
	case Bool:
		truth, err := l.Bool()
		if truth {
			return append(dst, 1), nil
		}
		return append(dst, 0), err
	case Float32, Float64:
		return l.appendFloat(dst, floatBytes[s.Kind])
	case Complex64, Complex128:
		return readArray(dst, l, 2, func(dst []byte, part Literal) ([]byte, error) { return part.appendFloat(dst, floatBytes[s.Kind]/2) })
	case String, Text:
		text, err := l.TextOrBytes()
		return appendString(dst, text), err
	case Bytes:
		if l.isNull() {
			return append(dst, 0), nil
		}
		b, err := l.base64()
		return append(appendSize(dst, len(b)), b...), err
	case Binary:
		b, err := j.readBinary(l, s)
		return appendString(dst, b), err
	case Time:
		m, err := l.moment()
		return m.appendEncoding(dst), err
	case Struct:
		return j.readStruct(dst, l, s, depth)
	case Array:
		return readArray(dst, l, s.Len, func(dst []byte, element Literal) ([]byte, error) { return j.read(dst, element, s.elem, depth) })
	case Pointer, Slice, Map:
		return j.readReference(dst, l, s, depth+1)
	}
	x, err := l.Integer(s.Kind)
	return appendInteger(dst, x, s.Kind), err
}

func (j *JSON) readBinary(l Literal, s *shape) ([]byte, error) {
	if s.Format == "" {
		return l.base64()
	}
	return j.formats[s].from(l)
}

func (j *JSON) readStruct(dst []byte, l Literal, s *shape, depth int) (_ []byte, err error) {
	base := len(j.members)
	j.members = slices.Grow(j.members, len(s.fields))[:base+len(s.fields)]
	if err := l.pick(j.names[s], j.members[base:]); err != nil {
		return nil, err
	}
	for i, f := range s.fields {
		if dst, err = j.read(dst, j.members[base+i], f, depth); err != nil {
			return nil, Within("."+s.Fields[i].Name, err)
		}
	}
	j.members = j.members[:base]
	return dst, nil
}

func (l Literal) count() (n int) {
	for range l.Elements() {
		n++
	}
	return n
}

// readArray reads an array that must have a certain length, unless that is negative.
func readArray(dst []byte, l Literal, length int, read func([]byte, Literal) ([]byte, error)) (_ []byte, err error) {
	if !l.IsArray() {
		return nil, l.isNot("an array")
	}
	if length >= 0 && l.count() != length {
		return nil, fmt.Errorf("%s has %d elements, and must have %d", l, l.count(), length)
	}
	i := 0
	for element := range l.Elements() {
		if dst, err = read(dst, element); err != nil {
			return nil, atIndex(i, err)
		}
		i++
	}
	return dst, nil
}

func (j *JSON) readReference(dst []byte, l Literal, s *shape, depth int) ([]byte, error) {
	element := func(dst []byte, l Literal) ([]byte, error) { return j.read(dst, l, s.elem, depth) }
	switch {
	case l.isNull():
		return append(dst, 0), nil
	case depth > maxDepth:
		return nil, errDepth
	case s.Kind == Map:
		return j.readMap(dst, l, s, depth)
	case s.Kind == Pointer && s.elem.isNullable():
		if l.count() != 1 {
			return nil, l.isNot("null or an array of one element, as a pointer to what can be nil must be")
		}
		return readArray(append(dst, 1), l, -1, element)
	case s.Kind == Pointer:
		return element(append(dst, 1), l)
	}
	count := l.count()
	dst, err := readArray(appendSize(dst, count), l, -1, element)
	return pad(dst, s, count), err
}

func pad(dst []byte, s *shape, count int) []byte {
	if !s.isPadded() {
		return dst
	}
	return append(dst, make([]byte, count)...)
}

func (j *JSON) readMap(dst []byte, l Literal, s *shape, depth int) (_ []byte, err error) {
	type item struct {
		span
		key Literal
	}
	var items []item
	var buf []byte
	add := func(key, value Literal) (err error) {
		it := item{span{start: len(buf)}, key}
		if buf, err = j.read(buf, key, s.key, depth); err != nil {
			return Within("[key]", err)
		}
		it.keyEnd = len(buf)
		if buf, err = j.read(buf, value, s.elem, depth); err != nil {
			return Within("["+key.String()+"]", err)
		}
		it.end = len(buf)
		items = append(items, it)
		return nil
	}
	if err := eachPair(l, s.key.isText() || s.key.Kind.isInteger(), add); err != nil {
		return nil, err
	}
	compare := func(a, b item) int { return bytes.Compare(buf[a.start:a.keyEnd], buf[b.start:b.keyEnd]) }
	slices.SortFunc(items, compare)
	dst = appendSize(dst, len(items))
	for i, it := range items {
		if i > 0 && compare(items[i-1], it) == 0 {
			return nil, fmt.Errorf("the map's key %s is given twice", it.key)
		}
		dst = append(dst, buf[it.start:it.end]...)
	}
	return pad(dst, s, len(items)), nil
}

func eachPair(l Literal, mayBeObject bool, visit func(key, value Literal) error) error {
	switch {
	case l.IsArray():
	case !mayBeObject:
		return l.isNot("an array of [key, value] pairs")
	case !l.IsObject():
		return l.isNot("an object")
	}
	for key, value := range l.Members() {
		if err := visit(key, value); err != nil {
			return err
		}
	}
	for element := range l.Elements() {
		pair := slices.Collect(element.Elements())
		if len(pair) != 2 {
			return element.isNot("a [key, value] pair")
		}
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}
