package badgerdb

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// openOnSmallDisk returns a database whose disk has so many bytes in all. The test fails if it ever takes more.
func openOnSmallDisk(t *testing.T, capacity int64) (*DB, error) {
	measure := func(dir string) (int64, error) {
		used, _ := usage(dir)
		if used > capacity {
			t.Errorf("%d bytes were written to a disk of %d, which would have been a SIGBUS", used, capacity)
		}
		return capacity - used, nil
	}
	db, err := openOn(&disk{dir: t.TempDir(), measure: measure}, 0)
	if err == nil {
		t.Cleanup(func() { db.Close() })
	}
	return db, err
}

func numbered(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func TestASmallStateKeepsChangingOnASmallDisk(t *testing.T) {
	const capacity, live = 24 << 20, 64
	db, err := openOnSmallDisk(t, capacity)
	if err != nil {
		t.Fatal(err)
	}
	content := make([]byte, 16<<10)
	files := make([]store.File, 4*capacity/len(content))
	for n := range files {
		copy(content, numbered(n))
		files[n], err = create(db, content)
		if n >= live {
			err = errors.Join(err, files[n-live].Close())
		}
		if err != nil {
			t.Fatalf("after %d MiB of writes: %v", n*len(content)>>20, err)
		}
	}
	for n := len(files) - live; n < len(files); n++ {
		mustRead(t, files[n].NewReader(), 0, numbered(n))
	}
}

func TestAStateThatOutgrowsItsDiskSaysWhatItNeeds(t *testing.T) {
	for _, c := range []struct{ capacity, fileBytes, fits int }{
		{capacity: 1 << 20, fileBytes: 100},
		{capacity: 16 << 20, fileBytes: 100 << 10, fits: 10 << 20},
		{capacity: 16 << 20, fileBytes: 20 << 20},
	} {
		db, err := openOnSmallDisk(t, int64(c.capacity))
		written := 0
		if err == nil {
			content := make([]byte, c.fileBytes)
			for ; err == nil && written < 2*c.capacity; written += len(content) {
				_, err = create(db, content)
			}
		}
		if !isShortage(err) || fault.IsPermanent(err) || !strings.Contains(err.Error(), "--work-dir") || written < c.fits {
			t.Errorf("%+v gave, after %d bytes: %v", c, written, err)
		}
	}
}
