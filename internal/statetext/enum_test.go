package statetext

import (
	"strings"
	"testing"
)

// withEnum returns the sample with an enum for the elements of its broadcast value.
func withEnum(t *testing.T, first, second, value string) string {
	enum := `{"kind":"int8","name":"main.Rule","constants":[{"value":1,"name":"` + first + `"},{"value":2,"name":"` + second + `"}],"default_name":"other"}`
	return edited(t, `"elem":"int8"`, `"elem":`+enum, `[1,2]`, value, `"state":"totals","entries":2,"kind":"value",`, `"state":"totals","entries":2,"kind":"value","ttl_millis":5,`)
}

func TestAnEnumsNamesAndATimeToLiveSurviveImportAndExport(t *testing.T) {
	text := exported(t, imported(t, withEnum(t, "allow", "deny", "[1,2]")), Filter{})
	mustSay(t, text, `"constants":[{"value":1,"name":"allow"},{"value":2,"name":"deny"}],"default_name":"other"`, `"value":[1,2]`, `"ttl_millis":5`)

	_, _, err := tryImport(t, strings.Replace(text, `{"value":2,`, `{"value":1,`, 1), false)
	mustSay(t, err, "constants that are not in the order of their values")
}

func TestDiffComparesAnEnumByName(t *testing.T) {
	before := withEnum(t, "allow", "deny", "[1,2]")
	const changedValue = `"type":"broadcast"`
	if got := differences(t, before, withEnum(t, "deny", "allow", "[2,1]"), Filter{}); strings.Contains(got, changedValue) || !strings.Contains(got, `"type":"schema"`) {
		t.Errorf("with the same names under other numbers, the differences are\n%s", got)
	}
	mustSay(t, differences(t, before, withEnum(t, "deny", "allow", "[1,2]"), Filter{}), changedValue)
}
