package savepoint

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/objstorage/memfs"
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

// unsyncedManifest is the disk of a process that dies before it syncs a manifest.
type unsyncedManifest struct{ *memfs.FS }

func (u unsyncedManifest) SyncDir(name string) error {
	if filepath.Base(name) == manifest.FolderName {
		return nil
	}
	return u.FS.SyncDir(name)
}

func TestACheckpointThatAnotherJobRestoresSurvivesAPowerFailure(t *testing.T) {
	disk, random := memfs.New(), rand.New(rand.NewPCG(1, 1))
	entries := randomEntries(random, 100, 10)
	newJobIn(t, must(objstorage.Resolver{Files: unsyncedManifest{disk}}.Parse("/parent")), 1).checkpoint(entries)

	parent := must(objstorage.Resolver{Files: disk}.Parse("/parent"))
	newest := must(Open(t.Context(), parent))
	newJobIn(t, parent.Parent().Join("fork"), 1).adopt(newest, newest.Operators)
	disk.Reboot(random, 0)
	mustHold(t, parent, 1, entries)
}
