package savepoint

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir-io/weir/internal/wire"
)

func TestARestoredJobOwnsItsRuns(t *testing.T) {
	for name, c := range map[string]struct {
		kind             wire.Metadata_Kind
		symbolic, shared bool
	}{
		"canonical":                 {kind: wire.Metadata_CANONICAL},
		"native":                    {kind: wire.Metadata_NATIVE, shared: true},
		"native, of symbolic links": {kind: wire.Metadata_NATIVE, symbolic: true},
	} {
		t.Run(name, func(t *testing.T) {
			entries := randomEntries(rand.New(rand.NewPCG(1, 1)), 100, 10)
			elsewhere := t.TempDir()
			saved := must(Open(t.Context(), newJob(t, 1).savepoint(entries, c.kind)))
			first := saved.Folder.Join(saved.runs()[0].File).String()
			if c.symbolic {
				check(t, os.Rename(first, filepath.Join(elsewhere, "run")))
				check(t, os.Symlink(filepath.Join(elsewhere, "run"), first))
			}
			adopted := must(newJob(t, 1).checkpoints.Adopt(t.Context(), saved, saved.Operators, JobMetadata(false), t.TempDir()))
			if shared := os.SameFile(must(os.Stat(first)), must(os.Stat(adopted.Folder.Join(adopted.runs()[0].File).String()))); shared != c.shared {
				t.Errorf("the job shares a file with the savepoint: %t", shared)
			}
			check(t, os.RemoveAll(saved.Folder.String()))
			check(t, os.RemoveAll(elsewhere))
			mustHold(t, adopted.Folder, 2, entries)
		})
	}
}
