package format

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// prefilter quickly rules out that a cell is one of some words, from its first and last byte. It allows for any letter
// case and for surrounding space. It keeps ordinary rows off the slow paths.
type prefilter struct{ first, last [256]bool }

func newPrefilter(words []string) *prefilter {
	s := new(prefilter)
	for _, word := range words {
		for _, spelling := range []string{strings.ToLower(word), strings.ToUpper(word)} {
			s.first[spelling[0]] = true
			s.last[spelling[len(spelling)-1]] = true
		}
	}
	for c := range 256 {
		if c <= ' ' || c >= utf8.RuneSelf {
			s.first[c], s.last[c] = true, true
		}
	}
	return s
}

func (s *prefilter) mayHold(cell []byte) bool {
	return len(cell) > 0 && s.first[cell[0]] && s.last[cell[len(cell)-1]]
}

// isOneOf reports whether a cell is one of the words, whatever its letter case and the space around it.
func isOneOf(words []string, cell []byte) bool {
	text := bytes.TrimSpace(cell)
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(text) && strings.EqualFold(word, string(text)) })
}
