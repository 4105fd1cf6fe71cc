package badgerdb

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestADamagedValueIsAnError(t *testing.T) {
	dir := t.TempDir()
	db, err := Open(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	backing, key, value := db.NewBacking(), []byte("key"), bytes.Repeat([]byte("0123456789"), 100_000) // large enough for the value log
	if err := backing.Write(func(put func(key, value []byte) error) error { return put(key, value) }); err != nil {
		t.Fatal(err)
	}
	same := func(got []byte) error { //nolint:unparam // an error of its own would pass for the one that is looked for
		if !bytes.Equal(got, value) {
			t.Error("a wrong value was returned")
		}
		return nil
	}
	if err := backing.Get(key, same); err != nil {
		t.Fatal(err)
	}
	log, err := os.OpenFile(filepath.Join(dir, "000001.vlog"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if _, err := log.WriteAt([]byte("x"), 500_000); err != nil {
		t.Fatal(err)
	}
	view := backing.View()
	defer view.Close()
	if backing.Get(key, same) == nil || view.Get(key, same) == nil || view.Scan(nil, nil, func(_, got []byte) error { return same(got) }) == nil {
		t.Error("the damage was not reported")
	}
}
