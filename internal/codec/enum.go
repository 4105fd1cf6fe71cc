package codec

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// An Enum lists the names that an integer type's String method gives to its values.
type Enum struct {
	// Constants are sorted by value. Of bit flags, only the single bits are listed.
	Constants []Constant
	// DefaultName is what String returns for all other values, if that is one text, such as "unknown".
	DefaultName string
}

// A Constant is a value that has a name. An unsigned one is held in two's complement.
type Constant struct {
	Value int64
	Name  string
	// Formerly lists the constant's earlier names.
	Formerly []string
}

// Enum returns the names of an integer's values, or of the elements of Bytes, or nil if they have none.
func (s *Schema) Enum() *Enum {
	if s.stringer != nil {
		return enumOf(s.stringer)
	}
	return s.StoredEnum
}

// nameOf returns "" for a value that is not a constant.
func (e *Enum) nameOf(value int64) string {
	i, found := slices.BinarySearchFunc(e.Constants, Constant{Value: value}, byValue)
	if !found {
		return ""
	}
	return e.Constants[i].Name
}

// describe returns a text that is the same for a value however the constants are numbered.
func (e *Enum) describe(value int64) string {
	if name := e.nameOf(value); name != "" {
		return strconv.Quote(name)
	}
	if !e.mayBeFlags() || !e.namesEveryBit(value) {
		return fmt.Sprintf("(%d)", value)
	}
	var names []string
	for rest := value; rest != 0; rest &= rest - 1 {
		names = append(names, e.nameOf(rest&-rest))
	}
	slices.Sort(names)
	return fmt.Sprintf("%q", names)
}

func (e *Enum) namesEveryBit(value int64) bool {
	for rest := value; rest != 0; rest &= rest - 1 {
		if e.nameOf(rest&-rest) == "" {
			return false
		}
	}
	return value != 0
}

func (e *Enum) isValid() bool {
	for i, c := range e.Constants {
		if c.Name == "" || i > 0 && e.Constants[i-1].Value >= c.Value {
			return false
		}
	}
	return true
}

// mayBeFlags reports whether no constant has more than one bit.
func (e *Enum) mayBeFlags() bool {
	return !slices.ContainsFunc(e.Constants, func(c Constant) bool { return bits.OnesCount64(uint64(c.Value)) > 1 })
}

// valuesByName indexes the constants under each name that names gives for them.
func (e *Enum) valuesByName(names func(Constant) []string) map[string][]int64 {
	values := map[string][]int64{}
	for _, c := range e.Constants {
		for _, name := range names(c) {
			values[name] = append(values[name], c.Value)
		}
	}
	return values
}

// A renumbering maps each stored value of an enum to the value that has the same name now.
type renumbering struct {
	was, now *Enum
	typeName string
	moved    map[int64]int64
	gone     map[int64]bool
	// added lists the new constants whose values used to have the default name. A stored value equal to one would
	// change its name.
	added []Constant
	flags bool
}

// renumberingOf compares the enums of two schemas. It returns nil if every stored value keeps its meaning, or if either
// schema is not an enum.
func renumberingOf(was, now *Schema) *renumbering {
	r := &renumbering{was: was.Enum(), now: now.Enum(), typeName: now.Name}
	if r.was == nil || r.now == nil {
		return nil
	}
	if now.Kind == Bytes {
		r.typeName = "its element type"
	}
	r.matchConstants()
	for _, c := range r.now.Constants {
		if r.was.DefaultName != "" && r.was.nameOf(c.Value) == "" && !strings.EqualFold(c.Name, r.was.DefaultName) {
			r.added = append(r.added, c)
		}
	}
	if len(r.moved)+len(r.gone)+len(r.added) == 0 {
		return nil
	}
	r.flags = r.was.mayBeFlags() && r.now.mayBeFlags()
	return r
}

func (r *renumbering) matchConstants() {
	exact := func(c Constant) []string { return []string{c.Name} }
	stored, current := r.was.valuesByName(exact), r.now.valuesByName(exact)
	former := r.now.valuesByName(func(c Constant) []string { return c.Formerly })
	folded := r.now.valuesByName(func(c Constant) []string { return []string{strings.ToLower(c.Name)} })
	r.moved = map[int64]int64{}
	r.gone = map[int64]bool{}
	for _, c := range r.was.Constants {
		values := current[c.Name]
		if values == nil {
			values = former[c.Name]
		}
		if values == nil {
			values = slices.DeleteFunc(slices.Clone(folded[strings.ToLower(c.Name)]), func(value int64) bool { return stored[r.now.nameOf(value)] != nil })
		}
		switch {
		case slices.Contains(values, c.Value):
		case len(values) == 1 && len(stored[c.Name]) == 1:
			r.moved[c.Value] = values[0]
		case c.Name == r.now.DefaultName && r.now.nameOf(c.Value) == "":
		default:
			r.gone[c.Value] = true
		}
	}
}

// changes describes each constant that changes. Each text completes a sentence whose subject is a field.
func (r *renumbering) changes() (texts []string) {
	for _, c := range r.was.Constants {
		if to, moved := r.moved[c.Value]; moved {
			texts = append(texts, fmt.Sprintf("has %q renumbered from %d to %d", c.Name, c.Value, to))
		} else if r.gone[c.Value] {
			texts = append(texts, fmt.Sprintf("no longer has %q, so the restore is refused if an entry holds it", c.Name))
		}
	}
	if len(texts) > 0 {
		return texts
	}
	for _, c := range r.added {
		texts = append(texts, fmt.Sprintf("has the new constant %q", c.Name))
	}
	return texts
}

// difference names the first constant that has moved or gone, or returns "".
func (r *renumbering) difference(at path) string {
	for _, c := range r.was.Constants {
		if to, moved := r.moved[c.Value]; moved {
			return fmt.Sprintf("%s had %q as %d and now has it as %d", at, c.Name, c.Value, to)
		} else if r.gone[c.Value] {
			return fmt.Sprintf("%s had %q as %d and no longer has it", at, c.Name, c.Value)
		}
	}
	return ""
}

// apply returns the current value for a stored one.
func (r *renumbering) apply(value int64) (int64, error) {
	if to, moved := r.moved[value]; moved {
		return to, nil
	}
	name := r.was.nameOf(value)
	switch {
	case r.gone[value]:
		return 0, fmt.Errorf("it holds %q, which is no longer the name of one value of %s; keep that constant, "+
			"or give the type a method Formerly() []string that returns %[1]q for the value that replaces it", name, r.typeName)
	case name != "":
		return value, nil
	case r.flags && r.was.namesEveryBit(value):
		return r.applyToBits(value)
	case r.keepsUnnamed(value):
		return value, nil
	}
	return 0, fmt.Errorf("it holds %d, which had no name of its own, and the constants of %s have changed; "+
		"keep them as they were, or convert the old type with jobs.Migrate", value, r.typeName)
}

func (r *renumbering) applyToBits(value int64) (result int64, err error) {
	for rest := value; rest != 0 && err == nil; rest &= rest - 1 {
		var bit int64
		bit, err = r.apply(rest & -rest)
		result |= bit
	}
	return result, err
}

// keepsUnnamed reports whether a stored value that had no name can be kept as it is. If any constant has moved, only
// zero can: another value may be a constant that String omits, and may have moved too.
func (r *renumbering) keepsUnnamed(value int64) bool {
	name := r.now.nameOf(value)
	switch {
	case name == "":
		return value == 0 || len(r.moved) == 0
	case r.was.DefaultName != "":
		return strings.EqualFold(name, r.was.DefaultName)
	}
	return len(r.moved) == 0
}
