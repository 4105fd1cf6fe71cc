package files

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnOutputThatTheJobWouldReadIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in", "sub/a", "")
	must(t, os.Symlink("in", ".alias"))
	must(t, os.Symlink("in/sub", ".deep"))
	for _, c := range []struct {
		input, output string
		isRead        bool
	}{
		{"in", "in", true}, {"in", "in/new/out", true}, {"in", ".alias/out", true}, {".alias", "in/out", true}, {"in", ".deep/out", true}, {".", "out", true},
		{"in", "in2", false}, {"in", "in/.out/a", false}, {"in/sub", "in", false}, {"in/sub/a", "in/sub", false},
	} {
		_, _, err := Lines(c.input).Splits(t.Context()) // its readers may all be in other workers
		must(t, err)
		err = checkAs(t, sinkAt(c.output), jobA)
		inputFolders.Clear()
		if (err != nil) != c.isRead {
			t.Errorf("%+v: %v", c, err)
		} else if c.isRead {
			refused(t, err, "is within the input", filepath.Base(c.output))
		}
	}
}

func TestSnapshotsAreSkippedWhileUnfinishedAndLookAlikesAreRead(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{jobA + "/_lock", jobA + "/chk-1/run", "savepoint-0123ab-0123456789ab/run", jobB + "/a", "chk-1/a", "table/_metadata"} {
		write(t, dir, name, "a line of text\n")
	}
	ids, _, err := Lines(dir).Splits(t.Context())
	must(t, err)
	equal(t, ids, jobB+"/a", "chk-1/a", "table/_metadata")
}
