package codec

import (
	"hash/maphash"
	"strings"
	"unsafe"
)

// An Interner makes equal strings in stored values share their bytes. Many fields have few distinct values, such as a
// country or a page. Shared strings take almost no memory, stay in the CPU cache, and cost the garbage collector
// little.
//
// It handles only the strings that a value holds directly, and switches itself off for a field whose values seldom
// repeat. It belongs to one goroutine.
type Interner[T any] struct {
	fields []internedField
}

type internedField struct {
	offset uintptr
	recent *[recentStrings / ways]stringSet // by hash; nil while interning is off for the field
	// credit is the hits minus the misses, up to a limit. While interning is off, it counts up to the next try.
	credit int
}

// stringSet is one set of a set-associative cache.
type stringSet struct {
	tags    [ways]uint8
	oldest  uint8
	strings [ways]string
}

const (
	ways             = 4
	recentStrings    = 2048
	maxInternedBytes = 128
	// valuesBetweenTries keeps the cost of retrying a field without repeats under 1%.
	valuesBetweenTries = 256 * recentStrings
)

var internSeed = maphash.MakeSeed()

// Interner returns a new Interner for T.
func (c *Codec[T]) Interner() Interner[T] {
	var in Interner[T]
	for _, s := range c.root.steps {
		if s.kind == String {
			in.fields = append(in.fields, internedField{offset: s.offset})
		}
	}
	return in
}

// Intern replaces strings in *v with equal ones.
func (in *Interner[T]) Intern(v *T) {
	for i := range in.fields {
		f := &in.fields[i]
		f.intern((*string)(unsafe.Add(unsafe.Pointer(v), f.offset)))
	}
}

func (f *internedField) intern(s *string) {
	if f.recent == nil {
		f.credit++
		if f.credit > 0 {
			f.recent = new([recentStrings / ways]stringSet)
			f.credit = recentStrings
		}
		return
	}
	if len(*s) == 0 || len(*s) > maxInternedBytes {
		return
	}
	hash := maphash.String(internSeed, *s)
	set := &f.recent[hash%uint64(len(f.recent))]
	tag := uint8(hash >> 56)
	for i, known := range &set.tags {
		if known == tag && set.strings[i] == *s {
			*s = set.strings[i]
			f.credit = min(f.credit+1, recentStrings)
			return
		}
	}
	*s = strings.Clone(*s) // it may be a substring of a large buffer
	oldest := set.oldest
	set.tags[oldest] = tag
	set.strings[oldest] = *s
	set.oldest = (oldest + 1) % ways
	f.credit--
	if f.credit < 0 {
		f.recent = nil
		f.credit = -valuesBetweenTries
	}
}
