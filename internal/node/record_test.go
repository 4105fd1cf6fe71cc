package node

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// fieldsOf lists where the JSON of a type has which kind of value.
func fieldsOf(path string, t reflect.Type) (fields []string) {
	switch {
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return fieldsOf(path+"[]", t.Elem())
	case t.Kind() == reflect.Pointer:
		return fieldsOf(path, t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{path + " " + t.Kind().String()}
	case t.PkgPath() == "time":
		return []string{path + " time"}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			fields = append(fields, fieldsOf(path, field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return fields
}

// A stored record leaves out what is empty, so no sample of one would show that a rare field had been renamed.
func TestARecordKeepsTheFieldsThatReleasesStored(t *testing.T) {
	const list = "testdata/record-fields.txt"
	content, err := os.ReadFile(list)
	check(t, err)
	stored, now := strings.Split(strings.TrimSpace(string(content)), "\n"), fieldsOf("", reflect.TypeFor[record]())
	for _, field := range stored {
		if !slices.Contains(now, field) {
			t.Errorf("stored records hold %s, which is no longer read", field)
		}
	}
	for _, field := range now {
		if !slices.Contains(stored, field) {
			t.Errorf("add to %s: %s", list, field)
		}
	}
}

func TestOnlyTheDefaultRestartsOfAVersion1RecordBecomeUnlimited(t *testing.T) {
	for _, c := range []struct{ version, stored, want int }{{1, 10, Unlimited}, {1, 3, 3}, {1, 0, 0}, {2, 10, 10}} {
		content := fmt.Appendf(nil, `{"version":%d,"status":{"id":"a"},"settings":{"restarts":%d}}`, c.version, c.stored)
		r, err := decodeRecord(content, "a", "the record")
		check(t, err)
		if r.Settings.Restarts != c.want {
			t.Errorf("%s allows %d restarts, want %d", content, r.Settings.Restarts, c.want)
		}
	}
}
