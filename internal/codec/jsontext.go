package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxJSONDepth is how many arrays and objects a Literal may nest. It is above
// encoding/json's limit, which a value of maxDepth would exceed.
const maxJSONDepth = 10 * maxDepth

var errJSONDepth = fmt.Errorf("the JSON nests more than %d arrays and objects", maxJSONDepth)

// A Literal is the text of one valid JSON value, with no space around it. Unlike encoding/json, it never rounds a
// number, repairs a string or merges repeated names.
type Literal []byte

// ErrJSONCutShort says that the text ends inside a value.
var ErrJSONCutShort = errors.New("the JSON is cut short")

// ParseLiteral checks that text is one JSON value, in UTF-8.
func ParseLiteral(text []byte) (Literal, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the text is not UTF-8")
	}
	s := scanner{text: text}
	s.space()
	start := s.at
	s.value(0)
	end := s.at
	s.space()
	if s.at < len(text) {
		s.unexpected("nothing more")
	}
	return text[start:end], s.err
}

type scanner struct {
	text []byte
	at   int
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
		s.at = len(s.text)
	}
}

func (s *scanner) unexpected(wanted string) {
	if s.at >= len(s.text) {
		s.fail(ErrJSONCutShort)
		return
	}
	found, _ := utf8.DecodeRune(s.text[s.at:])
	s.fail(fmt.Errorf("column %d has %q where JSON needs %s", utf8.RuneCount(s.text[:s.at])+1, found, wanted))
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (s *scanner) space() {
	for s.at < len(s.text) && isSpace(s.text[s.at]) {
		s.at++
	}
}

func (s *scanner) accept(c byte) bool {
	found := s.at < len(s.text) && s.text[s.at] == c
	if found {
		s.at++
	}
	return found
}

func (s *scanner) word(word string) bool {
	found := bytes.HasPrefix(s.text[s.at:], []byte(word))
	if found {
		s.at += len(word)
	}
	return found
}

func (s *scanner) value(depth int) {
	switch {
	case s.accept('"'):
		s.restOfString()
	case s.accept('{'):
		s.items('}', depth+1)
	case s.accept('['):
		s.items(']', depth+1)
	case s.accept('-'), s.at < len(s.text) && isDigit(s.text[s.at]):
		s.restOfNumber()
	case !s.word("null") && !s.word("true") && !s.word("false"):
		s.unexpected("a value")
	}
}

func (s *scanner) items(closer byte, depth int) {
	if depth > maxJSONDepth {
		s.fail(errJSONDepth)
	}
	s.space()
	if s.accept(closer) {
		return
	}
	for more := true; more && s.err == nil; more = s.accept(',') {
		s.space()
		if closer == '}' {
			if !s.accept('"') {
				s.unexpected("a name in double quotes")
			}
			s.restOfString()
			s.space()
			if !s.accept(':') {
				s.unexpected("a colon")
			}
			s.space()
		}
		s.value(depth)
		s.space()
	}
	if !s.accept(closer) {
		s.unexpected("a comma or " + string(closer))
	}
}

func (s *scanner) restOfString() {
	start := s.at - 1
	escaped := false
	all := s.text
	at := s.at // locals stay in registers
	for ; at < len(all) && all[at] >= ' ' && all[at] != '"'; at++ {
		if all[at] == '\\' && at+1 < len(all) {
			at++
			escaped = true
		}
	}
	s.at = at
	if !s.accept('"') {
		s.unexpected("an escape")
	} else if text := s.text[start:s.at]; escaped && (!json.Valid(text) || hasLoneSurrogate(text)) {
		s.fail(fmt.Errorf("the string at column %d has an escape that stands for no character", utf8.RuneCount(s.text[:start])+1))
	}
}

// hasLoneSurrogate reports whether a JSON string has half a surrogate pair, which encoding/json would silently replace.
func hasLoneSurrogate(text []byte) bool {
	unit := func(at int) rune {
		if !bytes.HasPrefix(text[at:], []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
		return rune(n)
	}
	for at := 0; at < len(text); at++ {
		if text[at] != '\\' {
			continue
		}
		if first := unit(at); utf16.IsSurrogate(first) {
			if at += 6; utf16.DecodeRune(first, unit(at)) == utf8.RuneError {
				return true
			}
		}
		at++
	}
	return false
}

func (s *scanner) restOfNumber() {
	if !s.accept('0') {
		s.digits()
	}
	if s.accept('.') {
		s.digits()
	}
	if s.accept('e') || s.accept('E') {
		_ = s.accept('+') || s.accept('-')
		s.digits()
	}
}

func (s *scanner) digits() {
	start := s.at
	for s.at < len(s.text) && isDigit(s.text[s.at]) {
		s.at++
	}
	if s.at == start {
		s.unexpected("a digit")
	}
}

// cutLiteral splits valid JSON after its next value, passing over any separator before that.
func cutLiteral(text []byte) (first Literal, rest []byte) {
	for len(text) > 0 && (isSpace(text[0]) || text[0] == ',' || text[0] == ':') {
		text = text[1:]
	}
	depth := 0
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '"':
			at = endOfQuotes(text, at)
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case depth == 0 && (c == ',' || c == ':' || isSpace(c)):
			return text[:at], text[at:]
		}
	}
	return text, nil
}

