package objstorage_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/objstorage/memfs"
)

func TestAResolversLocationsStayInItsFileSystem(t *testing.T) {
	files := memfs.New()
	resolver := objstorage.Resolver{Files: files}
	realFolder := t.TempDir()
	for _, from := range []string{"/elsewhere", "s3://bucket/prefix"} {
		origin, err := resolver.Parse(from)
		if err != nil {
			t.Fatal(err)
		}
		folder, err := origin.Join("file").Uncached().DeletingVersions().Resolver().Parse(realFolder)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(folder.MakeDir(), folder.Join(origin.Base()).Write(t.Context(), nil)); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := files.Files("/"), []string{realFolder + "/elsewhere", realFolder + "/prefix"}; !slices.Equal(got, want) {
		t.Errorf("the file system has %q, want %q", got, want)
	}
	if entries, err := os.ReadDir(realFolder); err != nil || len(entries) > 0 {
		t.Errorf("the real disk has %v, %v", entries, err)
	}
	if relative, _ := resolver.Parse("a/b"); relative.String() != "/a/b" {
		t.Errorf("a relative path depends on the working folder: %s", relative)
	}
}
