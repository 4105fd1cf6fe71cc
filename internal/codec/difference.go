package codec

import (
	"cmp"
	"fmt"
	"slices"
)

// Difference returns "" if bytes written with the schema was can be decoded correctly with the schema now. Otherwise it
// describes the first difference.
//
// Type names are ignored, with two exceptions: a name that implies a unit, and the name of a type with a marshaler,
// without its package, since nothing else is known about such a type. An enum may have gained constants.
func Difference(was, now *Schema) string {
	if err := validateBoth(was, now); err != nil {
		return err.Error()
	}
	return newComparison(byMeaning).compare(shapeOf(was), shapeOf(now), "")
}

func validateBoth(was, now *Schema) error {
	if err := was.Validate(); err != nil {
		return fmt.Errorf("the stored type cannot be read: %w", err)
	}
	if err := now.Validate(); err != nil {
		return fmt.Errorf("the new type cannot be read: %w", err)
	}
	return nil
}

// needsNoConversion reports whether stored values can be used as they are, without checking any of them.
func needsNoConversion(was, now *shape) bool {
	return newComparison(byAnyConstant).compare(was, now, "") == ""
}

// sameType reports whether two shapes come from the same Go type, as far as their names can tell.
func sameType(a, b *shape) bool {
	return newComparison(byTypeName).compare(a, b, "") == ""
}

// A strictness says what a comparison checks besides the layout. Each level includes the checks of those before it.
type strictness uint8

const (
	ignoringEnums strictness = iota
	byMeaning
	byAnyConstant
	byTypeName
)

type comparison struct {
	// seen holds the pairs that are equal or are still being compared. Treating both as equal makes the walk over
	// recursive types end, however each is unrolled.
	seen map[[2]*shape]bool
	strictness
}

func newComparison(s strictness) comparison { return comparison{map[[2]*shape]bool{}, s} }

func (c comparison) compare(was, now *shape, at path) string {
	pair := [2]*shape{was, now}
	if c.seen[pair] {
		return ""
	}
	c.seen[pair] = true
	if was.Kind != now.Kind || was.Len != now.Len || c.strictness == byTypeName && was.Name != now.Name || was.Kind.isMarshaler() && !sameMarshaler(was.Schema, now.Schema) {
		return retyped(was, now, at)
	}
	switch was.Kind {
	case Struct:
		return c.compareFields(was, now, at)
	case Map:
		if d := c.compare(was.key, now.key, at.key()); d != "" {
			return d
		}
		fallthrough
	case Array, Slice:
		return c.compare(was.elem, now.elem, at.elem())
	case Pointer:
		return c.compare(was.elem, now.elem, at)
	}
	return cmp.Or(changeOfUnit(was.Schema, now.Schema, at), c.compareEnums(was, now, at))
}

func (c comparison) compareEnums(was, now *shape, at path) string {
	r := renumberingOf(was.Schema, now.Schema)
	switch {
	case r == nil || c.strictness == ignoringEnums:
		return ""
	case c.strictness == byMeaning:
		return r.difference(at)
	}
	return at.String() + " has other constants"
}

func sameMarshaler(was, now *Schema) bool {
	return bareName(was.Name) == bareName(now.Name) && was.Version == now.Version && was.Format == now.Format && was.Definition == now.Definition
}

func retyped(was, now *shape, at path) string {
	return fmt.Sprintf("%s was %s and is now %s", at, was.Schema, now.Schema)
}

func (c comparison) compareFields(was, now *shape, at path) string {
	for i := range max(len(was.Fields), len(now.Fields)) {
		before, after := was.fieldName(i), now.fieldName(i)
		if before == after {
			if d := c.compare(was.fields[i], now.fields[i], at.field(before)); d != "" {
				return d
			}
			continue
		}
		gone := before != "" && now.fieldIndex(before) < 0
		added := after != "" && was.fieldIndex(after) < 0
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

// fieldIndex returns -1 if there is no field of that name.
func (s *Schema) fieldIndex(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}
