package statetext

import (
	"strings"
	"testing"
)

func TestTheVersionOfTheKeysSurvivesAnImportAndAnExport(t *testing.T) {
	text := strings.ReplaceAll(sample, `"key_schema":"int64"`, `"key_version":3,"key_schema":"int64"`)
	s := imported(t, text)
	if version := s.State("win", "windows").KeyVersion; version != 3 {
		t.Errorf("the keys have the version %d", version)
	}
	mustEqual(t, exported(t, s, Filter{}), text)
}
