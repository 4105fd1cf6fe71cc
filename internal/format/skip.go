package format

import (
	"bytes"
	"errors"
	"strconv"
)

// skip consumes a value that fills no field. It checks only what it needs to find the
// value's end, so a string may hold anything, and a number may be NaN or Infinity.
func (s *scanner) skip() error {
	switch s.peek() {
	case '"':
		return s.skipString()
	case '{':
		return s.members('}', func() error {
			if err := s.skipKey(); err != nil {
				return err
			}
			return s.skip()
		})
	case '[':
		return s.members(']', s.skip)
	case 't', 'f', 'n':
		if s.take("true") || s.take("false") || s.take("null") {
			return nil
		}
	}
	return s.skipNumber()
}

func (s *scanner) skipKey() error {
	if s.peek() != '"' {
		return s.expected("a name in double quotes")
	}
	if err := s.skipString(); err != nil {
		return err
	}
	return s.colon()
}

func (s *scanner) skipString() error {
	text := s.text
	for at := plainEnd(text, s.at+1); at < len(text); at++ {
		switch text[at] {
		case '"':
			s.at = at + 1
			return nil
		case '\\':
			at++
		}
	}
	s.at = len(text)
	return s.expected("a closing quote")
}

func (s *scanner) skipNumber() error {
	start := s.at
	s.take("-")
	hasDigits := s.digits()
	if hasDigits && s.take(".") {
		s.digits()
	}
	afterDigits := s.at
	for s.at < len(s.text) && !endsWord(s.text[s.at]) {
		s.at++
	}
	if hasDigits && s.at == afterDigits {
		return nil
	}
	unsigned := bytes.TrimPrefix(s.text[start:s.at], []byte("-")) // C writes -nan
	if _, err := strconv.ParseFloat(string(unsigned), 64); errors.Is(err, strconv.ErrSyntax) {
		s.at = start
		return s.expected("a value")
	}
	return nil
}

func endsWord(c byte) bool { return c == ',' || c == '}' || c == ']' || c <= ' ' }
