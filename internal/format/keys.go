package format

import "slices"

// The cache of keys is limited, since keys may be data.
const (
	maxSpellings     = 256
	maxSpellingBytes = 128
)

// spellings caches the keys that one struct's JSON objects have had, including ignored ones. Records mostly repeat the
// order of their keys, so the next key is usually just compared with a prediction, and not parsed.
type spellings struct {
	start  spelling // stands before an object's first key
	byText map[string]*spelling
}

type spelling struct {
	text string // from the opening quote to the colon
	namedField
	next *spelling // the key that last followed this one
}

// namedField is the field that a key names.
type namedField struct {
	index int // in plan.fields, or -1
	match match
}

// field consumes a key and its colon. It also returns the spelling to give as previous for the next key.
func (s *scanner) field(p *plan, previous *spelling) (namedField, *spelling, error) {
	s.peek()
	if guess := previous.next; guess != nil && s.take(guess.text) {
		return guess.namedField, guess, nil
	}
	start := s.at
	name, err := s.key()
	if err != nil {
		// A key that is not valid text names no field, unless it is a field's name in another encoding.
		if slices.ContainsFunc(p.fields, func(f field) bool { return !f.hasASCIIName() }) {
			return namedField{}, nil, err
		}
		s.at = start
		return namedField{index: -1}, previous, s.skipKey()
	}
	text := s.text[start:s.at]
	found := p.keys.byText[string(text)]
	if found == nil {
		var named namedField
		named.index, named.match = p.lookup(name)
		if len(p.keys.byText) == maxSpellings || len(text) > maxSpellingBytes {
			return named, previous, nil
		}
		found = &spelling{text: string(text), namedField: named}
		p.keys.byText[found.text] = found
	}
	previous.next = found
	return found.namedField, found, nil
}