// endOfQuotes returns where the string that opens at some place closes.
func endOfQuotes(text []byte, at int) int {
	for at++; text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}

// IsObject reports whether l has Members.
func (l Literal) IsObject() bool { return len(l) > 0 && l[0] == '{' }

// IsArray reports whether l has Elements.
func (l Literal) IsArray() bool { return len(l) > 0 && l[0] == '[' }

// IsString reports whether l has a Text.
func (l Literal) IsString() bool { return len(l) > 0 && l[0] == '"' }

func (l Literal) isNull() bool   { return string(l) == "null" }
func (l Literal) isNumber() bool { return len(l) > 0 && (l[0] == '-' || isDigit(l[0])) }

// Elements visits an array. Anything else has none.
func (l Literal) Elements() iter.Seq[Literal] {
	return func(yield func(Literal) bool) {
		if !l.IsArray() {
			return
		}
		for element, rest := cutLiteral(l[1 : len(l)-1]); len(element) > 0 && yield(element); {
			element, rest = cutLiteral(rest)
		}
	}
}

// Members visits the names, as strings, and the values of an object. Anything else has none.
func (l Literal) Members() iter.Seq2[Literal, Literal] {
	return func(yield func(name, value Literal) bool) {
		if !l.IsObject() {
			return
		}
		for name, rest := cutLiteral(l[1 : len(l)-1]); len(name) > 0; name, rest = cutLiteral(rest) {
			var value Literal
			if value, rest = cutLiteral(rest); !yield(name, value) {
				return
			}
		}
	}
}

// Member returns the first member of that name, or nil.
func (l Literal) Member(name string) Literal {
	for found, value := range l.Members() {
		if string(found.Text()) == name {
			return value
		}
	}
	return nil
}

// pick stores each member of an object in into, at the index of its name in names. The other elements become nil. An
// unknown or repeated name is an error.
func (l Literal) pick(names []string, into []Literal) error {
	if !l.IsObject() {
		return l.isNot("an object")
	}
	clear(into)
	next := 0
	for name, value := range l.Members() {
		text := name.Text()
		tried := 0
		for ; tried < len(names) && names[next%len(names)] != string(text); tried++ { // they mostly come in order
			next++
		}
		if tried == len(names) {
			return fmt.Errorf("the field %s is unknown; the fields are %q", name, names)
		}
		if into[next%len(names)] != nil {
			return fmt.Errorf("the field %s is given twice", name)
		}
		into[next%len(names)] = value
		next++
	}
	return nil
}

// Text returns what a string stands for, which may share l's memory.
func (l Literal) Text() []byte {
	if bytes.IndexByte(l, '\\') < 0 {
		return l[1 : len(l)-1]
	}
	var text string
	_ = json.Unmarshal(l, &text) // it has been checked
	return []byte(text)
}

// Numbers visits the numbers that l holds at any depth.
func (l Literal) Numbers() iter.Seq[Literal] {
	return func(yield func(Literal) bool) {
		for at := 0; at < len(l); at++ {
			if l[at] == '"' {
				at = endOfQuotes(l, at)
			} else if l[at:].isNumber() {
				s := scanner{text: l, at: at}
				s.value(0)
				if !yield(l[at:s.at]) {
					return
				}
				at = s.at
			}
		}
	}
}

// String returns l for an error message, shortened if it is long.
func (l Literal) String() string {
	const most = 60
	if len(l) > most {
		return string(bytes.ToValidUTF8(l[:most], nil)) + "…"
	}
	return string(l)
}

func (l Literal) isNot(wanted string) error {
	if l == nil {
		return errMissing
	}
	return fmt.Errorf("%s is not %s", l, wanted)
}

var errMissing = errors.New("it is missing")
