package pluginstore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir-io/weir/savepoint/objstorage"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func blobsIn(t *testing.T, dir string) objstorage.Blobs {
	folder, err := objstorage.Parse(dir)
	check(t, err)
	return objstorage.Blobs{Folder: folder}
}

func hashOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func TestAnUploadReplacesAPluginOnlyIfItIsDamaged(t *testing.T) {
	dir := t.TempDir()
	content := []byte("code")
	hash := hashOf(content)
	s := NewShared(blobsIn(t, dir), t.TempDir())
	put := func() error { return s.Put(t.Context(), "", hash, bytes.NewReader(content)) }
	stored, held := filepath.Join(dir, hash), filepath.Join(dir, "held")
	check(t, errors.Join(put(), os.Link(stored, held), put()))
	before, _ := os.Stat(held)
	if after, _ := os.Stat(stored); !os.SameFile(before, after) {
		t.Error("a second upload took the plugin away for a moment")
	}

	_, err := s.Fetch(t.Context(), "", hash)
	check(t, errors.Join(err, os.WriteFile(stored, []byte("rot"), 0o600)))
	if _, err := s.Has(t.Context(), "", hash); !errors.Is(err, errDamaged) || !errors.Is(err, ErrUnusable) {
		t.Fatalf("a plugin that only this node has whole gives: %v", err)
	}
	check(t, put())
	if mended, _ := os.ReadFile(stored); !bytes.Equal(mended, content) {
		t.Errorf("the storage has %q", mended)
	}
}

func TestAnArchiveGivesAnotherHomeOnlyWholePluginsThatAreStillNeeded(t *testing.T) {
	dir := t.TempDir()
	ctx := t.Context()
	inNewHome := func() Archive {
		home := t.TempDir()
		return Archive{Local{func(string) string { return home }}, "id", blobsIn(t, dir)}
	}
	first := inNewHome()
	var hashes []string
	for _, content := range []string{"kept", "expired", "tampered with"} {
		hash := hashOf([]byte(content))
		check(t, errors.Join(first.Store.Put(ctx, "id", hash, bytes.NewReader([]byte(content))), first.Add(ctx, hash)))
		hashes = append(hashes, hash)
	}
	check(t, first.Keep(ctx, slices.Delete(slices.Clone(hashes), 1, 2)))
	check(t, os.WriteFile(filepath.Join(dir, hashes[2]), []byte("other code"), 0o600))

	second := inNewHome()
	file, err := second.Ensure(ctx, hashes[0])
	if content, _ := os.ReadFile(file); err != nil || string(content) != "kept" {
		t.Errorf("the other home gets %q: %v", content, err)
	}
	for _, hash := range hashes[1:] {
		if _, err := second.Ensure(ctx, hash); !errors.Is(err, ErrUnusable) {
			t.Errorf("a plugin that is gone or changed gives: %v", err)
		}
	}
}
