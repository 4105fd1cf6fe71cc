package objstorage

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/weir-io/weir/savepoint/internal/s3test"
)

func bucketIn(region string) Location { return must(Parse(s3test.NewFolder(region))) }

func TestEachBucketIsReachedInItsOwnRegion(t *testing.T) {
	server := s3test.Start(t)
	files := []Location{bucketIn("east").Join("file"), bucketIn("north").Join("file"), bucketIn("west").Join("file")}
	if _, err := files[0].ReadAll(background, 1000); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("reading what is not there gave: %v", err)
	}
	for _, file := range files {
		check(t, file.WriteNew(background, []byte(file.String())))
	}
	for _, file := range files {
		if got := string(must(file.ReadAll(background, 1000))); got != file.String() {
			t.Errorf("%s holds %q", file, got)
		}
	}
	if server.Redirects != 2 {
		t.Errorf("%d requests went to the wrong region, want one for each of two buckets", server.Redirects)
	}
}

func TestThePartsOfAnUploadHoldTerabytes(t *testing.T) {
	total := 0
	for before := range maxParts {
		total += partBytes(before)
	}
	if last := partBytes(maxParts - 1); total < 5<<40 || last > 5<<30 || partBytes(0) < 5<<20 {
		t.Errorf("parts of %d to %d bytes hold %d", partBytes(0), last, total)
	}
}

// uploadInSmallParts writes a file in parts of 100, 200, 400 and so on bytes.
func uploadInSmallParts(file Location, content []byte) error {
	d := must(file.storage.create(background, file.path, true))
	defer d.Discard()
	d.(*upload).partBytes = func(before int) int { return 100 << before }
	for chunk := range slices.Chunk(content, 70) {
		if _, err := d.Write(chunk); err != nil {
			return err
		}
	}
	return d.Publish()
}

func TestAnUploadsPartsGrow(t *testing.T) {
	server := s3test.Start(t)
	for size, want := range map[int][]int{101: {100, 1}, 700: {100, 200, 400}, 4000: {100, 200, 400, 800, 1600, 900}} {
		file := bucketIn("east").Join("run")
		content := make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(content))
		check(t, uploadInSmallParts(file, content))
		if !bytes.Equal(must(file.ReadAll(background, 4000)), content) || !slices.Equal(server.PartSizes, want) {
			t.Errorf("%d bytes went in parts of %v, want %v, or came back changed", size, server.PartSizes, want)
		}
		if err := uploadInSmallParts(file, content); !errors.Is(err, fs.ErrExist) || server.Parts != nil {
			t.Errorf("writing it again gave %v, and left %d parts", err, len(server.Parts))
		}
	}
}

func TestAnUploadWithAFailedPartIsAborted(t *testing.T) {
	server := s3test.Start(t)
	for _, failing := range []string{"2", "6"} {
		server.Denied = func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == failing }
		file := bucketIn("north").Join("run")
		err := uploadInSmallParts(file, make([]byte, 4000))
		if _, missing := file.ReadAll(background, 4000); !errors.Is(err, errDenied) || !errors.Is(missing, fs.ErrNotExist) || server.Parts != nil {
			t.Errorf("the upload gave %v, reading gave %v, and %d parts are left", err, missing, len(server.Parts))
		}
	}
}
