package statetext

import (
	"strings"
	"testing"

	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func TestProgressEndsAtItsTotal(t *testing.T) {
	counts := func(what string, wantEntries, wantBytes uint64, do func()) {
		t.Helper()
		before := savepoint.WorkDone()
		do()
		if after := savepoint.WorkDone(); wantEntries == 0 || after.Entries-before.Entries != wantEntries || after.Bytes-before.Bytes != wantBytes {
			t.Errorf("%s went from %+v to %+v, for %d entries and %d bytes", what, before, after, wantEntries, wantBytes)
		}
	}
	s := imported(t, sample)
	counts("a verification", s.KeyedEntries(), s.RunBytes(), func() { check(t, s.Verify(t.Context())) })
	for _, f := range []Filter{{}, {States: []string{"list"}}} {
		counts("an export", f.KeyedEntries(s), 0, func() { exported(t, s, f) })
	}
	im, err := Read(t.Context(), strings.NewReader(sample), ImportOptions{Scratch: t.TempDir()})
	check(t, err)
	defer im.Close()
	parent, err := objstorage.Parse(t.TempDir())
	check(t, err)
	counts("an import", im.KeyedEntries(), 0, func() { _, err = im.Write(t.Context(), parent) })
	check(t, err)
}
