package format

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth is how deeply JSON may nest.
const maxDepth = 1000

// maxBufferBytes is the most memory that a scanner keeps between texts.
const maxBufferBytes = 64 << 10

var errTooDeep = fmt.Errorf("the JSON nests deeper than %d levels", maxDepth)

// scanner reads the tokens of one JSON text, strictly.
type scanner struct {
	text      []byte
	at        int
	depth     int
	unescaped []byte // for a string with escapes
}

// peek passes over space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) expected(what string) error {
	if s.at >= len(s.text) {
		return fmt.Errorf("the JSON ends where %s should follow; a record must be whole and on one line", what)
	}
	return fmt.Errorf("invalid JSON at byte %d: expected %s, found %s", s.at+1, what, excerpt(s.text[s.at:]))
}

// take consumes word if it comes next.
func (s *scanner) take(word string) bool {
	end := s.at + len(word)
	if end > len(s.text) || string(s.text[s.at:end]) != word {
		return false
	}
	s.at = end
	return true
}

// enter consumes an opening bracket and reports whether a member follows.
func (s *scanner) enter(closer byte) (bool, error) {
	s.at++
	if s.peek() == closer {
		s.at++
		return false, nil
	}
	s.depth++
	if s.depth > maxDepth {
		return false, errTooDeep
	}
	return true, nil
}

// next consumes what ends a member and reports whether another follows.
func (s *scanner) next(closer byte) (bool, error) {
	switch s.peek() {
	case ',':
		s.at++
		return true, nil
	case closer:
		s.at++
		s.depth--
		return false, nil
	}
	return false, s.expected("a comma or " + string(closer))
}

// key consumes a member's name and its colon.
func (s *scanner) key() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.expected("a name in double quotes")
	}
	name, err := s.string()
	if err != nil {
		return nil, err
	}
	return name, s.colon()
}

func (s *scanner) colon() error {
	if s.peek() != ':' {
		return s.expected("a colon")
	}
	s.at++
	return nil
}

// plain marks the bytes that stand for themselves in a JSON string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// notPlainBits tests eight bytes at once. The lowest set bit of its result is in the first byte that is not plain.
func notPlainBits(w uint64) uint64 {
	const each = 0x0101010101010101
	return (w | (w - each*' ') | ((w ^ each*'"') - each) | ((w ^ each*'\\') - each)) & (each * 0x80)
}

// plainEnd returns the place of the first byte from end on that is not plain, or the text's length.
func plainEnd(text []byte, end int) int {
	for ; end+8 <= len(text); end += 8 {
		if found := notPlainBits(binary.LittleEndian.Uint64(text[end:])); found != 0 {
			return end + bits.TrailingZeros64(found)/8
		}
	}
	for end < len(text) && plain[text[end]] {
		end++
	}
	return end
}

// string consumes a string and returns its content, which is valid until the next string.
func (s *scanner) string() ([]byte, error) {
	text := s.text
	start := s.at + 1
	end := plainEnd(text, start)
	if end < len(text) && text[end] == '"' {
		s.at = end + 1
		return text[start:end], nil
	}
	escaped := false
	for ; end < len(text) && text[end] != '"' && text[end] >= ' '; end++ {
		if text[end] == '\\' {
			escaped = true
			end++
		}
	}
	s.at = end
	if !s.take(`"`) {
		return nil, s.expected("a closing quote")
	}
	if !utf8.Valid(text[start:end]) {
		return nil, errUTF8
	}
	if !escaped {
		return text[start:end], nil
	}
	content, err := unescape(slices.Grow(s.unescaped[:0], end-start), text[start:end])
	if cap(content) <= maxBufferBytes {
		s.unescaped = content
	}
	return content, err
}

// unescape differs from encoding/json in refusing half a surrogate pair, which
// would make different strings equal.
func unescape(out, text []byte) ([]byte, error) {
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			out = append(out, text[i])
			continue
		}
		if c := unescaped[text[i+1]]; c != 0 {
			out = append(out, c)
			i++
			continue
		}
		r, ok := codeUnit(text[i:])
		if !ok {
			return nil, fmt.Errorf("invalid JSON: unknown escape at %s", excerpt(text[i:]))
		}
		if utf16.IsSurrogate(r) {
			low, _ := codeUnit(text[i+6:])
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, fmt.Errorf("the escape %s is half of a character", text[i:i+6])
			}
			i += 6
		}
		out = utf8.AppendRune(out, r)
		i += 5
	}
	return out, nil
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// codeUnit reads a leading \uXXXX.
func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

// number consumes a number and returns its text.
func (s *scanner) number() ([]byte, error) {
	start := s.at
	s.take("-")
	ok := s.take("0") || s.digits()
	if ok && s.take(".") {
		ok = s.digits()
	}
	if ok && (s.take("e") || s.take("E")) {
		_ = s.take("+") || s.take("-")
		ok = s.digits()
	}
	if !ok {
		s.at = start
		return nil, s.expected("a value")
	}
	return s.text[start:s.at], nil
}

func (s *scanner) digits() bool {
	text := s.text
	at := s.at
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	found := at > s.at
	s.at = at
	return found
}

// smallInteger consumes an integer of at most 18 digits, if one comes next.
func (s *scanner) smallInteger() (n int64, ok bool) {
	text := s.text
	at := s.at
	negative := at < len(text) && text[at] == '-'
	if negative {
		at++
	}
	first := at
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		n = n*10 + int64(text[at]-'0')
	}
	if at == first || at-first > 18 || text[first] == '0' && at-first > 1 ||
		at < len(text) && (text[at] == '.' || text[at]|0x20 == 'e') {
		return 0, false
	}
	s.at = at
	if negative {
		n = -n
	}
	return n, true
}

// raw consumes any value, checking its syntax, and returns its text.
func (s *scanner) raw() (json.RawMessage, error) {
	c := s.peek()
	start := s.at
	var err error
	switch c {
	case '"':
		_, err = s.string()
	case '{':
		err = s.members('}', func() error {
			if _, err := s.key(); err != nil {
				return err
			}
			return s.check()
		})
	case '[':
		err = s.members(']', s.check)
	case 't', 'f', 'n':
		if !s.take("true") && !s.take("false") && !s.take("null") {
			err = s.expected("a value")
		}
	default:
		_, err = s.number()
	}
	if err != nil {
		return nil, err
	}
	return s.text[start:s.at], nil
}

func (s *scanner) check() error {
	_, err := s.raw()
	return err
}

// members consumes an object or an array, calling each to consume a member.
func (s *scanner) members(closer byte, each func() error) error {
	more, err := s.enter(closer)
	for more {
		if err := each(); err != nil {
			if errors.Is(err, errTooDeep) {
				return errTooDeep // unwrapped, or it would name a thousand levels
			}
			return err
		}
		more, err = s.next(closer)
	}
	return err
}
