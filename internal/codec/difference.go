package codec

import (
	"fmt"
	"slices"
)

// Difference returns "" if bytes written under was decode rightly under now, and
// otherwise the first difference, in words. The names of types do not count,
// except a marshaler's, without its package: nothing else is known of it.
func Difference(was, now *Schema) string {
	if err := was.Validate(); err != nil {
		return "the stored type cannot be read: " + err.Error()
	}
	if err := now.Validate(); err != nil {
		return "the new type cannot be read: " + err.Error()
	}
	return comparison{}.compare(&place{Schema: was}, &place{Schema: now}, "")
}

// A place is a schema together with those that enclose it.
type place struct {
	*Schema
	parent *place
}

// down moves to a child, or to what the child refers back to.
func (p *place) down(child *Schema) *place {
	if child.Kind != BackRef {
		return &place{child, p}
	}
	for range child.Len - 1 {
		p = p.parent
	}
	return p
}

// A comparison holds the pairs that are equal or still being compared. Taking
// those as equal ends the walk of recursive types, however each is unrolled.
type comparison map[[2]*Schema]bool

func (c comparison) compare(was, now *place, at path) string {
	pair := [2]*Schema{was.Schema, now.Schema}
	if c[pair] {
		return ""
	}
	c[pair] = true
	isMarshaler := was.Kind == Binary || was.Kind == Text
	if was.Kind != now.Kind || was.Len != now.Len || isMarshaler && bareName(was.Name) != bareName(now.Name) {
		return fmt.Sprintf("%s was %s and is now %s", at, was.Schema, now.Schema)
	}
	switch was.Kind {
	case Struct:
		return c.compareFields(was, now, at)
	case Map:
		if d := c.compare(was.down(was.Key), now.down(now.Key), at.key()); d != "" {
			return d
		}
		fallthrough
	case Array, Slice:
		return c.compare(was.down(was.Elem), now.down(now.Elem), at.elem())
	case Pointer:
		return c.compare(was.down(was.Elem), now.down(now.Elem), at)
	}
	return ""
}

func (c comparison) compareFields(was, now *place, at path) string {
	for i := range max(len(was.Fields), len(now.Fields)) {
		before, after := was.fieldName(i), now.fieldName(i)
		if before == after {
			if d := c.compare(was.down(was.Fields[i].Schema), now.down(now.Fields[i].Schema), at.field(before)); d != "" {
				return d
			}
			continue
		}
		gone, added := before != "" && !now.hasField(before), after != "" && !was.hasField(after)
		switch {
		case gone && added:
			return fmt.Sprintf("%s is gone and %s is new", at.field(before), at.field(after))
		case gone:
			return fmt.Sprintf("%s is gone", at.field(before))
		case added:
			return fmt.Sprintf("%s is new", at.field(after))
		}
		return fmt.Sprintf("%s has moved before %s", at.field(after), at.field(before))
	}
	return ""
}

// fieldName returns the name of field i, or "" past the last.
func (s *Schema) fieldName(i int) string {
	if i >= len(s.Fields) {
		return ""
	}
	return s.Fields[i].Name
}

func (s *Schema) hasField(name string) bool {
	return slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Name == name })
}
