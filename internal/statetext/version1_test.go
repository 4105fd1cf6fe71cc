package statetext

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	_ "github.com/weir-io/weir/jobs/avro" // the format of one of its states
	"github.com/weir-io/weir/savepoint"
)

// released returns a savepoint of format 1, with every kind of state, as the release that wrote that format left it.
func released(t *testing.T, name string) *savepoint.Snapshot {
	archive, err := zip.OpenReader("../e2e/testdata/released/1/states.zip")
	check(t, err)
	defer archive.Close()
	files, err := fs.Sub(archive, name)
	check(t, err)
	folder := t.TempDir()
	check(t, os.CopyFS(folder, files))
	s, err := savepoint.OpenPath(t.Context(), folder)
	check(t, err)
	return s
}

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func sortedDifferences(t *testing.T, a, b *savepoint.Snapshot) string {
	t.Helper()
	var out bytes.Buffer
	_, err := Diff(t.Context(), &out, a, b, Filter{}, t.TempDir())
	check(t, err)
	return sortedLines(out.String())
}

func TestFormat1ComesThroughAnImportUnchanged(t *testing.T) {
	old := released(t, "native")
	text := exported(t, old, Filter{})
	converted := imported(t, text)
	mustEqual(t, sortedLines(exported(t, converted, Filter{})), sortedLines(text))
	mustEqual(t, sortedDifferences(t, old, converted)+sortedDifferences(t, converted, old), "")
}

func TestDiffFindsTheSameInEitherFormat(t *testing.T) {
	a, b := released(t, "canonical"), released(t, "native")
	newA, newB := imported(t, exported(t, a, Filter{})), imported(t, exported(t, b, Filter{}))
	want := sortedDifferences(t, a, b)
	mustSay(t, want, `{"difference":"changed","operator"`, `{"difference":"only-a",`, `{"difference":"only-b","operator"`)
	for _, sides := range [][2]*savepoint.Snapshot{{a, newB}, {newA, b}, {newA, newB}} {
		mustEqual(t, sortedDifferences(t, sides[0], sides[1]), want)
	}
}
