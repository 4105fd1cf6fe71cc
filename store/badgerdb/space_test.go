package badgerdb

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/fault"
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
	backing, value := db.NewBacking(), make([]byte, 16<<10)
	batch, writes := backing.NewBatch(), 4*capacity/len(value)
	for n := range writes {
		copy(value, numbered(n))
		err := batch.Put(numbered(n), value)
		if n >= live {
			err = errors.Join(err, batch.Put(numbered(n-live), nil))
		}
		if err != nil {
			t.Fatalf("after %d MiB of writes: %v", n*len(value)>>20, err)
		}
	}
	if err := batch.Flush(); err != nil {
		t.Fatal(err)
	}
	for n, got := writes-live, make([]byte, 8); n < writes; n++ {
		if err := backing.Open(numbered(n)).ReadAt(got, 0); err != nil || string(got) != string(numbered(n)) {
			t.Fatalf("value %d is %x, %v", n, got, err)
		}
	}
}

func TestAStateThatOutgrowsItsDiskSaysWhatItNeeds(t *testing.T) {
	for _, c := range []struct{ capacity, valueBytes, fits int }{
		{capacity: 1 << 20, valueBytes: 100},
		{capacity: 16 << 20, valueBytes: 100 << 10, fits: 10 << 20},
		{capacity: 16 << 20, valueBytes: 20 << 20},
	} {
		db, err := openOnSmallDisk(t, int64(c.capacity))
		written := 0
		if err == nil {
			batch, value := db.NewBacking().NewBatch(), make([]byte, c.valueBytes)
			for ; err == nil && written < 2*c.capacity; written += len(value) {
				err = batch.Put(numbered(written), value)
			}
		}
		if !isShortage(err) || fault.IsPermanent(err) || !strings.Contains(err.Error(), "--work-dir") || written < c.fits {
			t.Errorf("%+v gave, after %d bytes: %v", c, written, err)
		}
	}
}
