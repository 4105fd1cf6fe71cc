package codec

import (
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strings"
)

// tag is what a field's weir tag says.
type tag struct {
	skip, isNew bool
	formerly    []string
	removed     []string // only on a field that is called _
}

func tagOf(f reflect.StructField, at path) (t tag, err error) {
	text, ok := f.Tag.Lookup("weir")
	switch {
	case text == "-" || text == "new":
		return tag{skip: text == "-", isNew: text == "new"}, nil
	case !ok && !strings.Contains(" "+string(f.Tag), " weir:"):
		return t, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		switch key, name, _ := strings.Cut(part, "="); {
		case key == "was" && token.IsIdentifier(name):
			t.formerly = append(t.formerly, name)
		case key == "removed" && token.IsIdentifier(name) && f.Name == "_":
			t.removed = append(t.removed, name)
		default:
			return tag{}, fmt.Errorf("%s has the unknown tag `%s`; weir knows `weir:\"-\"`, `weir:\"new\"` and `weir:\"was=OldName\"`, "+
				"and `weir:\"removed=OldName\"` on a field that is called _", at, f.Tag)
		}
	}
	return t, nil
}

// checkFormerNames refuses a former name that is also in use. A restore could not tell whether a snapshot with that
// name is from before the rename or from after it.
func checkFormerNames(fields []field, removed []string, at path) error {
	var taken []string
	for _, f := range fields {
		if f.kind != skipped {
			taken = append(taken, f.name)
		}
	}
	for _, f := range fields {
		for _, name := range f.formerly {
			if slices.Contains(taken, name) {
				return fmt.Errorf("%s was called %s, a name that its struct still uses; rename in one upgrade, and reuse the name in a later one", at.field(f.name), name)
			}
			taken = append(taken, name)
		}
	}
	for _, name := range removed {
		if slices.Contains(taken, name) {
			return fmt.Errorf("%s is declared as removed, but its struct still uses that name; take it out of the tag", at.field(name))
		}
	}
	return nil
}
