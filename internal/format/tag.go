package format

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// tag is a field's `json` tag, understood as encoding/json does.
type tag struct {
	name                        string
	named, skip                 bool
	omitEmpty, omitZero, quoted bool
}

func parseTag(f reflect.StructField) tag {
	text := f.Tag.Get("json")
	parts := strings.Split(text, ",")
	t := tag{
		name:      f.Name,
		named:     parts[0] != "" && !strings.ContainsFunc(parts[0], unfitForName),
		skip:      text == "-",
		omitEmpty: slices.Contains(parts[1:], "omitempty"),
		omitZero:  slices.Contains(parts[1:], "omitzero"),
		quoted:    slices.Contains(parts[1:], "string"),
	}
	if t.named {
		t.name = parts[0]
	}
	return t
}

func unfitForName(r rune) bool {
	if r > unicode.MaxASCII {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	return unicode.IsControl(r) || strings.ContainsRune("\"'`\\", r)
}
