package codec

import (
	"cmp"
	"fmt"
	"strings"
)

// units lists the integer types whose names imply a unit.
var units = map[string]string{"time.Duration": "nanoseconds", "jobs.Time": "milliseconds since the epoch"}

// changeOfUnit describes a change between two types with units, or between one and a plain integer. It returns "" for
// any other change, since the name of a job's own type implies no unit.
func changeOfUnit(was, now *Schema, at path) string {
	isKnown := func(s *Schema) bool {
		return s.Kind.isInteger() && (units[s.Name] != "" || !strings.Contains(s.Name, "."))
	}
	if units[was.Name] == units[now.Name] || !isKnown(was) || !isKnown(now) {
		return ""
	}
	describe := func(s *Schema) string {
		return fmt.Sprintf("%s (%s)", cmp.Or(s.Name, s.Kind.String()), cmp.Or(units[s.Name], "in any unit"))
	}
	return fmt.Sprintf("%s was %s and is now %s", at, describe(was), describe(now))
}
